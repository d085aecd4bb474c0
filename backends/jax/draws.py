"""JAX's draws, taken from the shared stream. Its initializers call the private ones."""

from __future__ import annotations

import inspect
import zlib
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linbench.ports.recording.patching import wrap
from linbench.ports.recording.stream import Stream

SHARED = ("uniform", "normal", "bernoulli", "randint", "permutation", "choice")
OTHERS = [
    "beta",
    "binomial",
    "categorical",
    "dirichlet",
    "exponential",
    "gamma",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "multivariate_normal",
    "poisson",
    "rademacher",
    "t",
    "truncated_normal",
]


def share_draws(stream: Stream) -> None:
    for name in (*SHARED, *OTHERS):
        wrap(jax.random, name, partial(_draw, stream, name))


def _draw(stream: Stream, name: str, original: Any, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(original).bind(*args, **kwargs)
    call.apply_defaults()
    given = call.arguments
    if any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(given)):
        stream.unshared.add(f"JAX's {name} under vmap")
        return original(*args, **kwargs)
    state = np.asarray(jax.random.key_data(given["key"])).tobytes()
    if name in OTHERS or given.get("independent") or (name == "choice" and given["p"] is not None):
        stream.unshared.add(f"JAX's {name}")
        given["key"] = jax.random.key(stream.seed_for(name, zlib.crc32(state)))
        return original(*call.args, **call.kwargs)
    if name in ("permutation", "choice"):
        return _rows(stream, given, state)
    shape = np.shape(given["p"]) if given["shape"] is None else np.atleast_1d(given["shape"])
    shape = tuple(map(int, shape))
    if name == "bernoulli":
        return jnp.asarray(stream.kept(shape, given["p"], state, True))
    if name == "normal":
        values = stream.normal(shape, state, True)
    else:
        low, high = np.asarray(given["minval"]), np.asarray(given["maxval"])
        if name == "randint":
            values = stream.integers(low, high, shape, state)
        else:
            values = low + (high - low) * stream.uniform(shape, state, True)
    return jnp.asarray(values, jax.dtypes.canonicalize_dtype(given["dtype"] or values.dtype))


def _rows(stream: Stream, given: dict[str, Any], state: bytes) -> Any:
    items = given["x"] if "x" in given else given["a"]
    count = int(items) if np.ndim(items) == 0 else np.shape(items)[given["axis"]]
    if "shape" in given:
        shape = tuple(map(int, np.atleast_1d(given["shape"])))
        rows = stream.choice(count, shape, given["replace"], state)
    else:
        rows = stream.order(count, state)
    return jnp.asarray(rows if np.ndim(items) == 0 else np.take(items, rows, given["axis"]))

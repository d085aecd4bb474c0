"""The draws of `random` and NumPy, taken from the shared stream."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, RandomState

from linbench.ports.recording.patching import wrap
from linbench.ports.recording.stream import Stream

MOST_ROWS = 10**8  # a larger range is not of rows, and is too large to permute
OTHER_DISTRIBUTIONS = [
    "beta",
    "binomial",
    "chisquare",
    "dirichlet",
    "exponential",
    "gamma",
    "geometric",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "multinomial",
    "multivariate_normal",
    "pareto",
    "permuted",
    "poisson",
    "standard_cauchy",
    "standard_exponential",
    "standard_gamma",
    "standard_t",
    "triangular",
    "weibull",
    "zipf",
]


def share_host_draws(stream: Stream) -> None:
    _share_python(stream)
    legacy, modern = _shared_class(RandomState, stream), _shared_class(Generator, stream)
    shared = legacy(0)
    for name in np.random.__all__:
        if hasattr(shared, name):
            setattr(np.random, name, getattr(shared, name))
    np.random.mtrand._rand = shared
    vars(np.random).update(RandomState=legacy, Generator=modern)
    wrap(np.random, "default_rng", lambda make, seed=None: modern(make(seed).bit_generator))


def _share_python(stream: Stream) -> None:
    def shuffle(own: random.Random, items: Any) -> None:
        order = stream.order(len(items), own.getrandbits(62), items)
        items[:] = items[order] if isinstance(items, np.ndarray) else [items[i] for i in order]

    def sample(original: Any, own: random.Random, population: Any, k: int, **options: Any) -> Any:
        chosen = original(own, population, k, **options)
        if options or len(population) > MOST_ROWS:
            return chosen
        return [population[i] for i in stream.order(len(population), own.getrandbits(62))[:k]]

    def reseeded(original: Any, *args: Any, **kwargs: Any) -> Any:
        seed = stream.seed_for(f"random.{original.__name__}", random.getrandbits(62))
        return getattr(random.Random(seed), original.__name__)(*args, **kwargs)

    wrap(random.Random, "shuffle", lambda _, own, x: shuffle(own, x))
    wrap(random.Random, "sample", sample)
    own = random._inst
    random.shuffle, random.sample = own.shuffle, own.sample
    for name in [
        "random",
        "uniform",
        "gauss",
        "normalvariate",
        "randint",
        "randrange",
        "choice",
        "choices",
    ]:
        wrap(random, name, reseeded)


class _Draws:
    """Each method gets what NumPy drew and the call's arguments, and returns the shared values."""

    def __init__(self, stream: Stream, own: Any, drawn: Any) -> None:
        self.stream, self.drawn, self.shape = stream, drawn, np.shape(drawn)
        self.state = own.bytes(8)

    def random(self, *_: Any, **__: Any) -> Any:
        return self.stream.uniform(self.shape, self.state)

    def standard_normal(self, *_: Any, **__: Any) -> Any:
        return self.stream.normal(self.shape, self.state)

    rand = random_sample = random
    randn = standard_normal

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random()

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + np.asarray(scale) * self.standard_normal()

    def integers(self, low: Any, high: Any = None, *_: Any, **options: Any) -> Any:
        low, high = (0, low) if high is None else (low, high)
        high = np.asarray(high, float) + options.get("endpoint", False)
        if np.max(high) > 2**53:
            return self.drawn
        return self.stream.integers(np.asarray(low), high, self.shape, self.state)

    randint = integers

    def permutation(self, x: Any, axis: int = 0) -> Any:
        items = np.arange(x) if np.ndim(x) == 0 else np.asarray(x)
        return np.take(items, self.stream.order(items.shape[axis], self.state), axis)

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, **options: Any
    ) -> Any:
        count = int(a) if np.ndim(a) == 0 else len(a)
        shape = () if size is None else tuple(np.atleast_1d(size))
        if p is not None or options.get("axis") or count > MOST_ROWS:
            seed = self.stream.seed_for("choice", self.state)
            return Generator(PCG64(seed)).choice(a, size, replace, p, **options)
        chosen = self.stream.choice(count, shape, replace, self.state)
        return chosen if np.ndim(a) == 0 else np.asarray(a)[chosen]


def _shared_class(base: Any, stream: Stream) -> Any:
    class Alike(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, base)

    shared: Any = Alike(base.__name__, (base,), {"is_drawing": False})

    def outermost(share: Callable[..., Any], original: Any, own: Any, *a: Any, **k: Any) -> Any:
        """NumPy's methods call each other."""
        if own.is_drawing:
            return original(own, *a, **k)
        own.is_drawing = True
        try:
            return share(original, own, *a, **k)
        finally:
            own.is_drawing = False

    def replaced(original: Any, own: Any, *args: Any, **kwargs: Any) -> Any:
        drawn = original(own, *args, **kwargs)
        values = getattr(_Draws(stream, own, drawn), original.__name__)(*args, **kwargs)
        if isinstance(drawn, np.ndarray):
            drawn[...] = values
            return drawn
        return type(drawn)(values) if np.isscalar(drawn) else values

    def shuffle(original: Any, own: Any, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = np.take(x, stream.order(x.shape[axis], own.bytes(8), x), axis)
        else:
            order = stream.order(len(x), own.bytes(8), x).tolist()
            x[:] = [x[i] for i in order] if isinstance(x, list) else x[order]

    def reseeded(original: Any, own: Any, *args: Any, **kwargs: Any) -> Any:
        stream.unshared.add(f"NumPy's {base.__name__}.{original.__name__}")
        seed = stream.seed_for(original.__name__, own.bytes(8))
        return original(base(PCG64(seed)), *args, **kwargs)

    for name in vars(_Draws):
        if not name.startswith("_"):
            wrap(shared, name, partial(outermost, replaced))
    for name in OTHER_DISTRIBUTIONS:
        wrap(shared, name, partial(outermost, reseeded))
    wrap(shared, "shuffle", partial(outermost, shuffle))
    return shared

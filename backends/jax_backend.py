"""JAX, on the CPU or CUDA."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linbench.solvers.backend import Array, Backend, Host, Kernel, Unavailable
from linbench.solvers.result import Deviation
from linbench.solvers.rules import (
    ADAGRAD_EPSILON,
    MOMENTUM,
    RMSPROP_DECAY,
    Rule,
    clipped,
    direction,
)
from linbench.solvers.runners import Runner, Training


class JaxBackend(Backend):
    tile_bytes = 1 << 22
    step_flops = 0  # on the CPU, a compiled scan has no calls to save

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        if device == "cuda":
            self.tile_bytes, self.step_flops = 1 << 29, 1e8
        try:
            with _without_preallocation():
                self.target = jax.devices(device)[0]
        except RuntimeError as error:
            raise Unavailable("jax sees no CUDA GPU; it needs one, and jax[cuda]") from error

    def array(self, values: Host) -> Array:
        return jax.device_put(values, self.target)

    def numpy(self, array: Array) -> Host:
        return np.asarray(array)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype)

    def take(self, array: Array, rows: Array) -> Array:
        return jnp.take(array, rows, axis=0)

    def join(self, matrices: Sequence[Array]) -> Array:
        return jnp.concatenate(list(matrices), axis=1)

    def at_least(self, array: Array, floor: float) -> Array:
        return jnp.maximum(array, floor)

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        orthogonal, triangle = jnp.linalg.qr(matrix)
        return orthogonal, triangle

    @contextmanager
    def settings(self) -> Iterator[None]:
        # Without these JAX narrows float64 to float32, and float32 products to TF32 on a GPU.
        with (
            jax.enable_x64(True),
            jax.default_matmul_precision("highest"),
            jax.default_device(self.target),
            jax.numpy_rank_promotion("allow"),
        ):
            yield

    def wait(self, array: Array) -> None:
        array.block_until_ready()

    def owns(self, values: Any) -> bool:
        on_device = isinstance(values, jax.Array) and values.devices() == {self.target}
        return on_device and not jnp.iscomplexobj(values)

    def describe(self) -> dict[str, Any]:
        return {"card": self.target.device_kind} if self.device == "cuda" else {}

    def device_peak_bytes(self) -> int | None:
        peak: int | None = (self.target.memory_stats() or {}).get("peak_bytes_in_use")
        return peak  # JAX cannot reset it, so this is the peak of the worker's life

    def compile(self, kernel: Kernel) -> Kernel:
        return _jit(kernel)

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        rows = min(len(X), self.tile_rows(X.shape[1]))
        return [np.array(total) for total in _sum_tiles(kernel, rows, widen, X, y, constants)]

    def runner(self, style: str, training: Training) -> Runner | None:
        runners = {"autograd": JittedStepRunner, "module": OptaxRunner, "tuned": ScanRunner}
        return runners[style](training) if style in runners else None


@contextmanager
def _without_preallocation() -> Iterator[None]:
    """JAX would otherwise take most of the card's memory as it starts, leaving PyTorch none."""
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    unset = name not in os.environ
    os.environ.setdefault(name, "false")
    try:
        yield
    finally:
        if unset:
            del os.environ[name]


@cache
def _jit(kernel: Kernel) -> Kernel:
    return jax.jit(kernel)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _sum_tiles(kernel: Kernel, rows: int, widen: bool, X: Array, y: Array, constants: Any) -> Any:
    def results(start: Any, count: int) -> list[Array]:
        tile = [jax.lax.dynamic_slice_in_dim(part, start, count) for part in (X, y)]
        tile = [part.astype("float64") for part in tile] if widen else tile
        return [part.astype("float64") for part in kernel(*tile, *constants)]

    def add_tile(index: Any, totals: list[Array]) -> Any:
        return jax.tree.map(jnp.add, totals, results(first + index * rows, rows))

    first = len(X) % rows or rows  # the odd rows go first, as a slice past the end would shift
    totals = results(0, first)
    return (
        jax.lax.fori_loop(0, (len(X) - first) // rows, add_tile, totals)
        if first < len(X)
        else totals
    )


def loss(weights: list[Array], X: Array, y: Array) -> Array:
    prediction = X @ weights[0] + weights[1] if len(weights) == 2 else X @ weights[0]
    return jnp.mean((prediction - y) ** 2) / 2


def step(recipe: Any, state: Any, X: Array, y: Array, rows: Array, rate: Array) -> Any:
    ops, rule, clip = recipe
    weights, firsts, seconds, count = state
    batch = (
        part.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False) for part in (X, y)
    )
    gradients = clipped(ops, jax.grad(loss)(weights, *batch), clip)
    moves = [
        direction(rule, gradient, first, second, count + 1)
        for gradient, first, second in zip(gradients, firsts, seconds, strict=True)
    ]
    towards, firsts, seconds = (
        [part.astype(X.dtype) for part in parts] for parts in zip(*moves, strict=True)
    )
    weights = [weight - rate * move for weight, move in zip(weights, towards, strict=True)]
    return weights, firsts, seconds, count + 1


jitted_step = jax.jit(step, static_argnums=0)


@partial(jax.jit, static_argnums=0)
def epoch(recipe: Any, state: Any, X: Array, y: Array, batches: Array, rate: Array) -> Any:
    def scanned(state: Any, rows: Array) -> Any:
        return step(recipe, state, X, y, rows, rate), None

    return jax.lax.scan(scanned, state, batches)[0]


class JittedStepRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.recipe = self.ops, training.rule, training.clip
        # Plain descent has no moments, and each array passed to a jitted step costs time.
        zeros = [self.ops.floats(np.zeros(len(part))) for part in self.weights]
        self.state = self.weights, zeros, zeros, self.ops.array(np.array(0))

    def run(self, batches: Host, rate: float) -> None:
        for rows in batches:
            self.state = jitted_step(self.recipe, self.state, self.X, self.y, rows, rate)
        self.weights = self.state[0]


class ScanRunner(JittedStepRunner):
    def run(self, batches: Host, rate: float) -> None:
        self.state = epoch(self.recipe, self.state, self.X, self.y, batches, rate)
        self.weights = self.state[0]


def _optax_optimizer(rule: Rule, clip: float | None, rate: Any) -> Any:
    import optax

    optimizers = {
        Rule.sgd: optax.sgd,
        Rule.momentum: partial(optax.sgd, momentum=MOMENTUM),
        Rule.adagrad: partial(optax.adagrad, initial_accumulator_value=0, eps=ADAGRAD_EPSILON**2),
        Rule.rmsprop: partial(optax.rmsprop, decay=RMSPROP_DECAY, eps_in_sqrt=False),
        Rule.adam: optax.adam,
    }
    optimizer = optimizers[rule](rate)
    return optax.chain(optax.clip_by_global_norm(clip), optimizer) if clip else optimizer


@partial(jax.jit, static_argnums=(0, 1))
def optax_step(
    rule: Rule, clip: Any, weights: Any, state: Any, X: Array, y: Array, rows: Array, rate: Array
) -> Any:
    import optax

    gradients = jax.grad(loss)(weights, X[rows], y[rows])
    updates, state = _optax_optimizer(rule, clip, rate).update(gradients, state)
    return optax.apply_updates(weights, updates), state


class OptaxRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.recipe = training.rule, training.clip
        try:
            optimizer = _optax_optimizer(*self.recipe, rate=0.0)
        except ImportError as error:
            raise Unavailable("jax's module style needs optax; run `pip install optax`") from error
        self.state = jax.device_put(optimizer.init(self.weights), self.X.sharding)
        if training.rule == Rule.adagrad:
            note = "optax's Adagrad adds its epsilon inside the square root."
            self.deviation = Deviation(note, epsilon_inside_root=True)

    def run(self, batches: Host, rate: float) -> None:
        for rows in batches:
            self.weights, self.state = optax_step(
                *self.recipe, self.weights, self.state, self.X, self.y, rows, rate
            )

"""SGD in JAX: a jitted step, optax, and an epoch as one scan."""

from __future__ import annotations

from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linbench.solvers.backend import Array, Host, Unavailable
from linbench.solvers.registry import require_version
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


def loss(weights: list[Array], X: Array, y: Array) -> Array:
    prediction = X @ weights[0] + weights[1] if len(weights) == 2 else X @ weights[0]
    return jnp.mean((prediction - y) ** 2) / 2


def batch_gradients(recipe: Any, weights: list[Array], X: Array, y: Array, rows: Array) -> Any:
    ops, _, clip = recipe
    batch = (
        part.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False) for part in (X, y)
    )
    return clipped(ops, jax.grad(loss)(weights, *batch), clip)


def step(recipe: Any, state: Any, X: Array, y: Array, rows: Array, rate: Array) -> Any:
    weights, moments = state
    towards = batch_gradients(recipe, weights, X, y, rows)
    if moments:
        firsts, seconds, count = moments
        moves = map(partial(direction, recipe[1], step=count + 1), towards, firsts, seconds)
        towards, firsts, seconds = (
            [part.astype(X.dtype) for part in parts] for parts in zip(*moves, strict=True)
        )
        moments = firsts, seconds, count + 1
    return [weight - rate * move for weight, move in zip(weights, towards, strict=True)], moments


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
        moments: Any = None
        if training.rule != Rule.sgd:
            zeros = [self.ops.floats(np.zeros(len(part))) for part in self.weights]
            moments = zeros, zeros, self.ops.array(np.array(0))
        self.state = self.weights, moments

    def run(self, batches: Host, rate: float) -> None:
        on_device = self.ops.floats(rate)
        for rows in batches:
            self.state = jitted_step(self.recipe, self.state, self.X, self.y, rows, on_device)
        self.weights = self.state[0]


class ScanRunner(JittedStepRunner):
    def run(self, batches: Host, rate: float) -> None:
        self.state = epoch(self.recipe, self.state, self.X, self.y, batches, rate)
        self.weights = self.state[0]


@cache
def _require_optax() -> None:
    if not find_spec("optax"):
        raise Unavailable("jax's module style needs optax; run `pip install optax`")
    require_version("optax", "0.2.4")


def _optax_optimizer(rule: Rule, rate: Any) -> Any:
    import optax

    optimizers = {
        Rule.sgd: optax.sgd,
        Rule.momentum: partial(optax.sgd, momentum=MOMENTUM),
        Rule.adagrad: partial(optax.adagrad, initial_accumulator_value=0, eps=ADAGRAD_EPSILON**2),
        Rule.rmsprop: partial(optax.rmsprop, decay=RMSPROP_DECAY, eps_in_sqrt=False),
        Rule.adam: optax.adam,
    }
    return optimizers[rule](rate)


@partial(jax.jit, static_argnums=0)
def optax_step(
    recipe: Any, weights: Any, state: Any, X: Array, y: Array, rows: Array, rate: Array
) -> Any:
    import optax

    gradients = batch_gradients(recipe, weights, X, y, rows)
    updates, state = _optax_optimizer(recipe[1], rate).update(gradients, state)
    return optax.apply_updates(weights, updates), state


class OptaxRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.recipe = self.ops, training.rule, training.clip
        _require_optax()
        optimizer = _optax_optimizer(training.rule, rate=0.0)
        self.state = jax.device_put(optimizer.init(self.weights), self.X.sharding)
        if training.rule == Rule.adagrad:
            note = "optax's Adagrad adds its epsilon inside the square root."
            self.deviation = Deviation(note, epsilon_inside_root=True)

    def run(self, batches: Host, rate: float) -> None:
        for rows in batches:
            self.weights, self.state = optax_step(
                self.recipe, self.weights, self.state, self.X, self.y, rows, rate
            )

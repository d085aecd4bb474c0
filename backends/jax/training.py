"""SGD in JAX: a jitted step over jax.grad, optax, and an epoch as one scan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linbench.arrays import Array, Host
from linbench.models.linear import affine
from linbench.models.losses import Loss
from linbench.models.network import MLP
from linbench.models.objective import Model
from linbench.models.parameters import Layers, arrays_of, as_layers
from linbench.solvers.backend import Backend, Unavailable
from linbench.solvers.methods import Rule
from linbench.solvers.registry import require_version
from linbench.solvers.result import Deviation
from linbench.solvers.sgd.rules import RMSPROP_DECAY, Recipe, clipped, update
from linbench.solvers.sgd.runners import Runner, Training

from .compiling import jit

UNROLL = {"cpu": 1, "cuda": 8}
OPTAX_LOSSES = {
    "squared": "l2_loss",
    "logistic": "sigmoid_binary_cross_entropy",
    "softmax": "softmax_cross_entropy",
}


@dataclass(frozen=True)
class Setup:
    """What a compiled step is specialized to."""

    ops: Backend
    model: Model
    terms: Callable[[Array, Array], Array]  # of the loss, from the outputs and the targets
    recipe: Recipe
    biased: bool


def objective(setup: Setup, layers: Layers, batch: Any, penalties: list[Array]) -> Array:
    X, y, weights = batch
    for layer in layers[:-1]:
        assert isinstance(setup.model, MLP) and setup.ops.functions
        X = setup.model.activate(setup.ops.functions, affine(layer, X))
    weight, bias = layers[-1]
    # XLA fuses a product with a vector into its neighbours, but not one with a matrix.
    outputs = (X @ weight[0])[:, None] if len(weight) == 1 else X @ weight.T
    terms = setup.terms(outputs if bias is None else outputs + bias, y.reshape(len(y), -1))
    terms = terms.reshape(len(y), -1)
    total = jnp.sum(terms if weights is None else terms * weights[:, None]) / len(y)
    for (weight, _), penalty in zip(layers, penalties, strict=False):
        total += jnp.sum(penalty * weight**2) / 2
    return total


def batch_gradients(setup: Setup, layers: Layers, data: Any, rows: Array) -> list[Array]:
    def take(array: Array) -> Array:
        return array.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)

    arrays, penalties = data
    gradient = jax.grad(objective, 1)(setup, layers, jax.tree.map(take, arrays), penalties)
    return clipped(setup.ops, arrays_of(gradient), setup.recipe.clip)


def step(setup: Setup, state: Any, data: Any, rows: Array, rate: Array) -> Any:
    layers, moments, count = state
    gradients, arrays, new_moments = batch_gradients(setup, layers, data, rows), [], []
    count = count + 1 if moments else count
    for index, (array, gradient) in enumerate(zip(arrays_of(layers), gradients, strict=True)):
        own = moments[index] if moments else (0, 0)
        array, own = update(setup.recipe, array, gradient, own, rate, count)
        arrays.append(array.astype(gradient.dtype))
        new_moments.append(own)
    return as_layers(arrays, setup.biased), moments and new_moments, count


@lru_cache(32)
def jitted(function: Callable[..., Any], setup: Setup) -> Any:
    """Closed over the setup, as a hand-written step is. A static argument is hashed each call."""
    return jax.jit(partial(function, setup))


def epoch(setup: Setup, state: Any, data: Any, batches: Array, rate: Array) -> Any:
    def scanned(state: Any, rows: Array) -> Any:
        return step(setup, state, data, rows, rate), None

    # On a GPU each turn of the loop is a launch.
    return jax.lax.scan(scanned, state, batches, unroll=UNROLL[setup.ops.device])[0]


class JaxRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        data = training.data
        self.data = (data.X, data.y, data.weights), self.penalties
        self.setup = Setup(self.ops, self.model, self.terms(), self.recipe, data.intercept)

    def terms(self) -> Callable[[Array, Array], Array]:
        return _terms_in_jax_nn(self.loss, self.ops)


@cache  # the same function each time, or each fit would compile anew
def _terms_in_jax_nn(loss: Loss, ops: Backend) -> Callable[[Array, Array], Array]:
    assert ops.functions
    return partial(loss.terms, ops.functions)


class JittedStepRunner(JaxRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        # Plain descent has no moments, and each array passed to a jitted step costs time.
        self.state: Any = self.layers, None, None
        if self.recipe.rule != Rule.sgd:
            zeros = [self.ops.floats(np.zeros(array.shape)) for array in arrays_of(self.layers)]
            self.state = self.layers, [(zero, zero) for zero in zeros], self.ops.array(np.array(0))

    def run(self, batches: Host, rate: float) -> None:
        on_device, jitted_step = self.ops.floats(rate), jitted(step, self.setup)
        for rows in batches:
            self.state = jitted_step(self.state, self.data, rows, on_device)
        self.layers = self.state[0]


class ScanRunner(JittedStepRunner):
    def run(self, batches: Host, rate: float) -> None:
        compiled = jit(epoch, self.ops.device, static=1)
        self.state = compiled(self.setup, self.state, self.data, batches, rate)
        self.layers = self.state[0]


@cache
def _optax() -> Any:
    if not find_spec("optax"):
        raise Unavailable("jax's module style needs optax; run `pip install optax`")
    require_version("optax", "0.2.4")
    import optax

    return optax


def _optax_optimizer(recipe: Recipe, rate: Any) -> Any:
    optax, adam = _optax(), {"b1": recipe.beta1, "b2": recipe.beta2, "eps": recipe.epsilon}
    if recipe.rule == Rule.adamw:
        return optax.adamw(rate, weight_decay=recipe.weight_decay, **adam)
    optimizers = {
        Rule.sgd: optax.sgd,
        Rule.momentum: partial(optax.sgd, momentum=recipe.momentum),
        Rule.nesterov: partial(optax.sgd, momentum=recipe.momentum, nesterov=True),
        Rule.adagrad: partial(optax.adagrad, initial_accumulator_value=0, eps=recipe.epsilon**2),
        Rule.rmsprop: partial(
            optax.rmsprop, decay=RMSPROP_DECAY, eps=recipe.epsilon, eps_in_sqrt=False
        ),
        Rule.adam: partial(optax.adam, **adam),
    }
    optimizer = optimizers[recipe.rule](rate)
    if recipe.weight_decay:
        return optax.chain(optax.add_decayed_weights(recipe.weight_decay), optimizer)
    return optimizer


def optax_step(setup: Setup, layers: Layers, state: Any, data: Any, rows: Array, rate: Any) -> Any:
    gradient = as_layers(batch_gradients(setup, layers, data, rows), setup.biased)
    updates, state = _optax_optimizer(setup.recipe, rate).update(gradient, state, layers)
    return _optax().apply_updates(layers, updates), state


class OptaxRunner(JaxRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        state = _optax_optimizer(self.recipe, rate=0.0).init(self.layers)
        self.state = jax.device_put(state, self.X.sharding)
        if self.recipe.rule == Rule.adagrad:
            note = "optax's Adagrad adds its epsilon inside the square root."
            self.deviation = Deviation(note, epsilon_inside_root=True)

    def terms(self) -> Any:
        if self.loss.name not in OPTAX_LOSSES:
            raise Unavailable(f"optax has no {self.loss.name} loss of its own")
        return getattr(_optax(), OPTAX_LOSSES[self.loss.name])

    def run(self, batches: Host, rate: float) -> None:
        jitted_step = jitted(optax_step, self.setup)
        for rows in batches:
            self.layers, self.state = jitted_step(self.layers, self.state, self.data, rows, rate)

"""The interface of every runner of SGD's steps, and the `vectorized` one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.parameters import Layers, arrays_of, as_layers
from linbench.solvers.methods import Rule
from linbench.solvers.result import Deviation
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.rules import Recipe, clipped, initial_state, update


@dataclass(frozen=True)
class Training:
    """Prepared data on the device, and how to step on it."""

    data: Prepared
    start: Host
    recipe: Recipe

    @property
    def steps_plainly(self) -> bool:
        """Whether a step just subtracts the rate times the gradient."""
        recipe = self.recipe
        return recipe.rule == Rule.sgd and not recipe.clip and not recipe.weight_decay

    @property
    def is_plain(self) -> bool:
        """Whether it is the textbook's linear regression, for which there are shortcuts."""
        return self.steps_plainly and self.data.is_plain


class Runner(ABC):
    """Takes steps. The shared epoch loop owns order, rates, stopping and divergence."""

    techniques: tuple[str, ...] = ()
    deviation = Deviation()

    def __init__(self, training: Training) -> None:
        data = training.data
        self.training, self.recipe, self.ops = training, training.recipe, data.ops
        self.model, self.loss, self.fn = data.objective.model, data.objective.loss, data.functions
        self.X, self.y = data.X, data.y.reshape(data.rows, -1)
        self.row_weights = None if data.weights is None else data.weights.reshape(-1, 1)
        self.penalties = [self.ops.floats(penalty) for penalty in data.penalties]
        self.layers: Layers = data.on_device(training.start)

    @abstractmethod
    def run(self, batches: Host, rate: float) -> None:
        """Take a step for each row of `batches`, a matrix of row indices."""

    def parameters(self) -> Host:
        return np.concatenate([array.ravel() for array in self.ops.fetch(arrays_of(self.layers))])


Runners: TypeAlias = dict[str, Callable[[Training], Runner]]  # by style


class Optimizer:
    """A rule's state, for any number of arrays of parameters."""

    def __init__(self, training: Training, parameters: list[Array]) -> None:
        self.ops, self.recipe, self.plain = (
            training.data.ops,
            training.recipe,
            training.steps_plainly,
        )
        self.states = [] if self.plain else [initial_state(array) for array in parameters]
        self.steps = 0

    def step(self, parameters: list[Array], gradients: list[Array], rate: float) -> list[Array]:
        if self.plain:
            return [
                array - rate * slope for array, slope in zip(parameters, gradients, strict=True)
            ]
        self.steps += 1
        moved = []
        for index, gradient in enumerate(clipped(self.ops, gradients, self.recipe.clip)):
            array, self.states[index] = update(
                self.recipe, parameters[index], gradient, self.states[index], rate, self.steps
            )
            moved.append(array)
        return moved


class SteppedRunner(Runner):
    """A Python loop over batches, which leaves the gradient to a subclass."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.arrays, self.biased = arrays_of(self.layers), training.data.intercept
        self.optimizer = Optimizer(training, self.arrays)

    def run(self, batches: Host, rate: float) -> None:
        take, indices = self.ops.take, self.ops.array(batches)
        for index in range(len(batches)):
            rows = indices[index]
            weights = None if self.row_weights is None else take(self.row_weights, rows)
            self.step(self.gradients(take(self.X, rows), take(self.y, rows), weights), rate)

    @abstractmethod
    def gradients(self, X: Array, y: Array, weights: Array | None) -> list[Array]:
        """The gradient of the batch's objective for each of `arrays`."""

    def step(self, gradients: list[Array], rate: float) -> None:
        self.arrays = self.optimizer.step(self.arrays, gradients, rate)
        self.layers = as_layers(self.arrays, self.biased)


class VectorizedRunner(SteppedRunner):
    def gradients(self, X: Array, y: Array, weights: Array | None) -> list[Array]:
        values = self.model.forward(self.fn, self.layers, X)
        slopes = self.loss.gradient(self.fn, values[-1], y) / len(X)
        if weights is not None:
            slopes = slopes * weights
        gradient = self.model.backward(self.fn, self.layers, values, slopes)
        for depth, penalty in enumerate(self.penalties):
            weight, bias = gradient[depth]
            gradient[depth] = weight + penalty * self.layers[depth][0], bias
        return arrays_of(gradient)


class TextbookRunner(SteppedRunner):
    """`vectorized` for plain regression, with vectors where the general one needs matrices."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.y, self.arrays = training.data.y, [array[0] for array in self.arrays]
        self.optimizer = Optimizer(training, self.arrays)

    def gradients(self, X: Array, y: Array, weights: Array | None) -> list[Array]:
        if not self.biased:
            return [(X @ self.arrays[0] - y) @ X / len(X)]
        residuals = X @ self.arrays[0] + self.arrays[1] - y
        return [residuals @ X / len(X), residuals.sum() / len(X)]

"""SGD's steps in the `loop` and `vectorized` styles, and the interface of every runner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.result import Deviation
from linbench.solvers.rules import Rule, clipped, direction


@dataclass(frozen=True)
class Training:
    """Prepared data on the device, and how to step on it."""

    ops: Backend
    X: Array
    y: Array
    start: Host  # the coefficients, then the intercept if there is one
    rule: Rule
    clip: float | None

    @property
    def intercept(self) -> bool:
        return bool(len(self.start) > self.X.shape[1])

    @property
    def plain(self) -> bool:
        """Whether a step is an affine map of the parameters."""
        return self.rule == Rule.sgd and self.clip is None

    def initial(self) -> list[Array]:
        """[coefficients] or [coefficients, intercept], as new arrays on the device."""
        parts = np.split(self.start, [self.X.shape[1]])
        return [self.ops.floats(part) for part in parts if len(part)]


class Runner(ABC):
    """Takes steps. The shared epoch loop owns order, rates, stopping and divergence."""

    techniques: tuple[str, ...] = ()
    deviation = Deviation()

    def __init__(self, training: Training) -> None:
        self.training, self.ops = training, training.ops
        self.X, self.y = training.X, training.y
        self.weights = training.initial()

    @abstractmethod
    def run(self, batches: Host, rate: float) -> None:
        """Take a step for each row of `batches`, a matrix of row indices."""

    def parameters(self) -> Host:
        return np.concatenate([self.ops.numpy(part).ravel() for part in self.weights])


Runners: TypeAlias = dict[str, Callable[[Training], Runner]]  # by style


class Optimizer:
    """A rule's state, for any number of arrays of parameters."""

    def __init__(self, training: Training) -> None:
        self.training, self.plain = training, training.plain
        self.moments: dict[int, tuple[Any, Any]] = {}
        self.steps = 0

    def directions(self, gradients: list[Array]) -> list[Array]:
        """What to subtract from each array, once multiplied by the rate."""
        if self.plain:
            return gradients
        self.steps += 1
        training, result = self.training, []
        for index, gradient in enumerate(clipped(training.ops, gradients, training.clip)):
            first, second = self.moments.get(index, (0.0, 0.0))
            towards, first, second = direction(training.rule, gradient, first, second, self.steps)
            self.moments[index] = first, second
            result.append(towards)
        return result


class SteppedRunner(Runner):
    """A Python loop over batches, which leaves the gradient to a subclass."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.optimizer = Optimizer(training)

    def run(self, batches: Host, rate: float) -> None:
        take, indices = self.ops.take, self.ops.array(batches)
        for index in range(len(batches)):
            rows = indices[index]
            self.step(self.gradients(take(self.X, rows), take(self.y, rows)), rate)

    @abstractmethod
    def gradients(self, X: Array, y: Array) -> list[Array]:
        """The gradient of the batch's loss for each of `weights`."""

    def step(self, gradients: list[Array], rate: float) -> None:
        for index, towards in enumerate(self.optimizer.directions(gradients)):
            self.weights[index] = self.weights[index] - rate * towards


class VectorizedRunner(SteppedRunner):
    def gradients(self, X: Array, y: Array) -> list[Array]:
        if len(self.weights) == 1:
            return [(X @ self.weights[0] - y) @ X / len(X)]
        coef, intercept = self.weights
        residuals = X @ coef + intercept - y
        return [residuals @ X / len(X), residuals.sum() / len(X)]


class LoopRunner(SteppedRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.weights = [part[j] for part in self.weights for j in range(len(part))]

    def gradients(self, X: Array, y: Array) -> list[Array]:
        sums: list[Any] = [0.0] * len(self.weights)
        for i in range(len(X)):
            row = X[i]
            values = [row[j] for j in range(len(row))] + [1.0] * self.training.intercept
            prediction = 0.0
            for value, weight in zip(values, self.weights, strict=True):
                prediction = prediction + value * weight
            residual = prediction - y[i]
            for j, value in enumerate(values):
                sums[j] = sums[j] + residual * value
        return [total / len(X) for total in sums]

"""SGD in Numba, for linear models: an epoch is one compiled loop over the shuffled rows.

Parameters are a matrix with a row for each output: its coefficients, then its intercept.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from linbench.arrays import Host
from linbench.solvers.sgd.passes import ObjectiveSums
from linbench.solvers.sgd.rules import Recipe, update
from linbench.solvers.sgd.runners import Runner, Training
from linbench.solvers.sgd.tuned import in_tiles

from .compiling import exact, vectorizing
from .kernels import uniform
from .losses import LOGISTIC, LOSSES, to_slopes
from .plain import plain_steps, row_steps, sum_gradient
from .prefetch import next_row

register_jitable(update)


class CompiledRunner(Runner):
    """Hands its rows to compiled steps."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.y, self.steps = uniform(self.y), 0
        weights = self.y[:0] if self.row_weights is None else self.row_weights
        self.weights = uniform(weights[:, 0])

    def run(self, batches: Host, rate: float) -> None:
        size = batches.shape[1]
        if isinstance(self.X, np.ndarray):
            self.take_steps(uniform(self.X), self.y, self.weights, batches.ravel(), size, rate)
            self.steps += len(batches)
            return
        for tile in in_tiles(self.ops, batches, size * self.X.shape[1]):  # converted as it is read
            rows = tile.ravel()
            weights = self.weights[rows] if len(self.weights) else self.weights
            X, y = uniform(self.X[rows]), uniform(self.y[rows])
            self.take_steps(X, y, uniform(weights), np.arange(len(rows)), size, rate)
            self.steps += len(tile)

    @abstractmethod
    def take_steps(
        self, X: Host, y: Host, weights: Host, order: Host, size: int, rate: float
    ) -> None:
        """A step for each `size` rows of `order`. `weights` is empty for none."""


class LinearRunner(CompiledRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.penalty = self.penalties[0] if self.penalties else np.zeros(0, self.ops.dtype)
        matrix = _as_matrix(*self.layers[0])
        self.state = np.stack([matrix, matrix * 0, matrix * 0])  # with the two moments

    def take_steps(
        self, X: Host, y: Host, weights: Host, order: Host, size: int, rate: float
    ) -> None:
        data, loss, number = self.training.data, LOSSES[self.loss.name], self.ops.dtype.type
        is_simple = data.outputs == 1 and not len(weights) and not self.penalties
        if self.training.steps_plainly and is_simple:
            model = loss == LOGISTIC, data.intercept, self.state[0, 0]
            if size == 1:
                row_steps(X, y.ravel(), order, *model, number(rate))
            else:
                plain_steps(X, y.ravel(), order, size, *model, number(rate / size))
        else:
            problem = X, y, weights, self.penalty, loss
            _steps(*problem, order, size, data.intercept, self.state, self.recipe, rate, self.steps)

    def parameters(self) -> Host:
        matrix = self.state[0]
        return np.append(
            matrix[:, :-1], matrix[:, -1:] if self.training.data.intercept else matrix[:0]
        )


def objective_sums(kernel: ObjectiveSums, X: Host, y: Host, weight: Host, bias: Any = None) -> Any:
    matrix = _as_matrix(weight, bias)
    sums, loss = np.zeros(matrix.shape), LOSSES[kernel.objective.loss.name]
    total = _sum_rows(X, y, loss, matrix, sums, kernel.with_gradient)
    if not kernel.with_gradient:
        return (total,)
    return (total, sums[:, :-1]) if bias is None else (total, sums[:, :-1], sums[:, -1])


def _as_matrix(weight: Host, bias: Host | None) -> Host:
    return np.column_stack([weight, np.zeros(len(weight), weight.dtype) if bias is None else bias])


@njit(inline="always")
def _predict(row: Host, matrix: Host, outputs: Host) -> None:
    for k in range(len(outputs)):
        output = matrix[k, -1]
        for j in range(len(row)):
            output += row[j] * matrix[k, j]
        outputs[k] = output


@njit(inline="always")
def _add_gradient(row: Host, slopes: Host, weight: Any, sums: Host) -> None:
    for k in range(len(slopes)):
        slope = slopes[k] * weight
        for j in range(len(row)):
            sums[k, j] += slope * row[j]
        sums[k, -1] += slope


@vectorizing
def _sum_rows(X: Host, y: Host, loss: int, matrix: Host, sums: Host, with_gradient: bool) -> float:
    """The last column of y is the rows' weights."""
    total, outputs = 0.0, np.empty(len(matrix), X.dtype)
    for i in range(len(X)):
        _predict(X[i], matrix, outputs)
        total += y[i, -1] * to_slopes(loss, outputs, y[i], True)
        if with_gradient:
            _add_gradient(X[i], outputs, y[i, -1], sums)
    return total


@vectorizing
def _steps(
    X: Host,
    y: Host,
    weights: Host,  # empty for none, as is the penalty
    penalty: Host,
    loss: int,
    order: Host,
    size: int,
    intercept: bool,
    state: Host,
    recipe: Recipe,
    rate: float,
    steps: int,
) -> None:
    matrix, gradient, outputs = state[0], np.empty_like(state[0]), np.empty(y.shape[1], X.dtype)
    for start in range(0, len(order), size):
        if len(outputs) == 1 and len(weights) == 0:
            sum_gradient(X, y[:, 0], order, start, size, loss == LOGISTIC, matrix[0], gradient[0])
        else:
            gradient.fill(0)
            for at in range(start, start + size):
                i = next_row(X, y, order, at)
                _predict(X[i], matrix, outputs)
                to_slopes(loss, outputs, y[i], False)
                _add_gradient(
                    X[i], outputs, weights[i] if len(weights) else X.dtype.type(1), gradient
                )
        for k in range(len(outputs)):
            for j in range(X.shape[1]):
                gradient[k, j] /= size
            for j in range(len(penalty)):
                gradient[k, j] += penalty[j] * matrix[k, j]
            gradient[k, -1] = gradient[k, -1] / size if intercept else 0
        factor, steps = clipping_factor(gradient, recipe.clip), steps + 1
        for k in range(len(outputs)):
            for j in range(X.shape[1] + intercept):
                moments = state[1, k, j], state[2, k, j]
                matrix[k, j], (state[1, k, j], state[2, k, j]) = update(
                    recipe, matrix[k, j], factor * gradient[k, j], moments, rate, float(steps)
                )


@exact
def clipping_factor(gradient: Host, clip: float) -> float:
    if not clip:
        return 1.0
    unit, square = clip, 0.0
    for value in gradient.flat:
        unit = max(unit, abs(value))
    for value in gradient.flat:
        square += (value / unit) ** 2
    return clip / max(unit * float(np.sqrt(square)), clip)

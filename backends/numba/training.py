"""SGD in Numba, for linear models: an epoch is one compiled loop over the shuffled rows.

Parameters are a matrix with a row for each output: its coefficients, then its intercept.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from linbench.arrays import Host
from linbench.solvers.sgd.passes import ObjectiveSums
from linbench.solvers.sgd.rules import Recipe, update
from linbench.solvers.sgd.runners import Runner, Training

from .compiling import exact, vectorizing
from .kernels import uniform
from .plain import plain_steps, row_steps, sum_gradient
from .prefetch import next_row

register_jitable(update)
SQUARED, LOGISTIC, SOFTMAX = range(3)
LOSSES = {"squared": SQUARED, "logistic": LOGISTIC, "softmax": SOFTMAX}


class CompiledRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.X, self.y = uniform(self.X), uniform(self.y)
        self.weights = uniform(
            self.y[:0, 0] if self.row_weights is None else self.row_weights[:, 0]
        )
        self.penalty = self.penalties[0] if self.penalties else np.zeros(0, self.ops.dtype)
        matrix = _as_matrix(*self.layers[0])
        self.state = np.stack([matrix, matrix * 0, matrix * 0])  # with the two moments
        self.steps = 0

    def run(self, batches: Host, rate: float) -> None:
        data, number = self.training.data, self.ops.dtype.type
        order, size, plain = batches.ravel(), batches.shape[1], self.state[0, 0]
        if self.training.is_plain and size == 1:
            row_steps(self.X, self.y.ravel(), order, data.intercept, plain, number(rate))
        elif self.training.is_plain:
            scale = number(rate / size)
            plain_steps(self.X, self.y.ravel(), order, size, data.intercept, plain, scale)
        else:
            problem = self.X, self.y, self.weights, self.penalty, LOSSES[self.loss.name]
            _steps(*problem, order, size, data.intercept, self.state, self.recipe, rate, self.steps)
        self.steps += len(batches)

    def parameters(self) -> Host:
        matrix = self.state[0]
        return np.append(
            matrix[:, :-1], matrix[:, -1:] if self.training.data.intercept else matrix[:0]
        )


def objective_sums(kernel: ObjectiveSums, X: Host, y: Host, weight: Host, bias: Any = None) -> Any:
    matrix = _as_matrix(weight, bias)
    sums, loss = np.zeros(matrix.shape), LOSSES[kernel.objective.loss.name]
    total = _sum_rows(X, y, loss, matrix, sums)
    if not kernel.with_gradient:
        return (total,)
    return (total, sums[:, :-1]) if bias is None else (total, sums[:, :-1], sums[:, -1])


def _as_matrix(weight: Host, bias: Host | None) -> Host:
    return np.column_stack([weight, np.zeros(len(weight), weight.dtype) if bias is None else bias])


@exact
def _to_slopes(loss: int, outputs: Host, targets: Host, with_value: bool) -> float:
    """Replace a row's outputs by the gradient at them, and give its loss if asked."""
    value = 0.0
    if loss == SQUARED:
        for k in range(len(outputs)):
            outputs[k] -= targets[k]
            value += outputs[k] * outputs[k] / 2
    elif loss == LOGISTIC:
        logit, small = outputs[0], np.exp(-abs(outputs[0]))
        outputs[0] = (1 if logit >= 0 else small) / (1 + small) - targets[0]
        if with_value:
            value = max(logit * (1 - 2 * targets[0]), 0) + np.log1p(small)
    else:
        largest, total = outputs.max(), 0.0
        for k in range(len(outputs)):
            value += targets[k] * (largest - outputs[k])
            outputs[k] = np.exp(outputs[k] - largest)
            total += outputs[k]
        for k in range(len(outputs)):
            outputs[k] = outputs[k] / total - targets[k]
        if with_value:
            value += np.log(total)
    return value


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
def _sum_rows(X: Host, y: Host, loss: int, matrix: Host, sums: Host) -> float:
    """The last column of y is the rows' weights."""
    total, outputs = 0.0, np.empty(len(matrix), X.dtype)
    for i in range(len(X)):
        _predict(X[i], matrix, outputs)
        total += y[i, -1] * _to_slopes(loss, outputs, y[i], True)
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
        if loss == SQUARED and len(outputs) == 1 and len(weights) == 0:
            sum_gradient(X, y[:, 0], order, start, size, matrix[0], gradient[0])
        else:
            gradient.fill(0)
            for at in range(start, start + size):
                i = next_row(X, y, order, at)
                _predict(X[i], matrix, outputs)
                _to_slopes(loss, outputs, y[i], False)
                _add_gradient(
                    X[i], outputs, weights[i] if len(weights) else X.dtype.type(1), gradient
                )
        for k in range(len(outputs)):
            for j in range(X.shape[1]):
                gradient[k, j] /= size
            for j in range(len(penalty)):
                gradient[k, j] += penalty[j] * matrix[k, j]
            gradient[k, -1] = gradient[k, -1] / size if intercept else 0
        factor, steps = _clipping_factor(gradient, recipe.clip), steps + 1
        for k in range(len(outputs)):
            for j in range(X.shape[1] + intercept):
                moments = state[1, k, j], state[2, k, j]
                matrix[k, j], (state[1, k, j], state[2, k, j]) = update(
                    recipe, matrix[k, j], factor * gradient[k, j], moments, rate, steps
                )


@exact
def _clipping_factor(gradient: Host, clip: float) -> float:
    if not clip:
        return 1.0
    unit, square = clip, 0.0
    for value in gradient.flat:
        unit = max(unit, abs(value))
    for value in gradient.flat:
        square += (value / unit) ** 2
    return clip / max(unit * float(np.sqrt(square)), clip)

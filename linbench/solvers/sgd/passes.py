"""SGD's sums over all the rows, as kernels that any backend can tile and compile."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from linbench.arrays import Array
from linbench.models.functions import Functions
from linbench.models.objective import Objective
from linbench.models.parameters import arrays_of, as_layers
from linbench.solvers.columns import shifted


@dataclass(frozen=True)
class ObjectiveSums:
    """The weighted sum of the rows' losses, then of their gradients if asked. No penalty."""

    objective: Objective
    functions: Functions
    with_gradient: bool

    def __call__(self, X: Array, y: Array, *parameters: Array) -> Any:
        """The last column of y is the rows' weights."""
        model, loss, fn = self.objective.model, self.objective.loss, self.functions
        layers, count = as_layers(parameters, self.objective.intercept), y.shape[1] - 1
        targets, weights = y[:, :count], y[:, count:]
        values = model.forward(fn, layers, X)
        total = (loss.terms(fn, values[-1], targets) * weights).sum()
        if not self.with_gradient:
            return (total,)
        slopes = loss.gradient(fn, values[-1], targets) * weights
        return total, *arrays_of(model.backward(fn, layers, values, slopes))


def squared_errors(X: Array, y: Array, coefs: Array, intercepts: Array) -> Any:
    """Of plain linear regression, for many parameter vectors in one pass."""
    residuals = coefs @ X.T
    residuals += intercepts
    residuals -= y
    residuals *= residuals
    return (residuals.sum(1),)


def gradient_sums(X: Array, y: Array, coef: Array, intercept: Array) -> Any:
    """Of plain linear regression."""
    residuals = X @ coef + intercept - y
    return residuals @ X, residuals.sum()


def turned(X: Array, means: Array | None, matrix: Array) -> Array:
    return shifted(X, means) @ matrix


def squared_lengths(X: Array, centres: Array, scales: Array) -> Array:
    """As a column."""
    scaled = (X - centres) * scales
    return (scaled * scaled).sum(1).reshape(-1, 1)


def length_powers(X: Array, row_weights: Array, column_weights: Array) -> Any:
    lengths = ((X * X) @ column_weights) * row_weights
    lengths *= lengths
    return (lengths @ lengths,)

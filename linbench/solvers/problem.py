"""A caller's data, checked and on the device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.losses import LabelLoss
from linbench.models.objective import Objective
from linbench.solvers.backend import Backend
from linbench.solvers.inputs import as_numbers, as_problem, require_finite
from linbench.solvers.labels import number_labels


@dataclass(frozen=True)
class Problem:
    X: Array
    y: Array  # a vector for one output, and otherwise rows by outputs
    weights: Host | None = None  # the largest is from 1/2 to 1
    classes: Host | None = None

    @property
    def outputs(self) -> int:
        return 1 if len(self.y.shape) == 1 else int(self.y.shape[1])


def place(ops: Backend, X: Any, y: Any, weights: Any, objective: Objective) -> Problem:
    classes = None
    if isinstance(objective.loss, LabelLoss):
        codes, classes = number_labels(y)
        y = objective.loss.targets(codes, len(classes)).astype(ops.dtype)
    X, y = as_problem(X, y, ops.dtype, ops)
    return Problem(X, y, as_weights(weights, len(X), ops.dtype), classes)


def as_weights(weights: Any, rows: int, dtype: np.dtype[Any]) -> Host | None:
    """Divided by a power of two, which changes no digit."""
    if weights is None:
        return None
    values = as_numbers(weights, np.dtype("float64"), "weights")
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"weights must be {rows} values, one a row, but has shape {values.shape}")
    values = values.reshape(-1)
    require_finite(values, "weights")
    if values.min() < 0:
        raise ValueError(f"weights has a negative value at row {values.argmin()}, counting from 0")
    if values.max() == 0:
        raise ValueError("the weights are all zero, so no row counts")
    return np.asarray(np.ldexp(values, -math.frexp(values.max())[1]), dtype)


def with_weights(ops: Backend, y: Array, weights: Array | None) -> Array:
    """The targets with the rows' weights as a last column, so that a pass tiles both at once."""
    targets = y.reshape(len(y), -1)
    column = targets[:, :1] * 0 + 1 if weights is None else weights.reshape(-1, 1)
    return ops.join([targets, column])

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
from linbench.solvers.inputs import as_numbers, as_problem, require_finite, to_host
from linbench.solvers.labels import number_labels, require_classes


@dataclass(frozen=True)
class Problem:
    X: Array
    y: Array  # a vector for one output, and otherwise rows by outputs
    weights: Array | None = None  # the largest is from 1/2 to 1. On the device if given there
    classes: Host | None = None

    @property
    def outputs(self) -> int:
        return 1 if len(self.y.shape) == 1 else int(self.y.shape[1])

    def placed_weights(self, ops: Backend) -> Array | None:
        return ops.array(self.weights) if isinstance(self.weights, np.ndarray) else self.weights


def place(ops: Backend, X: Any, y: Any, weights: Any, objective: Objective) -> Problem:
    classes = None
    if isinstance(objective.loss, LabelLoss):
        y, classes = _targets_of_labels(ops, y, objective.loss)
    X, y = as_problem(X, y, ops.dtype, ops)
    problem = Problem(X, y, as_weights(weights, len(X), ops.dtype, ops), classes)
    if classes is not None and weights is not None:
        counted = ops.take(y, ops.flatnonzero(problem.placed_weights(ops)))
        if float(abs(counted - counted[:1]).sum()) == 0:
            raise ValueError("only one class has any weight; a classifier needs two")
    return problem


def _targets_of_labels(ops: Backend, y: Any, loss: LabelLoss) -> tuple[Array, Host]:
    if ops.owns(y) and tuple(y.shape[1:]) in ((), (1,)) and len(y.shape) > 0 and len(y) > 0:
        classes, codes = ops.unique(y.reshape(-1))
        if (classes == classes).all():  # or else the host will name the row that has no label
            require_classes(classes, len(y))
            of_each_class = loss.targets(np.arange(len(classes)), len(classes))
            return ops.take(ops.floats(of_each_class), codes), classes
    codes, classes = number_labels(y)
    return loss.targets(codes, len(classes)).astype(ops.dtype), classes


def as_weights(
    weights: Any, rows: int, dtype: np.dtype[Any], ops: Backend | None = None
) -> Array | None:
    """Divided by a power of two, which changes no digit."""
    if weights is None:
        return None
    owner = ops if ops and ops.owns(weights) else None
    if owner:
        values = owner.cast(weights, "float64")
    else:
        values = as_numbers(weights, np.dtype("float64"), "weights")
    if (shape := tuple(values.shape)) not in ((rows,), (rows, 1)):
        raise ValueError(f"weights must be {rows} values, one a row, but has shape {shape}")
    values = values.reshape(-1)
    least, most = float(values.min()), float(values.max())
    if not math.isfinite(most - least):
        require_finite(to_host(values), "weights")
    if least < 0:
        row = int(values.argmin())
        raise ValueError(f"weights has a negative value at row {row}, counting from 0")
    if most == 0:
        raise ValueError("the weights are all zero, so no row counts")
    values = values / 2.0 ** (math.frexp(most)[1] - 1) / 2
    return owner.cast(values, dtype.name) if owner else values.astype(dtype, copy=False)


def total_weight(ops: Backend, weights: Array) -> float:
    if isinstance(weights, np.ndarray):
        return float(weights.sum(dtype=float))
    return float(ops.cast(weights, "float64").sum())


def with_weights(ops: Backend, y: Array, weights: Array | None) -> Array:
    """The targets with the rows' weights as a last column, so that a pass tiles both at once."""
    targets = y.reshape(len(y), -1)
    column = targets[:, :1] * 0 + 1 if weights is None else weights.reshape(-1, 1)
    return ops.join([targets, column])

"""The data as SGD sees it, and its loss and gradient over all rows."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.columns import column_sums, measure, standardized

LOSSES_PER_PASS = 32


class Prepared:
    """Parameters here are the coefficients, followed by the intercept if there is one."""

    def __init__(self, ops: Backend, X: Array, y: Array, intercept: bool, standardize: bool):
        self.ops, self.X, self.y, self.intercept = ops, X, y, intercept
        self.rows: int = X.shape[0]
        self.features: int = X.shape[1]
        self.means, self.scales = np.zeros(self.features), np.ones(self.features)
        if standardize:
            self.table = table = measure(ops, X, y, intercept)
            spreads = np.sqrt(table.columns.centred_squares[:-1] / self.rows)
            units = table.units[:-1]
            self.means = table.columns.means[:-1] * units
            self.scales = np.where(spreads > 0, spreads * units, 1.0)
            self.X = standardized(ops, table.X, table.columns, self.scales / units)
            self.trace = float((spreads > 0).sum() + intercept)
        self.X = ops.row_major(self.X)

    @cached_property
    def trace(self) -> float:
        """The mean squared length of a row, its 1 for the intercept included."""
        no_shift = self.ops.floats([0])
        squares = self.ops.sum_tiles(column_sums, self.X, self.y, None, no_shift)[0]
        return float(squares.sum()) / self.rows + self.intercept

    @cached_property
    def longest_row(self) -> float:
        """A bound on the rows' squared lengths: their 4-norm, which tiles can add up."""
        weights = self.ops.floats(np.full(self.features, 1 / (self.trace or 1.0)))
        (powers,) = self.ops.sum_tiles(length_powers, self.X, self.y, weights)
        return float(powers.item() ** 0.25 * self.trace + self.intercept)

    @cached_property
    def loss_at_zero(self) -> float:
        return float((self.y * self.y).sum()) / (2 * self.rows)

    def with_target(self, y: Array) -> Prepared:
        other = copy(self)
        other.y = y
        vars(other).pop("loss_at_zero", None)
        return other

    def residuals(self, parameters: Host) -> Array:
        coef, intercept = self._split(parameters[None])
        residuals = self.y - intercept[0]
        return residuals - self.X @ coef[0] if parameters[: self.features].any() else residuals

    def start(self, init: Sequence[float] | None) -> Host:
        size = self.features + self.intercept
        if init is None:
            return np.zeros(size)
        if len(init) not in (self.features, size):
            allowed = f"{self.features} coefficients"
            allowed += ", then optionally the intercept" if self.intercept else ""
            raise ValueError(f"init has {len(init)} values; it must hold {allowed}")
        coef = np.array(init[: self.features])
        intercept = sum(init[self.features :]) + self.means @ coef
        return np.append(coef * self.scales, intercept)[:size]

    def in_user_units(self, path: Sequence[Host]) -> Host:
        result = np.array(path, float)
        result[:, : self.features] /= self.scales
        if self.intercept:
            result[:, -1] -= result[:, :-1] @ self.means
        return result.astype(self.ops.dtype, copy=False)

    def losses(self, path: Sequence[Host]) -> list[float]:
        """The loss at each of several parameter vectors, many to a pass."""
        losses: list[float] = []
        for start in range(0, len(path), LOSSES_PER_PASS):
            weights = self._split(np.array(path[start : start + LOSSES_PER_PASS]))
            (squares,) = self.ops.sum_tiles(squared_errors, self.X, self.y, *weights)
            losses += (squares / (2 * self.rows)).tolist()
        return losses

    def gradient(self, parameters: Host) -> Host:
        coef, intercept = self._split(parameters[None])
        sums = self.ops.sum_tiles(gradient_sums, self.X, self.y, coef[0], intercept[0])
        gradient: Host = np.append(*sums)[: len(parameters)] / self.rows
        return gradient

    def _split(self, path: Host) -> tuple[Array, Array]:
        intercepts = path[:, -1:] if self.intercept else np.zeros((len(path), 1))
        return self.ops.floats(path[:, : self.features]), self.ops.floats(intercepts)


def squared_errors(X: Array, y: Array, coefs: Array, intercepts: Array) -> Any:
    residuals = coefs @ X.T
    residuals += intercepts
    residuals -= y
    residuals *= residuals
    return (residuals.sum(1),)


def length_powers(X: Array, y: Array, weights: Array) -> Any:
    lengths = (X * X) @ weights
    lengths *= lengths
    return (lengths @ lengths,)


def gradient_sums(X: Array, y: Array, coef: Array, intercept: Array) -> Any:
    residuals = X @ coef + intercept - y
    return residuals @ X, residuals.sum()

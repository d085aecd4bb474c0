"""Newton steps in working precision: two products a tile, which is all that most data needs."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.closed_form.equations import Equations
from linbench.solvers.columns import shifted


def corrected(equations: Equations, solutions: Host) -> Host:
    """One step from `solutions`, which has each target's coefficients and intercept in a row."""
    ops, table = equations.ops, equations.table
    columns, factor = equations.columns, equations.factor
    shift, y_shift = table.shift[columns.features], table.shift[columns.targets]
    coefs = solutions[:, :-1].astype(ops.dtype).astype(float)
    levels = solutions[:, -1] - y_shift + coefs @ shift
    constants = *table.shifts(ops), ops.floats(coefs), ops.floats(levels)
    gradients, totals = ops.sum_tiles(residual_sums, table.X, table.y, *constants)

    totals = totals.reshape(-1, 1) * equations.intercept
    gradients = gradients - totals * columns.drift[columns.features]
    if equations.penalty is not None:
        gradients -= equations.penalty * coefs
    with ops.host_factoring(len(shift)):
        steps = gradients @ factor.inverse @ factor.inverse.T
    rises = totals[:, 0] / columns.mass - steps @ columns.means[columns.features]
    return np.column_stack([coefs + steps, solutions[:, -1] + rises])


def residual_sums(
    X: Array, y: Array, shift: Array | None, y_shift: Array, coefs: Array, levels: Array
) -> Any:
    """Z'r and the sum of r, for the shifted rows Z and their weighted residuals r."""
    Z = shifted(X, shift)
    residuals = residuals_of(Z, y, y_shift, coefs, levels)
    if len(residuals.shape) == 1:
        return residuals @ Z, residuals.sum()
    return residuals.T @ Z, residuals.sum(0)


def residuals_of(Z: Array, y: Array, y_shift: Array, coefs: Array, levels: Array) -> Array:
    if len(y.shape) == 1:
        return (y - y_shift) - (Z @ coefs[0] + levels)
    count = len(y_shift)
    residuals = (y[:, :count] - y_shift) - (Z @ coefs.T + levels)
    return residuals if y.shape[1] == count else residuals * y[:, count:]

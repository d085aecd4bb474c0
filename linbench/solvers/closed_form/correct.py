"""Newton steps in working precision: two products a tile, which is all that most data needs."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.closed_form.equations import Equations
from linbench.solvers.columns import shifted, summed_product

BLOCK_ROWS = 64


def corrected(equations: Equations, solutions: Host) -> Host:
    """One step from `solutions`, which has each target's coefficients and intercept in a row."""
    ops, table = equations.ops, equations.table
    columns, factor = equations.columns, equations.factor
    coefs = solutions[:, :-1].astype(ops.dtype).astype(float)
    constants = residual_constants(equations, solutions)
    gradients, totals = ops.sum_tiles(residual_sums, table.X, table.y, *constants)

    totals = totals.reshape(-1, 1) * equations.intercept
    gradients = gradients - totals * columns.drift[columns.features]
    if equations.penalty is not None:
        gradients -= equations.penalty * coefs
    with ops.host_factoring(coefs.shape[1]):
        steps = gradients @ factor.inverse @ factor.inverse.T
    rises = totals[:, 0] / columns.mass - steps @ columns.means[columns.features]
    return np.column_stack([coefs + steps, solutions[:, -1] + rises])


def residual_constants(equations: Equations, solutions: Host) -> tuple[Array | None, ...]:
    """The shifts, and the parameters for shifted rows, as `residuals_of` takes them."""
    ops, table, columns = equations.ops, equations.table, equations.columns
    shift, y_shift = table.shift[columns.features], table.shift[columns.targets]
    coefs = solutions[:, :-1].astype(ops.dtype).astype(float)
    levels = solutions[:, -1] - y_shift + coefs @ shift
    return *table.shifts(ops), ops.floats(coefs), ops.floats(levels)


def residuals_of(
    Z: Array, y: Array, y_shift: Array, coefs: Array, levels: Array
) -> tuple[Array, Array]:
    """Rows by targets: as they are, and times any weights."""
    y, count = y.reshape(len(y), -1), len(y_shift)
    residuals = (y[:, :count] - y_shift) - (Z @ coefs.T + levels)
    return residuals, residuals * y[:, count:] if y.shape[1] > count else residuals


def residual_sums(
    X: Array,
    y: Array,
    shift: Array | None,
    y_shift: Array,
    coefs: Array,
    levels: Array,
    block_rows: int = BLOCK_ROWS,
) -> Any:
    """Z'r and the sum of r, for the shifted rows Z and their weighted residuals r."""
    Z = shifted(X, shift)
    _, residuals = residuals_of(Z, y, y_shift, coefs, levels)
    return summed_product(residuals, Z, block_rows), residuals.sum(0)

"""Standard errors, from the factor that solved the problem."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.closed_form.correct import residual_constants, residuals_of
from linbench.solvers.closed_form.equations import Equations
from linbench.solvers.closed_form.roots import CHEAP_VALUES
from linbench.solvers.columns import shifted

# The sums give the residuals' squares as a difference, which cancels in a close fit. Past these
# relative errors, by the item size of the sums, another pass adds them up directly.
SMALL_TABLE_ERROR = {8: 1e-10, 4: 1e-5}
LARGE_TABLE_ERROR = {8: 1e-6, 4: 1e-2}


def standard_errors(equations: Equations, solutions: Host, sum_size: int) -> Host | None:
    """Laid out as `solutions`. None where float32 sums of a large table cannot give them."""
    columns, factor = equations.columns, equations.factor
    explained = np.einsum("ij,ij->j", factor.target, factor.target)
    unexplained = columns.centred_squares[columns.targets] - explained
    squares = columns.shifted_squares
    terms = squares[columns.targets] + np.square(solutions[:, :-1]) @ squares[columns.features]
    error = terms * (2.0**-52 if sum_size == 8 else 2.0**-23)
    if not factor.is_cholesky:
        error += factor.error * explained
    is_small = columns.rows * solutions.shape[1] <= CHEAP_VALUES
    allowed = (SMALL_TABLE_ERROR if is_small else LARGE_TABLE_ERROR)[sum_size]
    if not (error <= allowed * unexplained).all():
        if not is_small and equations.ops.dtype == "float32":  # whoever asks for it wants speed
            return None
        table, constants = equations.table, residual_constants(equations, solutions)
        (unexplained,) = equations.ops.sum_tiles(residual_squares, table.X, table.y, *constants)

    variances = np.zeros(solutions.shape[1])
    variances[:-1] = np.einsum("ij,ij->i", factor.inverse, factor.inverse)
    if equations.intercept:
        centre = columns.means[columns.features] @ factor.inverse
        variances[-1] = 1 / columns.mass + centre @ centre
    freedom = columns.rows - len(factor.target) - equations.intercept
    return np.asarray(np.sqrt(unexplained.reshape(-1, 1) / freedom * variances))


def residual_squares(
    X: Array, y: Array, shift: Array | None, y_shift: Array, coefs: Array, levels: Array
) -> Any:
    residuals, weighted = residuals_of(shifted(X, shift), y, y_shift, coefs, levels)
    return ((residuals * weighted).sum(0),)

"""Decide from the error estimate whether a solution needs more passes, and of which kind."""

from __future__ import annotations

import math

import numpy as np

from linbench.arrays import Host
from linbench.solvers.closed_form.correct import corrected
from linbench.solvers.closed_form.equations import Equations
from linbench.solvers.closed_form.estimate import (
    Magnification,
    error_after_correcting,
    estimate_error,
    looks_sorted,
    rough_sensitivity,
    roundings_in_a_sum,
)
from linbench.solvers.closed_form.factor import Factor
from linbench.solvers.closed_form.refine import Refinement, refine
from linbench.solvers.closed_form.roots import CHEAP_VALUES
from linbench.solvers.columns import Columns

# Estimated errors, in roundings, above which a solution is improved.
COEFFICIENT_LOSS, INTERCEPT_LOSS = 32, 256
# On a large table: by item size, 13 digits and 5; and less where there are few parameters.
LARGE_TABLE_LOSS, LOSS_A_PARAMETER = {8: 450, 4: 80}, 80
SLOWEST_CORRECTION = 0.01  # the share of the error that a step may leave
FLOAT32_ROUNDING = 2.0**29  # in float64's
LARGE_OFFSET = 100  # a column's mean, in standard deviations


def improve(equations: Equations, solutions: Host, style: str) -> list[str]:
    """Change each target's row of coefficients and intercept in place, and name the techniques."""
    if equations.columns.rows * solutions.shape[1] <= CHEAP_VALUES:
        refinements = _for_the_last_digit(equations, solutions, style)
    else:
        refinements, steps = _for_a_large_table(equations, solutions, style)
        for _ in range(steps):
            solutions[:] = corrected(equations, solutions)
        if steps:
            return ["correction"]
    if not refinements:
        return []
    refine(equations, refinements)
    for each in refinements:
        solutions[each.target] = each.high
    return ["refinement"]


def improve_rough(equations: Equations) -> Host | None:
    """The solution from sums made in float32; None if corrections cannot make up for that."""
    solutions = equations.solutions()
    _, steps = _for_a_large_table(equations, solutions, "tuned", FLOAT32_ROUNDING)
    for _ in range(steps):
        solutions = corrected(equations, solutions)
    return solutions if steps else None


def _for_the_last_digit(equations: Equations, solutions: Host, style: str) -> list[Refinement]:
    factor, eps, refinements = equations.factor, equations.ops.eps, []
    roundings = roundings_in_a_sum(equations.ops, equations.table, style, is_large=False)
    sensitivity = rough_sensitivity(equations.columns, factor, roundings)
    for index, projection in enumerate(factor.target.T):
        columns, parameters = equations.columns.of_target(index), solutions[index]
        error = estimate_error(columns, parameters, sensitivity, 1e-3)
        polish = _last_digit_shows(columns, projection, factor, eps)
        is_off = error.coefficients > COEFFICIENT_LOSS or error.intercept > INTERCEPT_LOSS
        if (polish or is_off) and projection.any():
            # Polishing aims at the correctly rounded answer, not one within a few roundings.
            tolerance = eps / 1024 if polish else eps
            refinement = Refinement(index, columns, factor, parameters, error.worst, tolerance)
            refinements.append(refinement)
    return refinements


def _for_a_large_table(
    equations: Equations, solutions: Host, style: str, rounding: float = 1.0
) -> tuple[list[Refinement], int]:
    """The targets that are off, and how many corrections would do instead; 0 if none would."""
    ops, factor = equations.ops, equations.factor
    allowed = LOSS_A_PARAMETER * math.sqrt(solutions.shape[1])
    allowed = min(allowed, LARGE_TABLE_LOSS[ops.dtype.itemsize])
    roundings = rounding * roundings_in_a_sum(ops, equations.table, style, is_large=True)
    with ops.host_factoring(solutions.shape[1]):
        magnification = Magnification(equations.columns, factor)
    sensitivity, refinements = magnification.of(roundings), []
    for index, parameters in enumerate(solutions):
        columns = equations.columns.of_target(index)
        if (worst := estimate_error(columns, parameters, sensitivity, 1.0).worst) > allowed:
            refinements.append(Refinement(index, columns, factor, parameters, worst, ops.eps))
    contraction = ops.eps * sensitivity.coefficients
    if not refinements or contraction > SLOWEST_CORRECTION:
        return refinements, 0

    sensitivity = magnification.of(np.ones(len(roundings)))
    is_sorted = looks_sorted(ops, equations.table, solutions)
    for each in refinements:
        once = estimate_error(each.columns, each.high, sensitivity, 1.0)
        projection, sorted_rows = factor.target[:, each.target], is_sorted[each.target]
        if error_after_correcting(each.columns, projection, factor, once, sorted_rows) > allowed:
            return refinements, 0
    worst = max(each.loss for each in refinements)
    return refinements, math.ceil(math.log(allowed / worst) / math.log(contraction))


def _last_digit_shows(columns: Columns, projection: Host, factor: Factor, eps: float) -> bool:
    """Whether the fit is hard, or perfect and so maybe a round number, or an offset is large."""
    if not factor.is_cholesky:
        return True
    unexplained = columns.centred_squares[-1] - projection @ projection
    perfect = unexplained <= 64 * eps * factor.growth * columns.shifted_squares[-1]
    return bool(perfect or (columns.squares > LARGE_OFFSET**2 * columns.centred_squares).any())

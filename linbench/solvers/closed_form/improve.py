"""Decide from the error estimate whether a solution needs more passes, and of which kind."""

from __future__ import annotations

import math

from linbench.arrays import Host
from linbench.solvers.closed_form.correct import corrected
from linbench.solvers.closed_form.estimate import (
    close_sensitivity,
    estimate_error,
    rough_sensitivity,
    roundings_in_a_sum,
)
from linbench.solvers.closed_form.factor import Equations, Factor
from linbench.solvers.closed_form.refine import Refinement, refine
from linbench.solvers.columns import Columns

# Up to this many values, refining costs so little that the last digit is worth having.
CHEAP_VALUES = 1 << 16
# Estimated errors, in roundings, above which a solution is improved.
COEFFICIENT_LOSS, INTERCEPT_LOSS = 32, 256
LARGE_TABLE_LOSS = {8: 450, 4: 80}  # by item size: 13 digits, and 5
SLOWEST_CORRECTION = 0.01  # the share of the error that a step may leave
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


def _for_the_last_digit(equations: Equations, solutions: Host, style: str) -> list[Refinement]:
    factor, eps, refinements = equations.factor, equations.ops.eps, []
    sensitivity = rough_sensitivity(equations.columns, factor)
    roundings = roundings_in_a_sum(equations.ops, equations.table, style, is_large=False)
    for index, projection in enumerate(factor.target.T):
        columns, parameters = equations.columns.of_target(index), solutions[index]
        error = estimate_error(columns, parameters, projection, sensitivity, roundings, 1e-3)
        polish = _last_digit_shows(columns, projection, factor, eps)
        is_off = error.coefficients > COEFFICIENT_LOSS or error.intercept > INTERCEPT_LOSS
        if (polish or is_off) and projection.any():
            # Polishing aims at the correctly rounded answer, not one within a few roundings.
            tolerance = eps / 1024 if polish else eps
            refinement = Refinement(index, columns, factor, parameters, error.worst, tolerance)
            refinements.append(refinement)
    return refinements


def _for_a_large_table(
    equations: Equations, solutions: Host, style: str
) -> tuple[list[Refinement], int]:
    """The targets that are off, and how many corrections would do instead; 0 if none would."""
    ops, factor = equations.ops, equations.factor
    allowed = LARGE_TABLE_LOSS[ops.dtype.itemsize]
    with ops.host_factoring(solutions.shape[1]):
        sensitivity = close_sensitivity(equations.columns, factor)
    roundings = roundings_in_a_sum(ops, equations.table, style, is_large=True)
    refinements, worst, floor = [], 0.0, 0.0
    for index, projection in enumerate(factor.target.T):
        columns, parameters = equations.columns.of_target(index), solutions[index]
        error = estimate_error(columns, parameters, projection, sensitivity, roundings, 1.0)
        if error.worst > allowed:
            refinements.append(Refinement(index, columns, factor, parameters, error.worst, ops.eps))
            worst, floor = max(worst, error.worst), max(floor, error.after_correction)
    contraction = ops.eps * roundings * sensitivity.coefficients
    if not refinements or floor > allowed or contraction > SLOWEST_CORRECTION:
        return refinements, 0
    return refinements, math.ceil(math.log(allowed / worst) / math.log(contraction))


def _last_digit_shows(columns: Columns, projection: Host, factor: Factor, eps: float) -> bool:
    """Whether the fit is hard, or perfect and so maybe a round number, or an offset is large."""
    if not factor.is_cholesky:
        return True
    unexplained = columns.centred_squares[-1] - projection @ projection
    perfect = unexplained <= 64 * eps * factor.growth * columns.shifted_squares[-1]
    return bool(perfect or (columns.squares > LARGE_OFFSET**2 * columns.centred_squares).any())

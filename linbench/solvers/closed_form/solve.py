"""Least squares: one pass and a Cholesky solve, and more only where the error estimate asks."""

from __future__ import annotations

import math

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.solvers.backend import LONGEST_SUM, Backend
from linbench.solvers.closed_form.factor import cholesky_factor, penalized, stable_factor
from linbench.solvers.closed_form.gram import gram_pass
from linbench.solvers.closed_form.refine import Refinement, refine
from linbench.solvers.closed_form.wide import solve_wide
from linbench.solvers.columns import Columns, MeasuredData, measure
from linbench.solvers.inputs import require_finite_problem
from linbench.solvers.problem import Problem
from linbench.solvers.result import Fit

# Estimated errors, in roundings, above which a solution is refined.
COEFFICIENT_LOSS, INTERCEPT_LOSS = 32, 256
# Up to this many values, refining costs so little that the last digit is worth having.
CHEAP_VALUES = 1 << 16
TERMS_PER_BIASED_ROUNDING = 32
LARGEST_PENALTY = 1e250  # past which a coefficient is zero anyway
LARGE_OFFSET = 100  # a column's mean, in standard deviations


def solve(ops: Backend, problem: Problem, objective: Objective, style: str) -> Fit:
    problem, intercept = _without_idle_rows(ops, problem), objective.intercept
    rows, features = problem.X.shape
    table = measure(ops, problem, intercept, None if features > rows else gram_pass(ops, style))
    columns, strength = table.columns, objective.l2 * table.columns.mass
    if features > rows:
        coef, rank = solve_wide(ops, table, intercept, strength, style)
        bias = columns.means[features:] - coef @ columns.means[:features]
        parameters, techniques = np.column_stack([coef, bias]), ["qr"]
    else:
        parameters, rank, techniques = _solve_tall(ops, table, intercept, strength, style)
    parameters *= table.units[features:, None]
    coef = (parameters[:, :-1] / table.units[:features]).astype(ops.dtype)
    if not (np.isfinite(coef).all() and np.isfinite(parameters).all()):
        raise ValueError(f"the coefficients are too large for {ops.dtype}; rescale X or y")
    fit = Fit([(coef, parameters[:, -1])], objective, techniques=tuple(techniques))
    if not objective.l2:
        fit.rank = rank
        if rank < features:
            hint = "; float64 may find a higher rank" if ops.dtype == "float32" else ""
            fit.warnings = (
                f"the {features} features have rank {rank}, so many solutions fit equally well; "
                f"this is the one of least norm{hint}",
            )
    return fit


def _without_idle_rows(ops: Backend, problem: Problem) -> Problem:
    """A row of weight zero must not sway the shifts, the units or the rank."""
    if problem.weights is None or problem.weights.all():
        return problem
    require_finite_problem(ops, problem.X, problem.y)
    kept = np.flatnonzero(problem.weights)
    X, y = (ops.take(values, ops.array(kept)) for values in (problem.X, problem.y))
    return Problem(X, y, problem.weights[kept])


def _solve_tall(
    ops: Backend, table: MeasuredData, intercept: bool, strength: float, style: str
) -> tuple[Host, int, list[str]]:
    """For each target, a row of its coefficients and its intercept. They share the factor."""
    units, penalty = table.units[table.columns.features], None
    if strength:
        penalty = np.minimum(strength / units / units, LARGEST_PENALTY)
    eps, techniques = float(np.finfo(ops.dtype).eps), ["cholesky"]
    with ops.host_factoring(len(table.units)):
        factor = cholesky_factor(penalized(table.columns, penalty), eps)
    if factor is None:
        factor = stable_factor(ops, table, intercept, penalty)
        techniques = ["orthogonalization"]
    with ops.host_factoring(len(table.units)):
        coefs = factor.inverse @ factor.target

    solutions, refinements = np.empty((coefs.shape[1], len(units) + 1)), []
    for index, (coef, projection) in enumerate(zip(coefs.T, factor.target.T, strict=True)):
        single = table.of_target(index)
        columns = penalized(single.columns, penalty)
        parameters = np.concatenate([coef, [columns.means[-1] - columns.means[:-1] @ coef]])
        roundings = _roundings_in_a_sum(ops, single, style)
        coef_loss, intercept_loss = _estimate_loss(columns, parameters, factor.growth * roundings)
        polish = columns.rows * len(parameters) <= CHEAP_VALUES and (
            techniques != ["cholesky"] or _last_digit_shows(columns, projection, factor.growth, eps)
        )
        if projection.any() and (
            polish or coef_loss > COEFFICIENT_LOSS or intercept_loss > INTERCEPT_LOSS
        ):
            # Polishing aims at the correctly rounded answer, not one within a few roundings.
            loss, tolerance = max(coef_loss, intercept_loss), eps / 1024 if polish else eps
            refinements.append(Refinement(index, columns, factor, parameters, loss, tolerance))
        solutions[index] = parameters
    if refinements:
        refine(ops, table, refinements, penalty, intercept)
        techniques.append("refinement")
        for each in refinements:
            solutions[each.target] = each.high
    if factor.dependence is not None and len(factor.target):
        for parameters in solutions:
            coef = factor.dependence.least_norm(parameters[:-1], units)
            parameters[-1] += table.columns.means[: len(coef)] @ (parameters[:-1] - coef)
            parameters[:-1] = coef
    return solutions, len(factor.target), techniques


def _roundings_in_a_sum(ops: Backend, table: MeasuredData, style: str) -> float:
    """Terms added one after another err by the root of their count, which only float32 feels.

    Equal terms all round the same way, so their error grows with the count itself.
    """
    terms = table.columns.rows
    if style == "tuned":
        terms = min(terms, ops.tile_rows(table.X.shape[1]))
    roundings = 1 + terms * math.sqrt(table.repetition()) / TERMS_PER_BIASED_ROUNDING
    if style == "loop" or ops.dtype == "float32" and terms > LONGEST_SUM:
        roundings += math.sqrt(terms) / 4
    return roundings


def _last_digit_shows(columns: Columns, projection: Host, growth: float, eps: float) -> bool:
    """Whether the fit is perfect, so its answer may be a round number, or an offset is large."""
    unexplained = columns.centred_squares[-1] - projection @ projection
    perfect = unexplained <= 64 * eps * growth * columns.shifted_squares[-1]
    return bool(perfect or (columns.squares > LARGE_OFFSET**2 * columns.centred_squares).any())


def _estimate_loss(columns: Columns, parameters: Host, growth: float) -> tuple[float, float]:
    """The relative errors to expect in the coefficients and in the intercept, in roundings."""
    coef, squares = parameters[:-1], columns.shifted_squares
    size = math.sqrt((coef * coef) @ squares[:-1])
    if size == 0:
        return 0.0, 0.0
    spread = math.sqrt(squares[-1] / columns.mass)
    error = growth * (size + spread)
    # The intercept is the target's mean less the features' share of it, which may cancel.
    offsets = (columns.means[:-1] ** 2 / (squares[:-1] + (squares[:-1] == 0)))[coef != 0]
    intercept_error = error * math.sqrt(offsets.sum() / len(offsets)) + abs(columns.means[-1])
    return error / size, intercept_error / max(abs(parameters[-1]), 1e-3 * spread)

"""Least squares: one pass and a Cholesky solve, and more only where the error estimate asks."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Backend
from linbench.solvers.closed_form.factor import Equations, cholesky_factor, penalized, stable_factor
from linbench.solvers.closed_form.gram import gram_pass
from linbench.solvers.closed_form.improve import improve
from linbench.solvers.closed_form.wide import solve_wide
from linbench.solvers.columns import MeasuredData, measure
from linbench.solvers.inputs import require_finite_problem
from linbench.solvers.problem import Problem
from linbench.solvers.result import Fit

LARGEST_PENALTY = 1e250  # past which a coefficient is zero anyway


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
    weights = problem.placed_weights(ops)
    rows = ops.flatnonzero(weights)
    X, y, weights = (ops.take(values, rows) for values in (problem.X, problem.y, weights))
    return Problem(X, y, weights)


def _solve_tall(
    ops: Backend, table: MeasuredData, intercept: bool, strength: float, style: str
) -> tuple[Host, int, list[str]]:
    """For each target, a row of its coefficients and its intercept. They share the factor."""
    units, penalty = table.units[table.columns.features], None
    if strength:
        penalty = np.minimum(strength / units / units, LARGEST_PENALTY)
    columns, techniques = penalized(table.columns, penalty), ["cholesky"]
    with ops.host_factoring(len(table.units)):
        factor = cholesky_factor(ops, columns)
    if factor is None:
        factor = stable_factor(ops, table, intercept, penalty)
        techniques = ["orthogonalization"]
    with ops.host_factoring(len(table.units)):
        coefs = (factor.inverse @ factor.target).T
    biases = columns.means[columns.targets] - coefs @ columns.means[columns.features]
    solutions = np.concatenate([coefs, biases[:, None]], axis=1)

    if len(factor.target):
        equations = Equations(ops, table, columns, penalty, intercept, factor)
        techniques += improve(equations, solutions, style)

    if factor.dependence is not None and len(factor.target):
        for parameters in solutions:
            coef = factor.dependence.least_norm(parameters[:-1], units)
            parameters[-1] += table.columns.means[: len(coef)] @ (parameters[:-1] - coef)
            parameters[:-1] = coef
    return solutions, len(factor.target), techniques

"""Least squares: one pass and a Cholesky solve, and more only where the error estimate asks."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Backend
from linbench.solvers.closed_form.equations import Equations, factor_equations
from linbench.solvers.closed_form.gram import RoughSums, gram_pass
from linbench.solvers.closed_form.improve import improve, improve_rough
from linbench.solvers.closed_form.uncertainty import standard_errors
from linbench.solvers.closed_form.wide import solve_wide
from linbench.solvers.columns import SAFE_MEAN_SQUARES, MeasuredData, measure
from linbench.solvers.inputs import require_finite_problem
from linbench.solvers.problem import Problem
from linbench.solvers.result import Fit


class Solved(NamedTuple):
    table: MeasuredData
    parameters: Host  # for each target, a row of its coefficients and its intercept
    rank: int
    techniques: list[str]
    std_errors: Host | None = None  # laid out as the parameters


def solve(ops: Backend, problem: Problem, objective: Objective, style: str) -> Fit:
    if style == "tuned" and (fit := _by_shortcut(ops, problem, objective)):
        return fit
    problem, intercept = _without_idle_rows(ops, problem), objective.intercept
    rows, features = problem.X.shape
    if features > rows:
        table = measure(ops, problem, intercept)
        coef, rank = solve_wide(ops, table, intercept, objective.l2 * table.columns.mass, style)
        bias = table.columns.means[features:] - coef @ table.columns.means[:features]
        solved = Solved(table, np.column_stack([coef, bias]), rank, ["qr"])
    else:
        mixed = _in_mixed_precision(ops, problem, objective) if style == "tuned" else None
        solved = mixed or _solve_tall(ops, problem, objective, style)
    table, parameters, rank, techniques, errors = solved
    parameters *= table.units[features:, None]
    coef = (parameters[:, :-1] / table.units[:features]).astype(ops.dtype)
    if not (np.isfinite(coef).all() and np.isfinite(parameters).all()):
        raise ValueError(f"the coefficients are too large for {ops.dtype}; rescale X or y")
    fit = Fit([(coef, parameters[:, -1])], objective, techniques=tuple(techniques))
    if not objective.l2:
        fit.rank, fit.freedom = rank, rows - rank - intercept
        if errors is not None:
            errors *= table.units[features:, None]
            errors[:, :-1] /= table.units[:features]
            fit.std_errors = errors
        if rank < features:
            hint = "; float64 may find a higher rank" if ops.dtype == "float32" else ""
            fit.warnings = (
                f"the {features} features have rank {rank}, so many solutions fit equally well; "
                f"this is the one of least norm{hint}",
            )
    return fit


def _by_shortcut(ops: Backend, problem: Problem, objective: Objective) -> Fit | None:
    if problem.weights is not None or objective.l2 or problem.outputs > 1:
        return None
    solved = ops.solve_small(problem.X, problem.y, objective.intercept)
    if solved is None:
        return None
    (coef, bias, errors), (rows, features) = solved, problem.X.shape
    fit = Fit([(coef, bias)], objective, rank=features, techniques=("elimination", "refinement"))
    fit.std_errors, fit.freedom = errors, rows - features - objective.intercept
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


def _solve_tall(ops: Backend, problem: Problem, objective: Objective, style: str) -> Solved:
    table = measure(ops, problem, objective.intercept, gram_pass(ops, style))
    equations = factor_equations(ops, table, objective)
    assert equations
    factor, solutions = equations.factor, equations.solutions()
    techniques = ["cholesky" if factor.is_cholesky else "orthogonalization"]
    if len(factor.target):
        techniques += improve(equations, solutions, style)
    if factor.dependence is not None and len(factor.target):
        units, means = (each[table.columns.features] for each in (table.units, table.columns.means))
        for parameters in solutions:
            coef = factor.dependence.least_norm(parameters[:-1], units)
            parameters[-1] += means @ (parameters[:-1] - coef)
            parameters[:-1] = coef
    errors = _errors_if_defined(equations, solutions, ops.dtype.itemsize)
    return Solved(table, solutions, len(factor.target), techniques, errors)


def _in_mixed_precision(ops: Backend, problem: Problem, objective: Objective) -> Solved | None:
    """None where it would not pay, or turns out not to reach float64's accuracy."""
    rows, features = problem.X.shape
    is_plain = problem.outputs == 1 and problem.weights is None and ops.dtype == "float64"
    if not (is_plain and ops.mixed_from_features <= features <= rows / 8):
        return None
    table = measure(ops, problem, objective.intercept, partial(ops.sum_tiles, RoughSums(ops)))
    least, most = SAFE_MEAN_SQUARES[4]
    mean_squares = table.columns.shifted_squares / rows
    if not least < mean_squares.min() <= mean_squares.max() < most:
        return None
    equations = factor_equations(ops, table, objective, only_cholesky=True)
    solutions = improve_rough(equations) if equations else None
    if equations is None or solutions is None:
        return None
    techniques = ["cholesky", "mixed precision", "correction"]
    return Solved(
        table, solutions, features, techniques, _errors_if_defined(equations, solutions, 4)
    )


def _errors_if_defined(equations: Equations, solutions: Host, sum_size: int) -> Host | None:
    has_spare_rows = equations.columns.rows > solutions.shape[1] - 1 + equations.intercept
    if equations.penalty is None and equations.factor.dependence is None and has_spare_rows:
        return standard_errors(equations, solutions, sum_size)
    return None

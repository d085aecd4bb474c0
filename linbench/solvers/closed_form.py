"""Least squares: one pass and a Cholesky solve, and more only where the error estimate asks."""

from __future__ import annotations

import math

import numpy as np

from linbench.solvers.backend import LONGEST_SUM, Array, Backend, Host
from linbench.solvers.columns import Columns, Table, measure
from linbench.solvers.factor import Factor, cholesky_factor, stable_factor
from linbench.solvers.gram import gram_pass
from linbench.solvers.refine import refine
from linbench.solvers.result import Fit
from linbench.solvers.wide import solve_wide

# Estimated errors, in roundings, above which a solution is refined.
COEFFICIENT_LOSS, INTERCEPT_LOSS = 32, 256
# Up to this many values, refining costs so little that the last digit is worth having.
CHEAP_VALUES = 1 << 16
TERMS_PER_BIASED_ROUNDING = 32
LARGE_OFFSET = 100  # a column's mean, in standard deviations


def solve(ops: Backend, X: Array, y: Array, intercept: bool, style: str) -> Fit:
    rows, features = X.shape
    if features > rows:
        table = measure(ops, X, y, intercept)
        coef, rank = solve_wide(ops, table, intercept, style)
        parameters, techniques = _with_intercept(coef, table.columns), ["qr"]
    else:
        table = measure(ops, X, y, intercept, gram_pass(ops, style))
        parameters, rank, techniques = _solve_tall(ops, table, intercept, style)
    parameters *= table.units[-1]
    coef = (parameters[:-1] / table.units[:-1]).astype(ops.dtype)
    if not (np.isfinite(coef).all() and math.isfinite(parameters[-1])):
        raise ValueError(f"the coefficients are too large for {ops.dtype}; rescale X or y")
    fit = Fit(coef, float(parameters[-1]), rank=rank, techniques=tuple(techniques))
    if rank < features:
        fit.warnings = (
            f"the {features} features have rank {rank}, so many solutions fit equally well; "
            "this is the one of least norm"
            + "; float64 may find a higher rank"
            * (ops.dtype == "float32"),
        )
    return fit


def _solve_tall(
    ops: Backend, table: Table, intercept: bool, style: str
) -> tuple[Host, int, list[str]]:
    columns, techniques = table.columns, ["cholesky"]
    eps = float(np.finfo(ops.dtype).eps)
    with ops.host_factoring(len(table.units)):
        factor = cholesky_factor(columns, eps)
    if factor is None:
        factor = stable_factor(ops, table.X, table.y, columns, intercept)
        techniques = ["orthogonalization"]
    with ops.host_factoring(len(table.units)):
        parameters = _with_intercept(factor.inverse @ factor.target, columns)

    roundings = _roundings_in_a_sum(ops, table, style)
    coef_loss, intercept_loss = _estimate_loss(columns, parameters, factor.growth * roundings)
    polish = columns.rows * len(parameters) <= CHEAP_VALUES and (
        techniques != ["cholesky"] or _last_digit_shows(columns, factor, eps)
    )
    if factor.target.any() and (
        polish or coef_loss > COEFFICIENT_LOSS or intercept_loss > INTERCEPT_LOSS
    ):
        loss = max(coef_loss, intercept_loss)
        parameters = refine(ops, table, factor, parameters, intercept, loss, polish)
        techniques.append("refinement")

    if factor.dependence is not None and len(factor.target):
        coef = factor.dependence.least_norm(parameters[:-1], table.units[:-1])
        parameters = np.append(coef, parameters[-1] + columns.means[:-1] @ (parameters[:-1] - coef))
    return parameters, len(factor.target), techniques


def _with_intercept(coef: Host, columns: Columns) -> Host:
    return np.concatenate([coef, [columns.means[-1] - columns.means[:-1] @ coef]])


def _roundings_in_a_sum(ops: Backend, table: Table, style: str) -> float:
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


def _last_digit_shows(columns: Columns, factor: Factor, eps: float) -> bool:
    """Whether the fit is perfect, so its answer may be a round number, or an offset is large."""
    unexplained = columns.centred_squares[-1] - factor.target @ factor.target
    perfect = unexplained <= 64 * eps * factor.growth * columns.shifted_squares[-1]
    return bool(perfect or (columns.squares > LARGE_OFFSET**2 * columns.centred_squares).any())


def _estimate_loss(columns: Columns, parameters: Host, growth: float) -> tuple[float, float]:
    """The relative errors to expect in the coefficients and in the intercept, in roundings."""
    coef, squares = parameters[:-1], columns.shifted_squares
    size = math.sqrt((coef * coef) @ squares[:-1])
    if size == 0:
        return 0.0, 0.0
    spread = math.sqrt(squares[-1] / columns.rows)
    error = growth * (size + spread)
    # The intercept is the target's mean less the features' share of it, which may cancel.
    offsets = (columns.means[:-1] ** 2 / (squares[:-1] + (squares[:-1] == 0)))[coef != 0]
    intercept_error = error * math.sqrt(offsets.sum() / len(offsets)) + abs(columns.means[-1])
    return error / size, intercept_error / max(abs(parameters[-1]), 1e-3 * spread)

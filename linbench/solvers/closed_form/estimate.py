"""How far a solution of the normal equations may be off, in roundings of the working precision.

The constants are fitted to real tables resampled to a million rows, whose repeated values are
the worst case; tests/solvers/test_large_accuracy.py holds them to it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import LONGEST_SUM, Backend
from linbench.solvers.closed_form.factor import Factor
from linbench.solvers.closed_form.roots import nonzero
from linbench.solvers.columns import SAMPLE_ROWS, Columns, MeasuredData

TERMS_PER_BIASED_ROUNDING = 10
ROUNDINGS_OF_MANY_TILES = 2
# What is left of a correction's rounding once it has averaged out: at least this share, and this
# over the root of the row count. Where neighbouring rows have like residuals, little averages out.
LEAST_SHARE, SHARE_OF_ONE_ROW, SHARE_IF_SORTED = 0.02, 64, 100
NEIGHBOURS, LIKENESS_IF_SORTED = 256, 0.25


@dataclass(frozen=True)
class Sensitivity:
    """What the errors of the pass's sums do, on columns scaled to unit length."""

    coefficients: float
    intercept: float


@dataclass(frozen=True)
class Estimate:
    """Relative errors."""

    coefficients: float = 0.0
    intercept: float = 0.0
    cancelling: float = 0.0  # the intercept's share that no accuracy in the sums would remove
    sums: float = 0.0  # the size of the sums that round

    @property
    def worst(self) -> float:
        return max(self.coefficients, self.intercept)


def roundings_in_a_sum(ops: Backend, table: MeasuredData, style: str, is_large: bool) -> Host:
    """For each column. Terms added one after another err by the root of their count.

    Only float32 feels that. But equal terms all round the same way, so their error grows with
    the count itself.
    """
    terms, repetition, roundings = table.columns.rows, np.sqrt(table.repetition()), 1.0
    if style == "tuned":
        longest = ops.longest_sum if is_large else ops.tile_rows
        terms = min(terms, longest(table.X.shape[1]))
    if is_large:  # which may well have repeats that the sample is too small to show
        repetition, roundings = np.maximum(repetition, 1 / SAMPLE_ROWS), ROUNDINGS_OF_MANY_TILES
    if style == "loop" or ops.dtype == "float32" and terms > LONGEST_SUM:
        roundings += math.sqrt(terms) / 4
    return np.asarray(roundings + terms / TERMS_PER_BIASED_ROUNDING * repetition)


def rough_sensitivity(columns: Columns, factor: Factor, roundings: Host) -> Sensitivity:
    """For a small table, where an unneeded refinement costs less than a close estimate."""
    means, squares = columns.means[columns.features], columns.shifted_squares[columns.features]
    offset = math.sqrt((means * means) @ ((squares > 0) / nonzero(squares)) / len(means))
    worst = factor.growth * float(roundings.max())
    return Sensitivity(worst, worst * offset)


class Magnification:
    """Each sum errs in proportion to its size, and every weak direction magnifies those errors."""

    def __init__(self, columns: Columns, factor: Factor) -> None:
        squares, inverse = columns.shifted_squares[columns.features], factor.inverse
        weights, products = 1 / nonzero(squares), columns.products
        mean_square = (
            np.einsum("ij,ij,j->i", products, products, weights) @ weights / len(weights) ** 2
        )
        self.growth, self.typical_sum = factor.growth, math.sqrt(mean_square)
        self.inflation = np.einsum("ij,ij->i", inverse, inverse) * squares
        self.on_intercept = inverse @ (columns.means[columns.features] @ inverse) * np.sqrt(squares)

    def of(self, roundings: Host) -> Sensitivity:
        errors = roundings[: len(self.inflation)]
        from_all = self.typical_sum * math.sqrt(self.growth * (self.inflation @ errors**2))
        from_one = max((self.inflation * errors).max(), roundings.max())
        intercept = self.typical_sum * math.sqrt(self.on_intercept**2 @ errors**2)
        return Sensitivity(max(from_all, from_one), intercept)


def estimate_error(
    columns: Columns, parameters: Host, sensitivity: Sensitivity, least_intercept: float
) -> Estimate:
    """For one target. The intercept counts as at least this share of the target's spread."""
    coef, squares = parameters[:-1], columns.shifted_squares
    size, spread = math.sqrt((coef * coef) @ squares[:-1]), math.sqrt(squares[-1] / columns.mass)
    if size == 0:
        return Estimate()
    # A target that was not shifted to its mean makes large sums, however little is explained.
    sums = math.hypot(size, spread, columns.drift[-1] * math.sqrt(columns.mass) / 2)
    # The intercept is the target's mean less the features' share of it, which may cancel.
    shares = coef * columns.means[:-1]
    scale = max(abs(parameters[-1]), least_intercept * spread) or math.inf
    cancelling = (math.sqrt(shares @ shares) + abs(columns.means[-1])) / scale
    intercept = sums * sensitivity.intercept / scale + cancelling
    return Estimate(sums * sensitivity.coefficients / size, intercept, cancelling, sums)


def error_after_correcting(
    columns: Columns, projection: Host, factor: Factor, once: Estimate, is_sorted: bool
) -> float:
    """Where steps in working precision stop gaining. `once` is for one rounding in each sum."""
    residual = math.sqrt(max(columns.centred_squares[-1] - projection @ projection, 0))
    of_rows = (once.sums + math.sqrt(columns.shifted_squares[-1])) / math.sqrt(factor.growth)
    share = max(LEAST_SHARE, SHARE_OF_ONE_ROW / math.sqrt(columns.rows))
    of_sums = (SHARE_IF_SORTED if is_sorted else share) * residual
    return (of_rows + of_sums) / once.sums * once.worst + once.cancelling


def looks_sorted(ops: Backend, table: MeasuredData, solutions: Host) -> Host:
    """For each target, whether a row's residual tells the next one's: as in time, or in repeats."""
    X, y, next_X, next_y = ops.fetch(ops.compile(neighbours)(table.X, table.y))

    def residuals(rows: Host, targets: Host) -> Host:
        predictions = rows @ solutions[:, :-1].T + solutions[:, -1]
        return np.asarray(targets.reshape(len(rows), -1)[:, : len(solutions)] - predictions)

    own, following = residuals(X, y), residuals(next_X, next_y)
    return np.asarray((own * following).sum(0) >= LIKENESS_IF_SORTED * (own * own).sum(0))


def neighbours(X: Array, y: Array) -> tuple[Array, ...]:
    step = max(1, len(X) // NEIGHBOURS) | 1
    own, following = slice(0, len(X) - 1, step), slice(1, len(X), step)
    return X[own], y[own], X[following], y[following]

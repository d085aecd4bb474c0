"""How far a solution of the normal equations may be off, in roundings of the working precision.

The constants are fitted to real tables resampled to a million rows, whose repeated values are
the worst case; tests/solvers/test_large_accuracy.py holds them to it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from linbench.arrays import Host
from linbench.solvers.backend import LONGEST_SUM, Backend
from linbench.solvers.closed_form.factor import Factor, nonzero
from linbench.solvers.columns import SAMPLE_ROWS, Columns, MeasuredData

TERMS_PER_BIASED_ROUNDING = 20
ROUNDINGS_OF_MANY_TILES = 2
RESIDUAL_SHARE = 0.02  # of the residuals' rounding, what is left after it has averaged out


@dataclass(frozen=True)
class Sensitivity:
    """What an error of one rounding in each sum does, on columns scaled to unit length."""

    coefficients: float
    intercept: float
    growth: float  # the Gram matrix's condition number, roughly


@dataclass(frozen=True)
class Estimate:
    """Relative errors."""

    coefficients: float
    intercept: float
    after_correction: float  # the larger of the two, once steps in working precision gain no more

    @property
    def worst(self) -> float:
        return max(self.coefficients, self.intercept)


def roundings_in_a_sum(ops: Backend, table: MeasuredData, style: str, is_large: bool) -> float:
    """Terms added one after another err by the root of their count, which only float32 feels.

    Equal terms all round the same way, so their error grows with the count itself.
    """
    terms, repetition, roundings = table.columns.rows, math.sqrt(table.repetition()), 1.0
    if style == "tuned":
        terms = min(terms, ops.longest_sum(table.X.shape[1]))
    if is_large:  # which may well have repeats that the sample is too small to show
        repetition, roundings = max(repetition, 1 / SAMPLE_ROWS), ROUNDINGS_OF_MANY_TILES
    roundings += terms * repetition / TERMS_PER_BIASED_ROUNDING
    if style == "loop" or ops.dtype == "float32" and terms > LONGEST_SUM:
        roundings += math.sqrt(terms) / 4
    return roundings


def rough_sensitivity(columns: Columns, factor: Factor) -> Sensitivity:
    """For a small table, where an unneeded refinement costs less than a close estimate."""
    means, squares = columns.means[columns.features], columns.shifted_squares[columns.features]
    offset = math.sqrt((means * means) @ ((squares > 0) / nonzero(squares)) / len(means))
    return Sensitivity(factor.growth, factor.growth * offset, factor.growth)


def close_sensitivity(columns: Columns, factor: Factor) -> Sensitivity:
    """Each sum errs in proportion to its size, and every weak direction magnifies those errors."""
    squares, inverse = columns.shifted_squares[columns.features], factor.inverse
    weights = 1 / nonzero(squares)
    scaled = columns.products * weights
    typical_sum = math.sqrt(np.einsum("ij,ji->", scaled, scaled)) / len(squares)
    weak_directions = math.sqrt(factor.growth * (np.einsum("ij,ij->i", inverse, inverse) @ squares))
    towards_means = inverse @ (columns.means[columns.features] @ inverse)
    intercept = math.sqrt(towards_means**2 @ squares)
    return Sensitivity(typical_sum * weak_directions, typical_sum * intercept, factor.growth)


def estimate_error(
    columns: Columns,
    parameters: Host,
    projection: Host,
    sensitivity: Sensitivity,
    roundings: float,
    least_intercept: float,
) -> Estimate:
    """For one target. The intercept counts as at least this share of the target's spread."""
    coef, squares = parameters[:-1], columns.shifted_squares
    size = math.sqrt((coef * coef) @ squares[:-1])
    if size == 0:
        return Estimate(0.0, 0.0, 0.0)
    length, spread = math.sqrt(squares[-1]), math.sqrt(squares[-1] / columns.mass)
    scale = max(abs(parameters[-1]), least_intercept * spread) or math.inf
    # A target that was not shifted to its mean makes large sums, however little is explained.
    sums = roundings * math.hypot(size, spread, columns.drift[-1] * math.sqrt(columns.mass) / 2)
    # The intercept is the target's mean less the features' share of it, which may cancel.
    shares = coef * columns.means[:-1]
    cancelling = (math.sqrt(shares @ shares) + abs(columns.means[-1])) / scale
    coefficients, intercept = sensitivity.coefficients / size, sensitivity.intercept / scale

    residual = math.sqrt(max(columns.centred_squares[-1] - projection @ projection, 0))
    left = (size + length) / math.sqrt(sensitivity.growth) + RESIDUAL_SHARE * residual
    after = left * max(coefficients, intercept) + cancelling
    return Estimate(sums * coefficients, sums * intercept + cancelling, after)

"""Iterative refinement, with the gradient in as much precision as the problem needs.

Each value is cut into slices that lie on fixed binary grids, coarse enough that products of
slices, and all their sums, are exact in float64. So ordinary matrix products do the work,
and neither the order of summation nor a fused multiply-add can change the result.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend
from linbench.solvers.closed_form.factor import Factor, penalized
from linbench.solvers.columns import MeasuredData, measure
from linbench.solvers.problem import Problem

EPS = 2.0**-52
# A slice of a column has a 2-norm of at most 2**26 grid steps, so a dot product of two stays
# under 2**53. A slice of the weights has a 1-norm of 2**24, leaving room to add four products.
COLUMN_BITS, WEIGHT_BITS, MAX_SLICES = 26, 24, 4
MAX_STEPS = 12


def refine(
    ops: Backend,
    table: MeasuredData,
    factor: Factor,
    penalty: Host | None,
    start: Host,
    intercept: bool,
    loss: float,
    polish: bool,
) -> Host:
    """Improve `start` (coefficients, then intercept), whose error is about `loss` roundings.

    The table has one target. With `polish`, aim at the correctly rounded answer rather than
    one within a few roundings.
    """
    columns, rows, mass = penalized(table.columns, penalty), table.columns.rows, table.columns.mass
    eps = float(np.finfo(ops.dtype).eps)
    means, norms = columns.means[:-1], np.sqrt(np.append(columns.squares[:-1], mass))
    used = np.append(factor.inverse.any(axis=1), columns.centred_squares[-1] > 0)
    offset = math.sqrt((columns.squares[used] / columns.shifted_squares[used]).max())
    bits = min(COLUMN_BITS - (rows.bit_length() + 1) // 2, WEIGHT_BITS - len(means).bit_length())
    squares = table.columns.squares
    if table.weighted:  # the grids must hold every row, however little it counts
        unweighted = measure(ops, Problem(table.X, table.y[:, 0]), intercept=False)
        squares = unweighted.columns.squares * unweighted.units**2
    slack = math.sqrt(max(1, (squares[used] / columns.squares[used]).max()))
    # The gradient's rounding errors are magnified as the solution's were, but average out.
    tolerance = eps / 1024 if polish else eps
    noise = max(loss, 1) * offset * slack / math.sqrt(rows) * EPS / tolerance
    slices = 0 if noise < 4 else min(MAX_SLICES, math.ceil((math.log2(noise) + 8) / bits))
    contraction = 4 * (factor.error + EPS * offset * math.sqrt(factor.growth))

    high, low, last_size = start, np.zeros(len(start)), math.inf
    for _ in range(MAX_STEPS):
        gradient = _gradient(ops, table, squares, high, low, slices, bits)
        if penalty is not None:
            gradient[:-1] -= penalty * high[:-1] + penalty * low[:-1]
        total = gradient[-1] if intercept else 0.0
        projected = (gradient[:-1] - means * total) @ factor.inverse
        size = math.hypot(np.linalg.norm(projected), total / math.sqrt(mass))
        if not size < last_size:
            break
        step = factor.inverse @ projected
        high, low = two_sum(high, low + np.append(step, total / mass - means @ step))
        scaled = np.abs(high * norms)[np.append(used[:-1], intercept)]
        # Each parameter should be right, down to those a millionth of the largest.
        wanted = tolerance * max(scaled.min(), 1e-6 * scaled.max())
        if contraction * size * math.sqrt(factor.growth) * offset <= wanted or 2 * size > last_size:
            break
        last_size = size
    return high


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum and its exact error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def times(high: Array, low: Array, weights: Array, rounders: Array) -> tuple[Array, Array]:
    """(high + low) * weights as a new pair. Their leading 26 bits multiply exactly."""
    top = (high + rounders[0]) - rounders[0]
    heavy = (weights + rounders[1]) - rounders[1]
    rest = heavy * (high - top) + (weights - heavy) * high + weights * low
    return two_sum(heavy * top, rest)


def cut(values: Array, rounders: Array, count: int) -> list[Array]:
    """`count` slices on the rounders' grids, then the rest. They add up to the values exactly."""
    parts = []
    for index in range(count):
        part = values + rounders[index]
        part -= rounders[index]
        values = values - part
        parts.append(part)
    return [*parts, values]


def sliced_gradient(
    X: Array,
    y: Array,
    weights: Array,
    intercept: Array,
    rounders: Array,
    y_rounders: Array,
    product_rounders: Array,
    unit_columns: Array,
) -> Any:
    """Pieces that add up to X'r and to the sum of r, for r = y - Xw - b times any row weights."""
    count = len(weights) - 1
    parts = cut(X, rounders, count)
    levels = weights[0] @ parts[0].T
    for index in range(1, count + 1):
        levels += weights[index] @ parts[index].T
    high, low = two_sum(y if len(y.shape) == 1 else y[:, 0], intercept[0])
    low += intercept[1]
    for index in range(count + 1):
        high, error = two_sum(high, levels[index])
        low += error
    high, low = two_sum(high, low)
    if len(y.shape) == 2:
        high, low = times(high, low, y[:, 1], product_rounders)

    residuals = unit_columns[count] * low
    for index, piece in enumerate(cut(high, y_rounders, count)):
        residuals += unit_columns[index] * piece
    return [residuals @ part for part in parts] + [residuals.sum(1).reshape(-1, 1)]


def _gradient(
    ops: Backend, table: MeasuredData, squares: Host, high: Host, low: Host, slices: int, bits: int
) -> Host:
    # The residual of any sensible fit is shorter than twice the target.
    bounds = _power_of_two_above(1.01 * np.sqrt(squares))
    bounds[-1] *= 2
    finer = 2.0 ** (-bits * np.arange(slices + 1))[:, None]
    rounders = _rounder(bounds * 2.0**-COLUMN_BITS * finer)
    top = _power_of_two_above(np.abs(high[:-1]) @ bounds[:-1])
    weight_rounders = _rounder(top * 2.0**-WEIGHT_BITS * finer / bounds[:-1])

    # weights[i, level] multiplies slice i of X. Products of one level share a grid and add
    # exactly; the last level collects all that is too small for its rounding to matter.
    weights = np.zeros((slices + 1, slices + 1, len(high) - 1))
    rest = high[:-1]
    for index in range(slices + 1):
        weights[slices - index, slices] = rest + low[:-1]
        piece = (rest + weight_rounders[index]) - weight_rounders[index]
        rest = rest - piece
        for level in range(index, slices):
            weights[level - index, level] = piece

    constants = (
        -weights,
        -np.array([high[-1], low[-1]]),
        rounders[:, :-1].copy(),
        rounders[:, -1].copy(),
        _rounder(2.0**-COLUMN_BITS * np.array([2 * max(top, bounds[-1]), 1])),
        np.eye(slices + 1)[:, :, None].copy(),
    )
    *products, totals = ops.sum_tiles(
        sliced_gradient, table.X, table.y, *map(ops.array, constants), widen=True
    )
    return np.array([math.fsum(terms) for terms in (*np.vstack(products).T, totals.ravel())])


def _rounder(grid: Host) -> Host:
    """Adding this and taking it off again rounds a value to a multiple of `grid`."""
    return 1.5 * 2.0**52 * grid


def _power_of_two_above(values: Host) -> Host:
    powers: Host = np.ldexp(1.0, np.frexp(values)[1])
    return powers

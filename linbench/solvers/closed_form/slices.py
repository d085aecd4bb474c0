"""The gradient of least squares, in as much precision as is asked for.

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
from linbench.solvers.columns import MeasuredData

# A slice of a column has a 2-norm of at most 2**26 grid steps, so a dot product of two stays
# under 2**53. A slice of the weights has a 1-norm of 2**24, leaving room to add four products.
COLUMN_BITS, WEIGHT_BITS, MAX_SLICES = 26, 24, 4


def bits_a_slice(rows: int, features: int) -> int:
    return min(COLUMN_BITS - (rows.bit_length() + 1) // 2, WEIGHT_BITS - features.bit_length())


def precise_gradients(
    ops: Backend,
    table: MeasuredData,
    squares: Host,
    targets: list[int],
    high: Host,
    low: Host,
    slices: int,
) -> Host:
    """In one pass, X'r and the sum of r for each of these targets, at the parameters high + low.

    Those have a row for each target. `squares` are the columns' sums of squares, unweighted.
    """
    rows, features = table.X.shape
    norms = _power_of_two_above(1.01 * np.sqrt(squares))
    # The residual of any sensible fit is shorter than twice the target.
    bounds, y_bounds = norms[:features], 2 * norms[features:][targets, None]
    finer = 2.0 ** (-bits_a_slice(rows, features) * np.arange(slices + 1))[:, None, None]
    top = _power_of_two_above(np.abs(high[:, :-1]) @ bounds)[:, None]
    weight_rounders = _rounder(top * 2.0**-WEIGHT_BITS * finer / bounds)

    # weights[i, level] multiplies slice i of X. Products of one level share a grid and add
    # exactly; the last level collects all that is too small for its rounding to matter.
    weights = np.zeros((slices + 1, slices + 1, len(targets), features))
    rest = high[:, :-1]
    for index in range(slices + 1):
        weights[slices - index, slices] = rest + low[:, :-1]
        piece = (rest + weight_rounders[index]) - weight_rounders[index]
        rest = rest - piece
        for level in range(index, slices):
            weights[level - index, level] = piece

    constants = [
        np.eye(len(squares) - features + table.weighted)[targets],
        -weights.reshape(slices + 1, -1, features),
        -np.array([high[:, -1:], low[:, -1:]]),
        _rounder(bounds * 2.0**-COLUMN_BITS * finer[:, 0]),
        _rounder(y_bounds * 2.0**-COLUMN_BITS * finer),
        np.eye(slices + 1)[:, :, None, None].copy(),
    ]
    if table.weighted:
        sizes = np.array([2 * np.maximum(top, y_bounds), np.ones(top.shape)])
        constants.append(_rounder(2.0**-COLUMN_BITS * sizes))
    *products, totals = ops.sum_tiles(
        sliced_gradient, table.X, table.y, *map(ops.array, constants), widen=True
    )
    pieces = np.vstack(products).reshape(-1, len(targets), features)
    totals = totals.reshape(-1, len(targets))
    return np.array(
        [list(map(math.fsum, [*pieces[:, k].T, totals[:, k]])) for k in range(len(targets))]
    )


def sliced_gradient(
    X: Array,
    y: Array,
    selector: Array,  # of the targets among y's columns
    weights: Array,
    intercepts: Array,
    rounders: Array,
    y_rounders: Array,
    unit_columns: Array,
    product_rounders: Array | None = None,  # where the rows have weights
) -> Any:
    """Pieces that add up to X'r and to the sum of r, for r = y - Xw - b times any row weights."""
    count = len(weights) - 1
    parts = cut(X, rounders, count)
    levels = weights[0] @ parts[0].T
    for index in range(1, count + 1):
        levels += weights[index] @ parts[index].T
    levels = levels.reshape(count + 1, len(selector), -1)
    high, low = two_sum(y.reshape(1, -1) if len(y.shape) == 1 else selector @ y.T, intercepts[0])
    low += intercepts[1]
    for index in range(count + 1):
        high, error = two_sum(high, levels[index])
        low += error
    high, low = two_sum(high, low)
    if product_rounders is not None:
        high, low = times(high, low, y[:, y.shape[1] - 1].reshape(1, -1), product_rounders)

    residuals = unit_columns[count] * low
    for index, piece in enumerate(cut(high, y_rounders, count)):
        residuals += unit_columns[index] * piece
    residuals = residuals.reshape(-1, len(X))
    return [residuals @ part for part in parts] + [residuals.sum(1).reshape(-1, 1)]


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


def _rounder(grid: Host) -> Host:
    """Adding this and taking it off again rounds a value to a multiple of `grid`."""
    return 1.5 * 2.0**52 * grid


def _power_of_two_above(values: Host) -> Host:
    powers: Host = np.ldexp(1.0, np.frexp(values)[1])
    return powers

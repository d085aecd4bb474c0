"""Plain least squares on a small table as one compiled call.

There the general solver's hundred or so calls to NumPy take ten times as long as the arithmetic.
This takes only safely conditioned data, always refines, and leaves all else to that solver.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import intrinsic

from linbench.arrays import Host
from linbench.solvers.closed_form.slices import two_sum
from linbench.solvers.columns import SAFE_MEAN_SQUARES

from .compiling import exact, vectorizing

MOST_FEATURES, MOST_VALUES = 32, 1 << 17
LEAST_SQUARE, MOST_SQUARE = SAFE_MEAN_SQUARES[8]
# Within these, one step of refinement leaves less than a rounding.
MOST_GROWTH, MOST_OFFSET = 1e5, 1e4
LEAST_UNEXPLAINED = 1e-8  # a perfect fit is polished further, as its answer may be a round number


@exact
def solve(X: Host, y: Host, intercept: bool, coef: Host, errors: Host) -> float:
    """Fill in `coef` and the standard errors, and return the intercept, or NaN to decline."""
    rows, features = X.shape
    columns = np.empty((features + 1, rows))
    for j in range(features):
        for i in range(rows):
            columns[j, i] = X[i, j]
    for i in range(rows):
        columns[features, i] = y[i]
    means, gram = _centred_gram(columns, intercept)
    for j in range(features + 1):
        square = gram[j, j] / rows
        if not (LEAST_SQUARE < square < MOST_SQUARE and means[j] ** 2 < MOST_OFFSET**2 * square):
            return np.nan

    # Inverting the features' part leaves the solution in the target's line.
    swept = _sweep(gram, features)
    for j in range(features):
        if not 0 < -swept[j, j] * gram[j, j] < MOST_GROWTH / features:
            return np.nan
    if not swept[features, features] > LEAST_UNEXPLAINED * gram[features, features]:
        return np.nan
    bias = means[features]
    for j in range(features):
        coef[0, j] = swept[features, j]
        bias -= means[j] * coef[0, j]

    gradient, unexplained = _precise_gradient(columns, coef[0], bias)
    total = gradient[features] if intercept else 0.0
    rise, of_intercept = total / rows, 1 / rows if intercept else 0.0
    variance = unexplained / (rows - features - intercept)
    for j in range(features):
        step = 0.0
        errors[0, j] = np.sqrt(-variance * swept[j, j])
        for k in range(features):
            of_intercept -= means[j] * swept[j, k] * means[k]
            step -= swept[j, k] * (gradient[k] - means[k] * total)
        coef[0, j] += step
        rise -= means[j] * step
    errors[0, features] = np.sqrt(variance * of_intercept)
    return float(bias + rise)


@vectorizing
def _centred_gram(columns: Host, intercept: bool) -> tuple[Host, Host]:
    count, rows = columns.shape
    means, gram = np.zeros(count), np.empty((count, count))
    for j in range(count if intercept else 0):
        total = 0.0
        for i in range(rows):
            total += columns[j, i]
        means[j] = total / rows
    centred = _less(columns, means)
    for j in range(count):
        for k in range(j + 1):
            total = 0.0
            for i in range(rows):
                total += centred[j, i] * centred[k, i]
            gram[j, k] = gram[k, j] = total
    return means, gram


@exact
def _less(columns: Host, means: Host) -> Host:
    centred = np.empty_like(columns)
    for j in range(len(columns)):
        mean = means[j]
        for i in range(columns.shape[1]):
            centred[j, i] = columns[j, i] - mean
    return centred


@exact
def _sweep(gram: Host, count: int) -> Host:
    """Gauss-Jordan on the first `count` pivots, which turns their block into minus its inverse."""
    swept, size = gram.copy(), len(gram)
    for pivot in range(count):
        scale = 1 / swept[pivot, pivot]
        for j in range(size):
            for k in range(size):
                if j != pivot and k != pivot:
                    swept[j, k] -= swept[j, pivot] * swept[pivot, k] * scale
        for j in range(size):
            swept[j, pivot] = swept[pivot, j] = swept[j, pivot] * scale
        swept[pivot, pivot] = -scale
    return swept


@exact
def _precise_gradient(columns: Host, coef: Host, bias: float) -> tuple[Host, float]:
    """X'r, then the sum of r, with every value held as a pair of floats, high + low; and r'r."""
    features, rows = len(coef), columns.shape[1]
    high, low = np.empty(rows), np.empty(rows)
    for i in range(rows):
        high[i], low[i] = two_sum(columns[features, i], -bias)
    for j in range(features):
        weight = -coef[j]
        for i in range(rows):
            product = columns[j, i] * weight
            high[i], error = two_sum(high[i], product)
            low[i] += error + _multiply_add(columns[j, i], weight, -product)
    gradient, products, errors = np.empty(features + 1), np.empty(rows), np.empty(rows)
    for j in range(features):
        for i in range(rows):
            value = columns[j, i]
            products[i] = product = value * high[i]
            errors[i] = _multiply_add(value, high[i], -product) + value * low[i]
        gradient[j] = _precise_sum(products, errors)
    squares = _squares(high, low)
    gradient[features] = _precise_sum(high, low)
    return gradient, squares


@vectorizing
def _squares(high: Host, low: Host) -> float:
    total = 0.0
    for i in range(len(high)):
        total += (high[i] + low[i]) ** 2
    return total


@exact
def _precise_sum(high: Host, low: Host) -> float:
    """By folding in half, which vectorizes. It overwrites its arguments."""
    count = len(high)
    while count > 1:
        half = (count + 1) // 2
        upper_high, upper_low = high[half:count], low[half:count]
        for i in range(len(upper_high)):
            high[i], error = two_sum(high[i], upper_high[i])
            low[i] += upper_low[i] + error
        count = half
    return float(high[0] + low[0])


def _typed_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return a(a, b, c), generate


_multiply_add: Any = intrinsic(_typed_multiply_add)

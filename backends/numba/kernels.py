"""The solvers' passes over the data as plain loops, which Numba compiles quickly and well."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import register_jitable

from linbench.arrays import Host
from linbench.solvers.closed_form.slices import times, two_sum

from .compiling import exact, vectorizing

register_jitable(two_sum)
register_jitable(times)


def uniform(array: Host) -> Host:
    """Contiguous and read-only: each other kind of array would be compiled for again."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def column_sums(X: Host, y: Host, shift: Host | None, y_shift: Host) -> Any:
    if y.ndim == 2:
        Z, *rest = _weighted_sums(X, y, shift, y_shift)
        return _sums(uniform(Z), uniform(Z[:, 0]), None, y_shift * 0, Z[:1].copy())[0], *rest
    return _sums(X, y, shift, y_shift, np.empty((1, X.shape[1]), X.dtype))


def gram_sums(X: Host, y: Host, shift: Host | None, y_shift: Host) -> Any:
    if y.ndim == 2:
        Z, *rest = _weighted_sums(X, y, shift, y_shift)
    else:
        Z = np.empty(X.shape, X.dtype)
        _, *rest = _sums(X, y, shift, y_shift, Z)
    return Z.T.dot(Z), *rest  # compiled or not, a matrix product is the same call to BLAS


def rotated_sums(X: Host, y: Host, shift: Host | None, y_shift: Host, rotation: Host) -> Any:
    Z = np.empty(X.shape, X.dtype)
    _sums(X, uniform(X[:, 0]), shift, y_shift, Z)
    return gram_sums(uniform(Z @ rotation), y, None, y_shift)


def _sums(X: Host, y: Host, shift: Host | None, y_shift: Host, Z: Host) -> Any:
    """The sums of the shifted rows, which are left in Z if it has room."""
    shift = np.zeros(X.shape[1], X.dtype) if shift is None else shift
    sums = np.zeros((3, X.shape[1]), X.dtype)
    target_sums = _shifted_sums(X, y, shift, y_shift[0], Z, sums, np.zeros_like(sums))
    return *sums, *target_sums


def _weighted_sums(X: Host, y: Host, shift: Host | None, y_shift: Host) -> Any:
    """The shifted rows times the roots of their weights, then their sums."""
    shift = np.zeros(X.shape[1], X.dtype) if shift is None else shift
    Z, sides = np.empty(X.shape, X.dtype), np.empty((len(y), len(y_shift) + 1), X.dtype)
    _weigh(X, y, shift, y_shift, Z, sides)
    with_features, with_sides = sides.T @ Z, sides.T @ sides
    return Z, with_features[:-1], with_features[-1], with_sides.diagonal()[:-1], with_sides[-1, :-1]


@exact
def _weigh(X: Host, y: Host, shift: Host, y_shift: Host, Z: Host, sides: Host) -> None:
    for i in range(len(X)):
        sides[i, -1] = np.sqrt(y[i, -1]) if y.shape[1] > len(y_shift) else 1
        root = sides[i, -1]
        for j in range(X.shape[1]):
            Z[i, j] = (X[i, j] - shift[j]) * root
        for k in range(len(y_shift)):
            sides[i, k] = (y[i, k] - y_shift[k]) * root


@exact
def _shifted_sums(
    X: Host, y: Host, shift: Host, y_shift: Any, Z: Host, sums: Host, block: Host
) -> Any:
    target_square = target_total = 0.0
    for i in range(len(X)):
        row, shifted, target = X[i], Z[min(i, len(Z) - 1)], y[i] - y_shift
        for j in range(len(row)):
            shifted[j] = value = row[j] - shift[j]
            block[0, j] += value * value
            block[1, j] += value * target
            block[2, j] += value
        target_square += target * target
        target_total += target
        if i % 128 == 127 or i == len(X) - 1:  # one long running sum would drift
            for k in range(3):
                for j in range(len(row)):
                    sums[k, j] += block[k, j]
                    block[k, j] = 0
    return target_square, target_total


@exact
def shift_and_scale(X: Host, leading: Host, remainder: Host, factors: Host) -> Host:
    Z = np.empty(X.shape, X.dtype)
    for i in range(len(X)):
        for j in range(X.shape[1]):
            Z[i, j] = (X[i, j] - leading[j] - remainder[j]) * factors[j]
    return Z


@vectorizing
def squared_errors(X: Host, y: Host, coefs: Host, intercepts: Host) -> Any:
    totals = np.zeros(len(coefs))
    for start in range(0, len(X), 16):  # a few rows stay in cache for all the parameter vectors
        for k in range(len(coefs)):
            total = 0.0
            for i in range(np.uintp(start), np.uintp(min(start + 16, len(X)))):
                residual = intercepts[k, 0] - y[i]
                for j in range(X.shape[1]):
                    residual += X[i, j] * coefs[k, j]
                total += residual * residual
            totals[k] += total
    return (totals,)


@vectorizing
def length_powers(X: Host, row_weights: Host, weights: Host) -> Any:
    total = 0.0
    for i in range(len(X)):
        length = 0.0
        for j in range(len(weights)):
            length += X[i, j] * X[i, j] * weights[j]
        total += (length * row_weights[i]) ** 4
    return (total,)


def sliced_gradient(
    X: Host,
    y: Host,
    selector: Host,
    weights: Host,
    intercepts: Host,
    rounders: Host,
    y_rounders: Host,
    _: Host,
    product_rounders: Host | None = None,
) -> Any:
    parts = np.empty((len(weights), *X.shape))
    _cut(X, rounders, parts)
    levels = (weights @ parts.swapaxes(1, 2)).sum(0).reshape(len(weights), len(selector), -1)
    high, low = np.empty((len(y), 1)), np.empty(len(y))
    pieces, residuals = np.empty((len(weights), len(y), 1)), np.empty(levels.shape)
    for k, target in enumerate([y] if y.ndim == 1 else selector @ y.T):
        _add_levels(uniform(target), uniform(intercepts[:, k, 0]), uniform(levels[:, k]), high, low)
        if product_rounders is not None:
            _apply_weights(y, uniform(product_rounders[:, k, 0]), high, low)
        _cut(uniform(high), uniform(y_rounders[:, k]), pieces)
        residuals[:, k] = pieces[:, :, 0]
        residuals[-1, k] += low
    residuals = residuals.reshape(-1, len(y))
    return *(residuals @ parts), residuals.sum(1).reshape(-1, 1)


@exact
def _cut(values: Host, rounders: Host, parts: Host) -> None:
    last = len(parts) - 1
    for i in range(len(values)):
        for j in range(values.shape[1]):
            parts[last, i, j] = values[i, j]
        for k in range(last):
            for j in range(values.shape[1]):
                parts[k, i, j] = part = (parts[last, i, j] + rounders[k, j]) - rounders[k, j]
                parts[last, i, j] -= part


@exact
def _add_levels(y: Host, intercept: Host, levels: Host, high: Host, low: Host) -> None:
    for i in range(len(y)):
        total, errors = two_sum(y[i], intercept[0])
        errors += intercept[1]
        for k in range(len(levels)):
            total, error = two_sum(total, levels[k, i])
            errors += error
        high[i, 0], low[i] = two_sum(total, errors)


@exact
def _apply_weights(y: Host, rounders: Host, high: Host, low: Host) -> None:
    for i in range(len(y)):
        high[i, 0], low[i] = times(high[i, 0], low[i], y[i, -1], rounders)


@vectorizing
def gradient_sums(X: Host, y: Host, coef: Host, intercept: Host) -> Any:
    sums, total = np.zeros(len(coef)), 0.0
    for i in range(len(X)):
        residual = intercept[0] - y[i]
        for j in range(len(coef)):
            residual += X[i, j] * coef[j]
        for j in range(len(coef)):
            sums[j] += residual * X[i, j]
        total += residual
    return sums, total

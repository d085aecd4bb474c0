"""Shortcuts for one output and unweighted rows. `weights` is the coefficients and intercept."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from linbench.arrays import Host

from .compiling import vectorizing
from .prefetch import next_row


@njit(inline="always")
def _slope(output: Any, target: Any, logistic: bool) -> Any:
    if logistic:  # an infinite exponential still gives the right zero
        one = type(output)(1)
        output = one / (one + np.exp(-output))
    return output - target


@njit(inline="always")
def sum_gradient(
    X: Host, y: Host, order: Host, start: int, size: int, logistic: bool, weights: Host, sums: Host
) -> None:
    features = X.shape[1]
    for j in range(features):
        sums[j] = 0
    bias, total, fours = weights[features], X.dtype.type(0), start + size - size % 4
    for at in range(start, fours, 4):  # four streams draw more from memory than one does
        a, b = next_row(X, y, order, at), next_row(X, y, order, at + 1)
        c, d = next_row(X, y, order, at + 2), next_row(X, y, order, at + 3)
        ra, rb, rc, rd = bias, bias, bias, bias
        for j in range(features):
            ra += X[a, j] * weights[j]
            rb += X[b, j] * weights[j]
            rc += X[c, j] * weights[j]
            rd += X[d, j] * weights[j]
        ra, rb = _slope(ra, y[a], logistic), _slope(rb, y[b], logistic)
        rc, rd = _slope(rc, y[c], logistic), _slope(rd, y[d], logistic)
        for j in range(features):
            sums[j] += ra * X[a, j] + rb * X[b, j] + rc * X[c, j] + rd * X[d, j]
        total += ra + rb + rc + rd
    for at in range(fours, start + size):
        i = next_row(X, y, order, at)
        output = bias
        for j in range(features):
            output += X[i, j] * weights[j]
        residual = _slope(output, y[i], logistic)
        for j in range(features):
            sums[j] += residual * X[i, j]
        total += residual
    sums[features] = total


@vectorizing
def row_steps(
    X: Host, y: Host, order: Host, logistic: bool, intercept: bool, weights: Host, rate: Any
) -> None:
    """Each step waits for the last, so a batch of one row skips the sums in between."""
    features, bias = X.shape[1], weights[-1]
    for at in range(len(order)):
        i = next_row(X, y, order, at)
        output = bias
        for j in range(features):
            output += X[i, j] * weights[j]
        residual = _slope(output, y[i], logistic)
        step = rate * residual
        for j in range(features):
            weights[j] -= step * X[i, j]
        if intercept:
            bias -= step
    weights[-1] = bias


@vectorizing
def plain_steps(
    X: Host,
    y: Host,
    order: Host,
    size: int,
    logistic: bool,
    intercept: bool,
    weights: Host,
    scale: Any,
) -> None:
    sums = np.empty_like(weights)
    for start in range(0, len(order), size):
        sum_gradient(X, y, order, start, size, logistic, weights, sums)
        for j in range(X.shape[1] + intercept):
            weights[j] -= scale * sums[j]

"""Shortcuts for plain linear regression. `weights` is the coefficients, then the intercept."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from linbench.arrays import Host

from .compiling import vectorizing
from .prefetch import next_row


@njit(inline="always")
def sum_gradient(
    X: Host, y: Host, order: Host, start: int, size: int, weights: Host, sums: Host
) -> None:
    features = X.shape[1]
    for j in range(features):
        sums[j] = 0
    bias, total, fours = weights[features], X.dtype.type(0), start + size - size % 4
    for at in range(start, fours, 4):  # four streams draw more from memory than one does
        a, b = next_row(X, y, order, at), next_row(X, y, order, at + 1)
        c, d = next_row(X, y, order, at + 2), next_row(X, y, order, at + 3)
        ra, rb, rc, rd = bias - y[a], bias - y[b], bias - y[c], bias - y[d]
        for j in range(features):
            ra += X[a, j] * weights[j]
            rb += X[b, j] * weights[j]
            rc += X[c, j] * weights[j]
            rd += X[d, j] * weights[j]
        for j in range(features):
            sums[j] += ra * X[a, j] + rb * X[b, j] + rc * X[c, j] + rd * X[d, j]
        total += ra + rb + rc + rd
    for at in range(fours, start + size):
        i = next_row(X, y, order, at)
        residual = bias - y[i]
        for j in range(features):
            residual += X[i, j] * weights[j]
        for j in range(features):
            sums[j] += residual * X[i, j]
        total += residual
    sums[features] = total


@vectorizing
def row_steps(X: Host, y: Host, order: Host, intercept: bool, weights: Host, rate: Any) -> None:
    """Each step waits for the last, so a batch of one row skips the sums in between."""
    features, bias = X.shape[1], weights[-1]
    for at in range(len(order)):
        i = next_row(X, y, order, at)
        residual = bias - y[i]
        for j in range(features):
            residual += X[i, j] * weights[j]
        step = rate * residual
        for j in range(features):
            weights[j] -= step * X[i, j]
        if intercept:
            bias -= step
    weights[-1] = bias


@vectorizing
def plain_steps(
    X: Host, y: Host, order: Host, size: int, intercept: bool, weights: Host, scale: Any
) -> None:
    sums = np.empty_like(weights)
    for start in range(0, len(order), size):
        sum_gradient(X, y, order, start, size, weights, sums)
        for j in range(X.shape[1] + intercept):
            weights[j] -= scale * sums[j]

"""The closed form's pass over the data, in each style."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from linbench.solvers.backend import Array, Backend, Host, add_up
from linbench.solvers.columns import Pass


def gram_pass(ops: Backend, style: str) -> Pass:
    if style == "loop":
        return _loop_pass
    if style == "vectorized":
        return lambda *data: add_up([[ops.numpy(part) for part in gram_sums(*data)]])
    return partial(ops.sum_tiles, gram_sums)


def gram_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    Z = X if shift is None else X - shift
    target = y - y_shift
    ones = target * 0 + 1  # a product sums columns faster than .sum(0) does
    return Z.T @ Z, target @ Z, ones @ Z, target @ target, target.sum()


def _loop_pass(X: Array, y: Array, shift: Array | None, y_shift: Array) -> list[Host]:
    rows, features = X.shape
    width = features + 1
    shifts = [0.0 if shift is None else shift[j] for j in range(features)] + [y_shift[0]]
    products: list[list[Any]] = [[0.0] * width for _ in range(width)]
    sums: list[Any] = [0.0] * width
    for i in range(rows):
        row = X[i]
        values = [(row[j] if j < features else y[i]) - shifts[j] for j in range(width)]
        for j in range(width):
            sums[j] = sums[j] + values[j]
            for k in range(j + 1):
                products[j][k] = products[j][k] + values[j] * values[k]
    lower = np.array([[float(value) for value in line] for line in products])
    full = lower + np.tril(lower, -1).T
    totals = np.array([float(value) for value in sums])
    return [full[:-1, :-1], full[-1, :-1], totals[:-1], full[-1, -1], totals[-1]]


def blocked_gram(Z: Array, block: int) -> list[Array]:
    """The upper triangle of Z'Z as strips, for frameworks with no symmetric product."""
    return [Z[:, start : start + block].T @ Z[:, start:] for start in range(0, Z.shape[1], block)]


def from_strips(strips: list[Host]) -> Host:
    """The symmetric matrix that `blocked_gram` gave the strips of."""
    size = strips[0].shape[1]
    matrix = np.empty((size, size))
    for strip in strips:
        start = size - strip.shape[1]
        matrix[start:, start : start + len(strip)] = strip.T
        matrix[start : start + len(strip), start:] = strip
    return matrix

"""The closed form's pass over the data, in each style."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from linbench.solvers.backend import Array, Backend, Host, add_up
from linbench.solvers.columns import Pass, linear_sums, shifted


def gram_pass(ops: Backend, style: str) -> Pass:
    if style == "loop":
        return _loop_pass
    if style == "vectorized":
        return lambda *data: add_up([[ops.numpy(part) for part in gram_sums(*data)]])
    return partial(ops.sum_tiles, gram_sums)


def gram_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    Z = shifted(X, shift)
    return Z.T @ Z, *linear_sums(Z, y - y_shift)


def rotated_sums(X: Array, y: Array, shift: Array | None, y_shift: Array, rotation: Array) -> Any:
    return gram_sums(shifted(X, shift) @ rotation, y, None, y_shift)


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

"""The closed form's pass over the data, in each style."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend, add_up
from linbench.solvers.columns import Pass, linear_sums, shifted, weighted_rows


def gram_pass(ops: Backend, style: str) -> Pass:
    if style == "loop":
        return _loop_pass
    if style == "vectorized":
        return lambda *data: add_up([ops.fetch(gram_sums(*data))])
    return partial(ops.sum_tiles, gram_sums)


def gram_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    Z, targets, roots = weighted_rows(shifted(X, shift), y, y_shift)
    return Z.T @ Z, *linear_sums(Z, targets, roots)


@dataclass(frozen=True)
class RoughSums:
    """`gram_sums` for one target in float32, which takes half the time where products dominate."""

    ops: Backend

    def __call__(self, X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
        narrowed = shifted(X, shift), y - y_shift, y_shift * 0
        Z, target, zero = (self.ops.cast(each, "float32") for each in narrowed)
        return self.ops.compile(gram_sums)(Z, target, None, zero)


def rotated_sums(X: Array, y: Array, shift: Array | None, y_shift: Array, rotation: Array) -> Any:
    return gram_sums(shifted(X, shift) @ rotation, y, None, y_shift)


def _loop_pass(X: Array, y: Array, shift: Array | None, y_shift: Array) -> list[Host]:
    (rows, features), targets = X.shape, len(y_shift)
    width, is_matrix = features + targets, len(y.shape) == 2
    has_weights = is_matrix and y.shape[1] > targets
    shifts = [0.0 if shift is None else shift[j] for j in range(features)]
    shifts += [y_shift[k] for k in range(targets)]
    products: list[list[Any]] = [[0.0] * width for _ in range(width)]
    sums: list[Any] = [0.0] * width
    for i in range(rows):
        row, target = X[i], y[i]
        cells = [row[j] for j in range(features)]
        cells += [target[k] for k in range(targets)] if is_matrix else [target]
        values = [cell - offset for cell, offset in zip(cells, shifts, strict=True)]
        for j in range(width):
            weighted = values[j] * target[targets] if has_weights else values[j]
            sums[j] = sums[j] + weighted
            for k in range(j + 1):
                products[j][k] = products[j][k] + weighted * values[k]
    lower = np.array([[float(value) for value in line] for line in products])
    full = lower + np.tril(lower, -1).T
    totals, x, t = np.array(list(map(float, sums))), slice(features), slice(features, None)
    return [full[x, x], full[t, x], totals[x], full.diagonal()[t], totals[t]]

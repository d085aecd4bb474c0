"""PyTorch's own versions of the passes over the data, on the CPU."""

from __future__ import annotations

from typing import Any

import torch

from linbench.arrays import Array
from linbench.solvers.columns import linear_sums, shifted, summed_product, weighted_rows

from ..blocks import BLOCK_ROWS, LEAST_ROWS, MOST_FEATURES

STRIPS_FROM, STRIP_COLUMNS = 256, 192


def column_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    """`sum` adds in a cascade; a matrix-vector product would drift on repeated values."""
    if y.ndim == 2:
        Z, targets, roots = weighted_rows(shifted(X, shift), y, y_shift)
        cross, _, *rest = linear_sums(Z, targets, roots)
        return (Z * Z).sum(0), cross, (Z * roots[:, None]).sum(0), *rest
    Z, target = shifted(X, shift), y - y_shift
    return (Z * Z).sum(0), target @ Z, Z.sum(0), target @ target, target.sum()


def gram_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    Z = shifted(X, shift)
    if y.ndim == 2:
        Z, targets, roots = weighted_rows(Z, y, y_shift)
    else:
        targets, roots = (y - y_shift)[:, None], torch.ones_like(y)
    sides = torch.cat([targets.T, roots[None]])
    with_features = summed_product(sides.T, Z, BLOCK_ROWS) if len(Z) >= LEAST_ROWS else sides @ Z
    squares, totals = (sides[:-1] * sides[:-1]).sum(1), (sides[:-1] * roots).sum(1)
    return _gram(Z), with_features[:-1], with_features[-1], squares, totals


def _gram(Z: Array) -> Array:
    rows, features = Z.shape
    if features < STRIPS_FROM:
        # A product with a small result keeps one core busy; a batch of them keeps all busy.
        return summed_product(Z, Z, block_rows(features)) if rows >= LEAST_ROWS else Z.T @ Z
    gram = Z.new_empty(features, features)  # torch has no symmetric product, so skip half by hand
    for start in range(0, features, STRIP_COLUMNS):
        strip = Z[:, start:].T @ Z[:, start : start + STRIP_COLUMNS]
        gram[start : start + STRIP_COLUMNS, start:] = strip.T
        gram[start:, start : start + STRIP_COLUMNS] = strip
    return gram


def block_rows(features: int) -> int:
    return BLOCK_ROWS if features <= MOST_FEATURES else 1024

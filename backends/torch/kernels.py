"""PyTorch's own versions of the passes over the data, on the CPU."""

from __future__ import annotations

from typing import Any

import torch

from linbench.arrays import Array
from linbench.solvers.columns import linear_sums, shifted, weighted_rows

STRIP_COLUMNS = 192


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
        return _gram(Z), *linear_sums(Z, targets, roots)
    target = y - y_shift
    sides = torch.stack([target, torch.ones_like(target)]) @ Z
    return _gram(Z), sides[0], sides[1], target @ target, target.sum()


def _gram(Z: Array) -> Array:
    rows, features = Z.shape
    if features >= 256:  # torch has no symmetric product, so skip half by hand
        gram = Z.new_empty(features, features)
        width = STRIP_COLUMNS
        for start in range(0, features, width):
            strip = Z[:, start:].T @ Z[:, start : start + width]
            gram[start : start + width, start:] = strip.T
            gram[start:, start : start + width] = strip
        return gram
    # A product with a small result keeps one core busy; a batch of them keeps all busy.
    count = rows // 1024
    if count < 2:
        return Z.T @ Z
    whole = rows - rows % count
    blocks, rest = Z[:whole].unflatten(0, (count, -1)), Z[whole:]
    return (blocks.mT @ blocks).sum(0) + rest.T @ rest

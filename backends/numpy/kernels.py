"""NumPy's own versions of the closed form's passes."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.solvers.closed_form import correct, dependence
from linbench.solvers.columns import linear_sums, shifted, summed_product, weighted_rows

from .. import blocks

FOLD = 16  # rows that are laid end to end


def gram_sums(X: Host, y: Host, shift: Host | None, y_shift: Host) -> Any:
    """Uses `.dot`, since `@` keeps the interpreter lock when its result is small."""
    Z, (rows, features) = _shifted(X, shift), X.shape
    if not Z.flags.forc:
        Z = Z.copy("K")  # or else each product would make a copy of its own
    if y.ndim == 2:
        Z, targets, roots = weighted_rows(Z, y, y_shift)
    else:
        targets, roots = y - y_shift, np.ones(rows, X.dtype)
    if features <= blocks.MOST_FEATURES and rows >= blocks.LEAST_ROWS:
        return _in_blocks(Z, np.vstack([targets.T, roots]))
    if y.ndim == 2:
        return Z.T.dot(Z), *linear_sums(Z, targets, roots)
    return Z.T.dot(Z), targets.dot(Z), roots.dot(Z), targets.dot(targets), targets.sum()


def _in_blocks(Z: Host, sides: Host) -> Any:
    """`sides` has a row for each target, then one of the weights' roots."""
    rows, features = Z.shape
    if features < 8 and rows % 4 == 0 and Z.flags.c_contiguous:  # on so few, BLAS is slow
        lines = Z.reshape(-1, 4 * features)
        square = summed_product(lines, lines, blocks.BLOCK_ROWS)
        gram = square.reshape(4, features, 4, features).trace(axis1=0, axis2=2)
    else:
        gram = summed_product(Z, Z, blocks.BLOCK_ROWS)
    with_features, targets = summed_product(sides.T, Z, blocks.BLOCK_ROWS // 2), sides[:-1]
    squares, totals = (targets * targets).sum(1), (targets * sides[-1]).sum(1)
    return gram, with_features[:-1], with_features[-1], squares, totals


def residual_sums(X: Host, y: Host, shift: Host | None, *constants: Any) -> Any:
    return correct.residual_sums(_shifted(X, shift), y, None, *constants)


def combination_sums(X: Host, y: Host, shift: Host | None, *constants: Host) -> Any:
    return dependence.combination_sums(_shifted(X, shift), y, None, *constants)


def _shifted(X: Host, shift: Host | None) -> Host:
    rows, features = X.shape
    if shift is None or not X.flags.c_contiguous or rows % FOLD or rows < 1024:
        return np.asarray(shifted(X, shift))
    # Subtracting along long rows is faster than along short ones.
    lines = X.reshape(-1, FOLD * features) - shift[None].repeat(FOLD, 0).ravel()
    return np.asarray(lines.reshape(X.shape))

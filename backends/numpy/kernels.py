"""NumPy's own version of the closed form's pass."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.solvers.columns import linear_sums, shifted, weighted_rows

from ..blas import symmetric_product

FOLD = 16  # rows that are laid end to end


def gram_sums(X: Host, y: Host, shift: Host | None, y_shift: Host) -> Any:
    """Uses `.dot`, since `@` keeps the interpreter lock when its result is small."""
    rows, features = X.shape
    if shift is not None and X.flags.c_contiguous and rows % FOLD == 0:
        # Subtracting along long rows is faster than along short ones.
        Z = (X.reshape(-1, FOLD * features) - shift[None].repeat(FOLD, 0).ravel()).reshape(X.shape)
    else:
        Z = shifted(X, shift)
    if y.ndim == 2:
        Z, targets, roots = weighted_rows(Z, y, y_shift)
        return symmetric_product(Z), *linear_sums(Z, targets, roots)
    if not Z.flags.forc:
        Z = Z.copy("K")  # or else each product would make a copy of its own
    target, ones = y - y_shift, np.ones(rows, X.dtype)
    return symmetric_product(Z), target.dot(Z), ones.dot(Z), target.dot(target), target.sum()

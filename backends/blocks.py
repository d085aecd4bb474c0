"""The closed form's pass over a narrow tile, in short blocks of rows, for NumPy and PyTorch.

Real columns repeat their values, and equal terms all round the same way. Short sums keep that
error small enough that most tables need no second pass.
"""

from __future__ import annotations

from linbench.arrays import Array

BLOCK_ROWS, MOST_FEATURES = 256, 96
LEAST_ROWS = 2048  # of a tile; fewer would not pay for the further calls


def summed_product(left: Array, right: Array, block_rows: int = BLOCK_ROWS) -> Array:
    """left'right."""
    whole = len(left) - len(left) % block_rows
    lefts = left[:whole].reshape(-1, block_rows, left.shape[1])
    rights = right[:whole].reshape(-1, block_rows, right.shape[1])
    total = (lefts.swapaxes(1, 2) @ rights).sum(0)
    return total if whole == len(left) else total + left[whole:].T @ right[whole:]

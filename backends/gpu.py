"""What PyTorch and JAX share on a GPU, where a call costs much and memory is fast.

A pass takes a tile that is a good share of the card's memory, so that it makes few calls. The
tile is cut into blocks of rows, whose sums are added in float64, so that no sum is long.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from linbench.arrays import Array
from linbench.solvers.backend import LONGEST_SUM, Backend, Kernel
from linbench.solvers.closed_form.correct import residual_sums
from linbench.solvers.closed_form.gram import gram_sums
from linbench.solvers.columns import shifted

TILES_IN_MEMORY = 32  # refinement holds about ten copies of one
# On an H100, composing stops paying at 3e8 to 6e8. Smaller cards are far slower in float64.
STEP_FLOPS = 2e8
PANEL_COLUMNS, MOST_PANELS = 128, 4
FACTORED_ON_CARD_FROM = 160  # features


def block_rows(columns: int) -> int:
    return min(max(1024, 8 * columns), LONGEST_SUM)


def sum_blocks(
    ops: Backend,
    xp: Any,
    vmap: Callable[[Kernel], Kernel],
    kernel: Kernel,
    widen: bool,
    X: Array,
    y: Array,
    constants: Sequence[Array | None],
) -> list[Array]:
    """`Backend.sum_tiles`, with the sums left on the card. `xp` is `torch` or `jax.numpy`."""
    if kernel is residual_sums:  # a card adds a block's terms as a tree
        kernel = partial(residual_sums, block_rows=LONGEST_SUM + 1)
    totals: list[Array] = []
    for tile in _tiles_of_blocks(ops, X, y, constants):
        tile = [ops.cast(part, "float64") for part in tile] if widen else tile
        if kernel is gram_sums:
            sums = _gram_sums(xp, *tile, *constants)
        else:
            of_blocks = vmap(lambda X, y: tuple(kernel(X, y, *constants)))(*tile)
            sums = [part.sum(0, dtype=xp.float64) for part in of_blocks]
        totals = [a + b for a, b in zip(totals, sums, strict=True)] if totals else sums
    return totals


def _tiles_of_blocks(
    ops: Backend, X: Array, y: Array, constants: Sequence[Array | None]
) -> Iterator[list[Array]]:
    """X and y with a first axis of blocks. The last rows make a short block of their own."""
    rows, shapes = ops.tile_rows(X.shape[1]), [each.shape for each in constants if each is not None]
    # A network's rows grow as wide as its layers, and each block has a gradient of its own.
    width = max([X.shape[1], *(length for shape in shapes for length in shape)])
    values_a_block = rows * width + sum(math.prod(shape) for shape in shapes)
    step, whole = rows * max(1, ops.tile_bytes // (8 * values_a_block)), len(X) - len(X) % rows
    for start in range(0, whole, step):
        tile = slice(start, min(start + step, whole))
        yield [part[tile].reshape(-1, rows, *part.shape[1:]) for part in (X, y)]
    if whole < len(X):
        yield [X[None, whole:], y[None, whole:]]


def _gram_sums(xp: Any, X: Array, y: Array, shift: Array | None, y_shift: Array) -> list[Array]:
    """The products with the targets and with a column of ones share one read of the rows."""

    def summed_product(left: Array, right: Array) -> Array:
        return (left.mT @ right).sum(0, dtype=xp.float64)

    Z, y, count = shifted(X, shift), y.reshape(*X.shape[:2], -1), len(y_shift)
    targets, roots = y[..., :count] - y_shift, xp.ones_like(y[..., :1])
    if y.shape[2] > count:
        roots = y[..., count:] ** 0.5
        Z, targets = Z * roots, targets * roots
    sides = summed_product(xp.concatenate([targets, roots], axis=2), Z)
    squares, totals = ((targets * each).sum((0, 1), dtype=xp.float64) for each in (targets, roots))

    # Neither framework has a symmetric product, so most of one half is skipped by hand.
    features = Z.shape[2]
    width = PANEL_COLUMNS * math.ceil(features / (PANEL_COLUMNS * MOST_PANELS))
    width = width if features >= 2 * PANEL_COLUMNS else features
    panels = [Z[..., start : start + width] for start in range(0, features, width)]
    lower = [[summed_product(a, b) for b in panels[: i + 1]] for i, a in enumerate(panels)]
    lines = [line + [below[i].T for below in lower[i + 1 :]] for i, line in enumerate(lower)]
    gram = xp.concatenate([xp.concatenate(line, axis=1) for line in lines])
    return [gram, sides[:-1], sides[-1], squares, totals]

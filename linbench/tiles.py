"""Work through a large table a tile of rows at a time, on all cores: for data and references."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from linbench.arrays import Host
from linbench.solvers.threads import in_parallel, usable_cores

Result = TypeVar("Result")

# These depend on the table alone, so that every machine gets the same results.
LEAST_ROWS, ROWS_A_COLUMN = 16_384, 16


def tile_rows(columns: int) -> int:
    return max(LEAST_ROWS, ROWS_A_COLUMN * columns)


def over_tiles(work: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
    """`work(rows)` for each tile of a table of this shape, in order."""
    size = tile_rows(shape[-1] if len(shape) > 1 else 1)
    tiles = [slice(start, min(start + size, shape[0])) for start in range(0, shape[0], size)]
    if len(tiles) <= 2:
        return list(map(work, tiles))
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"):
        return in_parallel(lambda index: work(tiles[index]), len(tiles), usable_cores())


def filled(make: Callable[[slice], Host], shape: tuple[int, ...], dtype: Any = float) -> Host:
    """A table whose tiles are `make(rows)`."""
    table = np.empty(shape, dtype)
    over_tiles(lambda rows: np.copyto(table[rows], make(rows)), shape)
    return table


@np.errstate(over="ignore")
def converted(table: Host, dtype: Any) -> Host:
    if table.dtype == dtype or not table.flags.c_contiguous:
        return table.astype(dtype, copy=False)
    return filled(lambda rows: table[rows], table.shape, dtype)

"""A table that is converted a tile at a time as it is read, so that it is never copied whole."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from linbench.arrays import Array, Host

TILED_FROM_BYTES, MOST_COPIED_BYTES = 1 << 22, 1 << 30
PRODUCT_VALUES = 1 << 16


class TiledRows(NDArrayOperatorsMixin):
    """`convert(source)`, for a conversion that treats each row alone.

    Indexing and products go by tiles. Any other operation converts the whole table first.
    """

    ndim = 2

    def __init__(self, source: Array, convert: Callable[[Host], Host]) -> None:
        self.source, self.convert = source, convert
        first = convert(source[:1])
        self.shape, self.dtype = (len(source), first.shape[1]), first.dtype
        self.nbytes = len(source) * first.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Host:
        if isinstance(index, tuple) and index[0] == slice(None):
            return self._by_tiles(lambda rows: rows[index].copy())
        if isinstance(index, slice):
            return self.convert(self.source[index])
        return self.convert(take_rows(self.source, index))

    def __matmul__(self, other: Host) -> Host:
        return self._by_tiles(lambda rows: rows @ other)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Host:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = [each[:] if isinstance(each, TiledRows) else each for each in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self[:], name)

    def _by_tiles(self, work: Callable[[Host], Host]) -> Host:
        size = max(8, PRODUCT_VALUES // self.shape[1])
        return np.concatenate([work(self[at : at + size]) for at in range(0, len(self), size)])


def take_rows(array: Array, rows: Host) -> Array:
    if isinstance(array, TiledRows) or not array.flags.c_contiguous:
        return array[rows]
    return array.take(rows, 0)


def stays_in_place(table: TiledRows) -> bool:
    """Whether to go on converting it as it is read, though SGD is faster on a converted copy."""
    source: Any = table
    while isinstance(source, TiledRows):
        source = source.source
    has_whole_rows = source.flags.c_contiguous
    while isinstance(source, np.ndarray):
        source = source.base
    if len(table) <= table.shape[1]:
        return False
    if isinstance(source, mmap.mmap):
        return table.nbytes > TILED_FROM_BYTES
    return has_whole_rows and table.nbytes > MOST_COPIED_BYTES

"""Lay the chosen columns out as a matrix, with categories one-hot encoded."""

from __future__ import annotations

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linbench.datasets.levels import Category
from linbench.datasets.memory import require_memory
from linbench.datasets.names import counted, listed, quoted
from linbench.datasets.table import Table

Indicator = tuple[NDArray[np.int32], int]  # every row's level, and the level that is 1


def encode(
    table: Table, columns: dict[int, pl.Series | Category], complete: NDArray[np.bool_]
) -> tuple[list[str], list[pl.Series | Indicator]]:
    names: list[str] = []
    sources: list[pl.Series | Indicator] = []
    for index, column in columns.items():
        label = table.label(index)
        if not isinstance(column, Category):
            names.append(label)
            sources.append(column)
            continue
        # The first level gets no column: with an intercept, it would be redundant.
        base, *others = np.flatnonzero(np.bincount(column.codes[complete])).tolist()
        names += [f"{label}={column.levels[level]}" for level in others]
        sources += [(column.codes, level) for level in others]
        if not others:
            table.notes.append(f"Left out {quoted(label)}: it has only one value in complete rows.")
            continue
        table.notes.append(
            f"One-hot encoded {quoted(label)} as {counted(len(others), 'column')}, "
            f"relative to {quoted(column.levels[base])}."
        )
        if column.merged:
            table.notes.append(
                f"In {quoted(label)}, took {listed(column.merged, 5)} for commoner spellings "
                "that differ only in case, spacing or a final period."
            )
    if not names:
        raise ValueError(" ".join(["no column is left to use as a feature.", *table.notes]))
    if len(set(names)) < len(names):
        clash = Counter(names).most_common(1)[0][0]
        raise ValueError(f"{quoted(clash)} is both a column and a level; --drop one of them")
    return names, sources


def stack(sources: list[pl.Series | Indicator], complete: NDArray[np.bool_]) -> NDArray[np.float64]:
    """A row for each source, so that the transpose has contiguous columns."""
    rows = int(complete.sum())
    require_memory(8 * rows * len(sources), f"{rows:,} rows of {len(sources) - 1:,} features")
    values = np.empty((len(sources), rows))
    mask = None if complete.all() else pl.Series(complete)

    def fill(out: NDArray[np.float64], source: pl.Series | Indicator) -> None:
        if isinstance(source, tuple):
            out[:] = (source[0] == source[1])[complete]
        else:
            chunks = (source if mask is None else source.filter(mask)).get_chunks()
            np.concatenate([chunk.to_numpy() for chunk in chunks], out=out)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        list(pool.map(fill, values, sources))
    return values

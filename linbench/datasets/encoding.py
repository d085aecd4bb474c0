"""The one encoder of columns: numbers stay as they are, and a category gets a column a level."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl

from linbench.arrays import Host
from linbench.datasets.levels import Category
from linbench.datasets.memory import require_memory
from linbench.datasets.names import counted, quoted


@dataclass(frozen=True)
class Encoding:
    names: tuple[str, ...]
    categories: dict[int, Category]  # by the column's position
    whole: int | None  # the category that keeps its first level, in a model with no intercept

    @classmethod
    def learn(cls, names: Sequence[str], columns: Sequence[pl.Series], intercept: bool) -> Encoding:
        """Columns of text are categories, and all others are float64."""
        texts = {i: column for i, column in enumerate(columns) if column.dtype == pl.String}
        categories = {index: Category.learn(names[index], cells) for index, cells in texts.items()}
        varying = [index for index, category in categories.items() if len(category.levels) > 1]
        encoding = cls(tuple(names), categories, None if intercept else min(varying, default=None))
        if clashes := [name for name, count in Counter(encoding.features).items() if count > 1]:
            raise ValueError(f"{quoted(clashes[0])} is both a column and a level; drop one of them")
        return encoding

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(
            f"{name}={self.categories[index].levels[level]}" if index in self.categories else name
            for index, name in enumerate(self.names)
            for level in self._encoded_levels(index)
        )

    def notes(self) -> list[str]:
        notes = []
        for index, category in self.categories.items():
            name, count = quoted(category.name), len(self._encoded_levels(index))
            base = f"relative to {quoted(category.levels[0])}"
            if index == self.whole:
                base = "one for every level, as there is no intercept"
            if count:
                notes.append(f"One-hot encoded {name} as {counted(count, 'column')}, {base}.")
            else:
                notes.append(f"Left out {name}: it has only one value in the rows that are used.")
            notes += category.notes()
        return notes

    def matrix(self, columns: Sequence[pl.Series]) -> Host:
        """Rows by features, each feature in one piece of memory."""
        rows, count = len(columns[0]), len(self.features)
        require_memory(8 * rows * count, f"{rows:,} rows of {count:,} features")
        values = np.empty((count, rows))
        widths = [len(self._encoded_levels(index)) for index in range(len(columns))]

        def fill(index: int, out: Host) -> None:
            if index in self.categories:
                codes = self.categories[index].codes(columns[index])
                for line, level in zip(out, self._encoded_levels(index), strict=True):
                    line[:] = codes == level
                out[:, codes < 0] = np.nan
            else:
                np.concatenate(
                    [part.to_numpy() for part in columns[index].get_chunks()], out=out[0]
                )

        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            list(pool.map(fill, range(len(columns)), np.split(values, np.cumsum(widths))))
        return values.T

    def _encoded_levels(self, index: int) -> range:
        """The first level gets no column where something else stands for it. A number has one."""
        if index not in self.categories:
            return range(1)
        return range(0 if index == self.whole else 1, len(self.categories[index].levels))

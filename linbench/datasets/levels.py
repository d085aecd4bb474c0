"""Decide whether a column of text is a category, and number its levels."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linbench.datasets import spelling
from linbench.datasets.names import fold
from linbench.datasets.numerals import tidy

MOST_LEVELS = 50


@dataclass(frozen=True)
class Category:
    levels: list[str]  # sorted
    codes: NDArray[np.int32]  # each row's level, or -1 where it is missing
    merged: list[str]  # rarer spellings that were taken for one of the levels


def categorize(cells: pl.Series, asked_for: bool) -> Category | str:
    """The category, or the reason why the column is none. Any size is allowed if asked for."""
    dates = "it holds dates or times"
    if not asked_for and cells.head(20_000).n_unique() > 20 * MOST_LEVELS:  # saves counting them
        return dates if _are_dates(cells.head(20_000)) else "it holds names or free text"
    tally = cells.rename("cell").drop_nulls().value_counts().sort("count", "cell", descending=True)
    tidied = tidy(tally["cell"], spelling.MISSING)
    if tidied.count() == 0:
        return "it has no values"
    if _are_dates(tidied):
        return dates
    spellings: dict[str, str] = {}  # the commonest of each
    chosen = [None if cell is None else spellings.setdefault(_key(cell), cell) for cell in tidied]
    levels = [spellings[key] for key in sorted(spellings)]
    filled = tally["count"].filter(tidied.is_not_null()).sum()
    if not asked_for and len(levels) > min(MOST_LEVELS, max(2, filled / 2)):
        return "it holds names or free text"
    if len(levels) == 1:
        return "it has only one value"
    if not asked_for and len(levels) == filled:
        return "it holds names or free text"
    number = {level: index for index, level in enumerate(levels)}
    lookup = np.array([-1 if level is None else number[level] for level in [*chosen, None]], "i4")
    places = cells.cast(pl.Enum(tally["cell"])).to_physical().cast(pl.Int32).fill_null(-1)
    merged = sorted({cell for cell in tidied if cell is not None and cell not in number})
    return Category(levels, lookup[places.to_numpy()], merged)


def _are_dates(cells: pl.Series) -> bool:
    return 2 * cells.str.strip_chars().str.contains(spelling.DATE).sum() >= cells.count()


def _key(level: str) -> str:
    # In short codes, such as the genotypes AA and Aa, case is the meaning.
    if len(level) <= 2 and fold(level) != "no":
        return f"{fold(level)} {level}"
    return re.sub(r"(?<=\w)\.$", "", fold(level))

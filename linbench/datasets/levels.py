"""Decide whether a column of text is a category, and number its levels."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from linbench.arrays import Host
from linbench.datasets import spelling
from linbench.datasets.names import fold, listed, quoted
from linbench.solvers.labels import number_labels

MOST_LEVELS = 50
NO_VALUE = "(missing)"
FREE_TEXT = "it holds names or free text"
# NA may be North America or sodium, so it stays apart from the other ways to write a gap.
_GAPS = tuple(word for word in spelling.MISSING if word != "NA")


@dataclass(frozen=True)
class Category:
    name: str
    levels: tuple[str, ...]  # sorted, with those for missing values last
    merged: tuple[str, ...]  # rarer spellings that were taken for one of the levels

    @classmethod
    def learn(cls, name: str, cells: pl.Series) -> Category:
        tally = cells.rename("cell").value_counts().sort("count", "cell", descending=True)
        spellings = _spellings(tally["cell"])
        commonest = {_key(level): level for level in reversed(spellings)}
        levels = sorted(commonest.values(), key=lambda each: (each in ("NA", NO_VALUE), _key(each)))
        return cls(name, tuple(levels), tuple(sorted(set(spellings) - set(levels))))

    def codes(self, cells: pl.Series) -> Host:
        """Each row's position among the levels; -1 for a gap, unless gaps are a level."""
        cells = cells.fill_null("")
        distinct, numbers = cells.unique(), {_key(each): i for i, each in enumerate(self.levels)}
        spellings = _spellings(distinct)
        numbers = {_key("NA"): -1, _key(NO_VALUE): -1} | numbers
        if unseen := sorted(level for level in spellings if _key(level) not in numbers):
            raise ValueError(
                f"column {quoted(self.name)} has {listed(unseen, 5)}, but the model was fitted "
                f"on the levels {listed(self.levels)}"
            )
        lookup = np.array([numbers[_key(level)] for level in spellings], np.int32)
        codes: Host = lookup[cells.cast(pl.Enum(distinct)).to_physical().to_numpy()]
        return codes

    def notes(self) -> list[str]:
        if not self.merged:
            return []
        return [
            f"In {quoted(self.name)}, took {listed(self.merged, 5)} for commoner spellings "
            "that differ only in case, spacing or a final period."
        ]


def as_levels(column: pl.Series) -> pl.Series:
    """Any column as text. 1.0 is the level 1, as a gap makes whole numbers floats."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def number_classes(
    name: str, column: pl.Series, notes: list[str]
) -> tuple[pl.Series, tuple[str, ...]]:
    """Each row's position among the sorted labels, or null where it has none; and the labels."""
    cells = spelling.tidy(as_levels(column), _GAPS)
    known = cells.set(cells.is_in(["NA", "na"]), None)
    numbers = known.cast(pl.Float64, strict=False)
    if numbers.count() == known.count():  # among numbers, NA is no class
        cells, (codes, labels) = known, number_labels(numbers.drop_nulls().to_numpy())
        classes = tuple(as_levels(pl.Series(labels)))
    else:
        category = Category.learn(name, cells.drop_nulls())
        codes, labels = number_labels(np.array(category.levels)[category.codes(cells.drop_nulls())])
        classes = tuple(labels.tolist())
        notes += category.notes()
    positions = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    return positions.scatter(cells.is_not_null().arg_true(), codes.astype(float)), classes


def why_no_category(cells: pl.Series) -> str | None:
    head = cells.head(20_000)
    many = head.n_unique() > 20 * MOST_LEVELS  # which saves counting them all
    tally = (head if many else cells).rename("cell").value_counts()
    values = spelling.tidy(tally["cell"], spelling.MISSING)
    filled, levels = tally["count"].filter(values.is_not_null()).sum(), values.drop_nulls()
    if not filled:
        return "it has no values"
    if 2 * levels.str.contains(spelling.DATE).sum() >= len(levels):
        return "it holds dates or times"
    count = len(set(map(_key, levels.head(20_000))))
    if count == filled or count > min(MOST_LEVELS, max(2, filled / 2)):
        return FREE_TEXT
    return None


def _spellings(cells: pl.Series) -> list[str]:
    return spelling.tidy(cells, _GAPS).fill_null(NO_VALUE).to_list()


def _key(level: str) -> str:
    # In short codes, such as the genotypes AA and Aa, case is the meaning.
    if len(level) <= 2 and fold(level) != "no":
        return f"{fold(level)} {level}"
    return re.sub(r"(?<=\w)\.$", "", fold(level))

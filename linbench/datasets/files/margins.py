"""Remove the rows that are not data: empty ones, repeated headers, remarks and totals."""

from __future__ import annotations

import math
import re

import numpy as np
import polars as pl

from linbench.arrays import Host
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.names import counted, fold, quoted
from linbench.datasets.spelling import PLAIN, is_word

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計):?"
)
_MEAN = re.compile(r"(average|avg|mean):?")


def drop_margins(table: Sheet, target: int, told_as: str = "Left out row") -> None:
    table.drop(_rows_that_read(table, [""] * len(table.names), target))
    if repeats := _rows_that_read(table, table.names, target):  # from joining files end to end
        table.drop(repeats)
        table.notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header.")
    end = len(table.rows)
    while end > max(1, len(table.rows) - 30) and (reason := _footer(table, target, end - 1)):
        end -= 1
        table.notes.append(f"{told_as} {table.rows[end]}: {reason}.")
    table.drop(range(end, len(table.rows)))


def _rows_that_read(table: Sheet, texts: list[str], target: int) -> list[int]:
    def read(cells: pl.Series, text: str) -> pl.Series:
        if cells.dtype != pl.String:
            return cells.eq_missing(float(text) if PLAIN.fullmatch(text) else None)
        return cells.fill_null("").str.strip_chars(" \t\xa0\ufeff") == text

    places = read(table.columns[target], texts[target]).arg_true()
    for column, text in zip(table.columns, texts, strict=True):
        places = places.filter(read(column.gather(places), text))
    return places.to_list()


def _footer(table: Sheet, target: int, at: int) -> str | None:
    """Why this last row is not data."""
    cells = ["" if column[at] is None else str(column[at]).strip() for column in table.columns]
    if is_word(cells[0]) and not any(cells[1:]):
        return f"{quoted(cells[0])} is a remark"
    for cell, column in zip(cells, table.columns, strict=True):
        is_mean = _MEAN.fullmatch(fold(cell)) and _is_mean(table.columns[target], at)
        if (is_mean or _TOTAL.fullmatch(fold(cell))) and not (column[:at] == column[at]).any():
            return f"it is labelled {quoted(cell)}"
    return None


def _is_mean(column: pl.Series, at: int) -> bool:
    """A grade can be "average" too, so the value has to bear the label out."""
    column = column.cast(pl.String).str.replace(",", ".").str.replace_all("[^0-9.eE+-]", "")
    values = column[: at + 1].cast(pl.Float64, strict=False).to_numpy()
    above = values[:-1][np.isfinite(values[:-1])]
    if len(above) > 2 and np.isclose(above[-1], above[:-1].sum()):
        above = above[:-1]  # a row of totals
    return len(above) > 1 and bool(np.isclose(values[-1], above.mean(), rtol=5e-3, atol=0))


def find_sums(table: Sheet, numbers: dict[int, pl.Series], target: int) -> list[int]:
    """The places of rows that add up others: subtotals, and a last row without a label."""
    labels: dict[int, str] = {}
    for index, column in enumerate(table.columns):
        if column.dtype == pl.String and index not in numbers:
            found = column.str.contains_any(["total"], ascii_case_insensitive=True)
            labels.update(zip(found.arg_true(), column.filter(found), strict=True))
    sums = []
    if labels:
        places = sorted(labels)
        adds_up = {index: _adds_up(column, places) for index, column in numbers.items()}
        adding = adds_up.pop(target)
        if adds_up:  # one sum can be chance, so another column must be a sum too, or be empty
            empty = [numbers[index].gather(places).is_null().to_numpy() for index in adds_up]
            adding &= np.any([*adds_up.values(), *empty], axis=0)
        levels = {labels[at] for at, adds in zip(places, adding, strict=True) if not adds}
        sums = [at for at in places if labels[at] not in levels]  # such as "total loss"
    return sums or ([len(table.rows) - 1] if _ends_in_sums(list(numbers.values())) else [])


def _adds_up(column: pl.Series, places: list[int]) -> Host:
    """Whether the value at each place is the sum of the rows above it, or of all the others."""
    values = column.fill_null(0).to_numpy()
    whole, found = np.delete(values, places).sum(), []
    for before, at in zip([-1, *places], places, strict=False):
        group = values[before + 1 : at]
        wanted = [whole, group.sum()] if len(group) > 1 else [whole]
        found.append(values[at] != 0 and any(math.isclose(values[at], total) for total in wanted))
    return np.array(found, bool)


def _ends_in_sums(columns: list[pl.Series]) -> bool:
    """In a few rows, or in one column, that could be chance."""
    totals = [column for column in columns if len(column) > 5 and column[-1]]
    return len(totals) > 1 and all(
        np.isclose(column[-1], float(column[:-1].sum()), rtol=1e-9, atol=0)
        and (column[:-1] != 0).sum() > 4
        for column in totals
    )

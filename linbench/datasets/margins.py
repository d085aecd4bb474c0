"""Remove the rows that are not data: empty ones, repeated headers, remarks and totals."""

from __future__ import annotations

import math
import re

import numpy as np
import polars as pl

from linbench.datasets.names import counted, fold, quoted
from linbench.datasets.spelling import is_word
from linbench.datasets.table import Table
from linbench.solvers.backend import Host

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計):?"
)
_MEAN = re.compile(r"(average|avg|mean):?")


def drop_margins(table: Table, target: int) -> None:
    _drop_empty_rows(table, target)
    _drop_repeated_headers(table, target)
    end = len(table.rows)
    while end > max(1, len(table.rows) - 30) and (reason := _footer(table, target, end - 1)):
        end -= 1
        table.notes.append(f"Left out row {table.rows[end]}: {reason}.")
    table.columns, table.rows = [column[:end] for column in table.columns], table.rows[:end]


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return (column.str.strip_chars() == "").fill_null(True)
    return column.is_null()


def _drop_empty_rows(table: Table, target: int) -> None:
    empty = _is_blank(table.columns[target])
    for column in table.columns:
        if not empty.any():
            return
        empty &= _is_blank(column)
    table.keep(~empty.to_numpy())


def _drop_repeated_headers(table: Table, target: int) -> None:
    """Joining files end to end leaves these."""
    if any(column.dtype != pl.String for column in table.columns):
        return
    repeated = pl.repeat(True, len(table.rows), eager=True)
    for name, column in zip(table.names, table.columns, strict=True):
        repeated &= column.fill_null("").str.strip_chars(" \ufeff") == name
        if not repeated.any():
            return
    table.keep(~repeated.to_numpy())
    table.notes.append(f"Skipped {counted(int(repeated.sum()), 'repeat')} of the header.")


def _footer(table: Table, target: int, at: int) -> str | None:
    """Why this last row is not data."""
    cells = [column[at] for column in table.columns]
    filled = [cell for cell in cells if cell is not None and str(cell).strip()]
    alone = len(filled) == 1 < len(cells)
    if alone and isinstance(cells[0], str) and is_word(cells[0]):
        return f"{quoted(cells[0])} is a remark"
    for cell, column in zip(cells, table.columns, strict=True):
        if not isinstance(cell, str) or not (
            _TOTAL.fullmatch(fold(cell)) or _MEAN.fullmatch(fold(cell))
        ):
            continue
        if not (column[:at] == cell).any() and (
            _TOTAL.fullmatch(fold(cell)) or _is_mean(table.columns[target], at)
        ):
            return f"it is labelled {quoted(cell)}"
    return None


def _is_mean(column: pl.Series, at: int) -> bool:
    """A grade can be "average" too, so the value has to bear the label out."""
    if column.dtype == pl.String:
        column = column.str.replace(",", ".").str.replace_all("[^0-9.eE+-]", "")
    values = column[: at + 1].cast(pl.Float64, strict=False).to_numpy()
    above = values[:-1][np.isfinite(values[:-1])]
    if len(above) > 2 and np.isclose(above[-1], above[:-1].sum()):
        above = above[:-1]  # a row of totals
    return len(above) > 1 and bool(np.isclose(values[-1], above.mean(), rtol=5e-3, atol=0))


def find_sums(table: Table, numbers: dict[int, pl.Series], target: int) -> list[int]:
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
    if not sums and _ends_in_sums(list(numbers.values())):
        sums.append(len(table.rows) - 1)
    return sums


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

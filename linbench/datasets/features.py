"""Turn a table into a regression problem: choose columns, encode text, drop incomplete rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linbench.datasets import spelling
from linbench.datasets.dataset import Dataset
from linbench.datasets.levels import Category, categorize
from linbench.datasets.margins import drop_margins, find_sums
from linbench.datasets.matrix import encode, stack
from linbench.datasets.names import counted, fold, pick, pick_columns, quoted
from linbench.datasets.numerals import tidy
from linbench.datasets.numeric import cell_error, read_numbers
from linbench.datasets.table import Table

_ROW_NUMBER = re.compile(
    r"|#|unnamed: \d+(\.\d+)?|\.\.\.1|_*(index|idx|id)|__index_level_0__|level_0|(s\.? ?)?n[or]\.?"
    r"|row([ _.]?(id|index|names?|no|nr|num|number))?"
)


def to_dataset(
    table: Table,
    name: str,
    target: str,
    features: Sequence[str],
    drop: Sequence[str],
    decimal: str | None,
) -> Dataset:
    goal, chosen = _choose(table, target, features, drop)
    if table.is_sheet:
        drop_margins(table, goal)
    if len(table.rows) == 0:
        raise ValueError("there are no rows below the header")
    numbers = read_numbers(table, [goal, *chosen], decimal)
    if goal not in numbers or numbers[goal].count() == 0:
        raise ValueError(f"the target {quoted(table.label(goal))} {_why_no_target(table, goal)}")
    complete = np.ones(len(table.rows), bool)
    if table.is_sheet and (sums := find_sums(table, numbers, goal)):
        complete[sums] = False
        rows = ", ".join(map(str, table.rows[sums[:10]])) + ", ..." * (len(sums) > 10)
        table.notes.append(f"Left out {counted(len(sums), 'row')} of totals (row {rows}).")

    columns: dict[int, pl.Series | Category] = {}
    for index in chosen:
        column = _feature(table, index, numbers.get(index), bool(features))
        if not isinstance(column, str):
            columns[index] = column
        elif features:
            raise ValueError(f"--features names {quoted(table.label(index))}, but {column}")
        elif table.names[index] or column != "it has no values":
            table.notes.append(f"Left out {quoted(table.label(index))}: {column}.")
    _drop_incomplete(table, {**columns, goal: numbers[goal]}, complete)

    names, sources = encode(table, columns, complete)
    values = stack([*sources, numbers[goal]], complete)
    notes = tuple(table.notes)
    return Dataset(name, values[:-1].T, values[-1], tuple(names), table.label(goal), notes)


def _choose(
    table: Table, target: str, features: Sequence[str], drop: Sequence[str]
) -> tuple[int, list[int]]:
    labels = [table.label(index) for index in range(len(table.names))]
    target = pick(labels, target)
    wanted, dropped = pick_columns(labels, features), pick_columns(labels, drop)
    if target in wanted or target in dropped:
        raise ValueError(f"{target!r} is the target, so it cannot be in --features or --drop")
    used = [label for label in wanted or labels if label != target and label not in dropped]
    counts = Counter(labels)
    if twice := [label for label in [target, *used] if counts[label] > 1]:
        raise ValueError(
            f"{counts[twice[0]]} columns are named {quoted(twice[0])}; rename them"
            + ("" if twice[0] == target else ", or leave them out with --drop")
        )
    place = {label: index for index, label in enumerate(labels)}
    return place[target], [place[label] for label in used]


def _why_no_target(table: Table, goal: int) -> str:
    cells = table.columns[goal]
    if cells.dtype != pl.String:
        return f"must be numbers, but holds {cells.dtype}" if cells.count() else "has no values"
    cells = tidy(cells, spelling.MISSING_NUMBER)
    words = (cells.is_not_null() & cells.cast(pl.Float64, strict=False).is_null()).arg_true()
    if len(words) == 0:
        return "has no values"
    return f"must be numbers, but row {table.rows[words[0]]} has {quoted(cells[words[0]])}"


def _feature(
    table: Table, index: int, values: pl.Series | None, asked_for: bool
) -> pl.Series | Category | str:
    """The column's values, or the reason to leave it out."""
    cells = table.columns[index]
    if cells.count() == 0 or values is not None and values.count() == 0:
        return "it has no values"
    if values is None:
        if cells.dtype == pl.String:
            return categorize(cells, asked_for)
        return f"it holds {'dates or times' if cells.dtype.is_temporal() else cells.dtype}"
    if not asked_for and _ROW_NUMBER.fullmatch(fold(table.names[index])):
        if not table.names[index] and 2 * values.count() < len(values):
            at = values.is_not_null().arg_true()[0]
            raise cell_error(table, index, at, "stands in a column without a header")
        if (values.diff().drop_nulls() == 1).all():
            return "it numbers the rows"
        table.notes.append(
            f"Kept {quoted(table.label(index))} as a feature, since it does not count up by one; "
            "--drop leaves it out."
        )
    return values


def _drop_incomplete(
    table: Table, columns: dict[int, pl.Series | Category], complete: NDArray[np.bool_]
) -> None:
    total, gaps = int(complete.sum()), Counter[str]()
    for index, column in columns.items():
        if isinstance(column, Category) or column.has_nulls():
            missing = (
                column.codes < 0 if isinstance(column, Category) else column.is_null().to_numpy()
            )
            gaps[quoted(table.label(index))] = int(missing.sum())
            complete &= ~missing
    where = ", ".join(f"{count:,} in {label}" for label, count in (+gaps).most_common(5))
    where += " and others" * (len(+gaps) > 5)
    if not complete.any():
        raise ValueError(f"every row has a missing value ({where}); --drop leaves a column out")
    if lost := total - int(complete.sum()):
        table.notes.append(
            f"Left out {lost:,} of {counted(total, 'row')} for missing values ({where})."
        )

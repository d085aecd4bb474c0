"""Turn a table into a regression problem: choose its columns and its complete rows."""

from __future__ import annotations

import re
import shlex
from collections import Counter

import numpy as np
import polars as pl

from linbench.datasets import spelling
from linbench.datasets.dataset import Dataset
from linbench.datasets.encoding import Encoding
from linbench.datasets.files.margins import drop_margins, find_sums
from linbench.datasets.files.numbers import read_numbers
from linbench.datasets.files.table import Table
from linbench.datasets.levels import FREE_TEXT, as_levels, why_no_category
from linbench.datasets.names import counted, fold, pick_columns, quoted
from linbench.datasets.options import ReadingOptions
from linbench.solvers.backend import Host

_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|\.\.\.1|__index_level_0__")
_ROW_NUMBER = re.compile(
    r"#|_*(index|idx|id)|level_0|(s\.? ?)?n[or]\.?|row([ _.]?(id|index|names?|no|nr|num|number))?"
)


def to_dataset(table: Table, name: str, options: ReadingOptions) -> Dataset:
    goal, chosen, categorical = _choose(table, options)
    categorical |= {i for i in chosen if table.columns[i].dtype in (pl.Categorical, pl.Enum)}
    if table.is_sheet:
        drop_margins(table, goal)
    if len(table.rows) == 0:
        raise ValueError("there are no rows below the header")
    wanted = [index for index in (goal, *chosen) if index not in categorical]
    numbers, target = read_numbers(table, wanted, options.decimal), table.labels[goal]
    if goal not in numbers or numbers[goal].count() == 0:
        raise ValueError(f"the target {quoted(target)} {_why_no_target(table, goal)}")
    used = np.ones(len(table.rows), bool)
    if table.is_sheet and (sums := find_sums(table, numbers, goal)):
        used[sums] = False
        rows = ", ".join(map(str, table.rows[sums[:10]])) + (", ..." if len(sums) > 10 else "")
        table.notes.append(f"Left out {counted(len(sums), 'row')} of totals (row {rows}).")

    columns, named = {}, bool(options.features)
    for index in chosen:
        label = table.labels[index]
        if index in categorical:
            columns[label] = as_levels(table.columns[index])
        elif not (reason := _why_no_feature(table, index, numbers.get(index), named)):
            columns[label] = numbers.get(index, table.columns[index])
        elif named:
            raise ValueError(f"--features names {quoted(label)}, but {reason}")
        elif table.names[index] or reason != "it has no values":
            table.notes.append(f"Left out {quoted(label)}: {reason}.")
    lost = _drop_incomplete(table, columns | {target: numbers[goal]}, used, options.drop_incomplete)

    mask = pl.Series(used)
    *features, y = (column.filter(mask) for column in (*columns.values(), numbers[goal]))
    encoding = Encoding.learn(list(columns), features, options.intercept)
    notes = (*table.notes, *encoding.notes())
    if not encoding.features:
        raise ValueError(" ".join(["no column is left to use as a feature.", *notes]))
    X = encoding.matrix(features)
    return Dataset(name, X, y.to_numpy(), encoding.features, target, notes, incomplete_rows=lost)


def _choose(table: Table, options: ReadingOptions) -> tuple[int, list[int], set[int]]:
    """The positions of the target, of the features, and of those that are to be categories."""
    labels = table.labels
    target = labels[table.target_index(options.target)]
    wanted, dropped, categorical = (
        pick_columns(labels, names)
        for names in (options.features, options.drop, options.categorical)
    )
    if target in (*wanted, *dropped, *categorical):
        raise ValueError(
            f"{target!r} is the target, so it cannot be in --features, --drop or --categorical"
        )
    used = [label for label in wanted or labels if label != target and label not in dropped]
    counts = Counter(labels)
    if twice := [label for label in [target, *used] if counts[label] > 1]:
        raise ValueError(
            f"{counts[twice[0]]} columns are named {quoted(twice[0])}; rename them"
            + ("" if twice[0] == target else ", or leave them out with --drop")
        )
    place = {label: index for index, label in enumerate(labels)}
    return place[target], [place[label] for label in used], {place[label] for label in categorical}


def _why_no_target(table: Table, goal: int) -> str:
    cells = spelling.tidy(table.columns[goal].cast(pl.String), spelling.MISSING_NUMBER)
    for at in (cells.is_not_null() & cells.cast(pl.Float64, strict=False).is_null()).arg_true():
        return f"must be numbers, but row {table.rows[at]} has {quoted(cells[at])}"
    return "has no values"


def _why_no_feature(table: Table, index: int, values: pl.Series | None, named: bool) -> str | None:
    """`values` are the column's numbers, if it is numeric. It may be `named` in --features."""
    cells, name = table.columns[index], fold(table.names[index])
    if cells.count() == 0 or values is not None and values.count() == 0:
        return "it has no values"
    if values is None:
        if cells.dtype != pl.String:
            return f"it holds {'dates or times' if cells.dtype.is_temporal() else cells.dtype}"
        reason = why_no_category(cells)
        return None if named and reason == FREE_TEXT else reason
    if named or not (_INDEX.fullmatch(name) or _ROW_NUMBER.fullmatch(name)):
        return None
    if not name and 2 * values.count() < len(values):
        at = values.is_not_null().arg_true()[0]
        raise table.cell_error(index, at, "stands in a column without a header")
    # A saved index skips and jumps about once its rows have been filtered or sorted.
    is_index = _INDEX.fullmatch(name) and (name or index == 0) and (values % 1 == 0).all()
    if is_index or (values.diff().drop_nulls() == 1).all():
        return "it numbers the rows"
    table.notes.append(
        f"Kept {quoted(table.labels[index])} as a feature, since it does not count up by one; "
        "--drop leaves it out."
    )
    return None


def _drop_incomplete(
    table: Table, columns: dict[str, pl.Series], used: Host, accept_any: bool
) -> int:
    """Clear the rows that lack a number, and count them. The target is the last column."""
    numeric = {label: cells for label, cells in columns.items() if cells.dtype != pl.String}
    gaps = {label: c.is_null().to_numpy() & used for label, c in numeric.items() if c.has_nulls()}
    counts = +Counter({label: int(missing.sum()) for label, missing in gaps.items()})
    if not counts:
        return 0
    where = ", ".join(f"{count:,} in {quoted(label)}" for label, count in counts.most_common(5))
    where += " and others" if len(counts) > 5 else ""
    total, incomplete = int(used.sum()), np.any(list(gaps.values()), axis=0)
    lost = int(incomplete.sum())
    loss = f"{lost:,} of {counted(total, 'row')} for missing values ({where})"
    if lost == total or 2 * lost > total and not accept_any:
        # Keep the fullest columns for as long as half the rows are complete, and name the rest.
        left, worst = gaps.pop(list(columns)[-1], np.zeros_like(used)), []
        for label in sorted(gaps, key=counts.__getitem__):
            if 2 * (left | gaps[label]).sum() > total:
                worst.append(label)
            else:
                left |= gaps[label]
        drop = f"--drop {shlex.quote(','.join(worst))} to keep more rows, or " if worst else ""
        raise ValueError(f"the fit would lose {loss}. Pass {drop}--drop-incomplete to go on")
    table.notes.insert(0, f"Left out {loss}.")
    used &= ~incomplete
    return lost

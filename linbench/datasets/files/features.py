"""Turn a table into data to fit: choose its columns and its complete rows."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from linbench.datasets import spelling
from linbench.datasets.dataset import Dataset
from linbench.datasets.encoding import Encoding
from linbench.datasets.files.gaps import drop_incomplete
from linbench.datasets.files.margins import drop_margins, find_sums
from linbench.datasets.files.numbers import read_numbers
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.frames import FrameEncoder
from linbench.datasets.levels import FREE_TEXT, as_levels, number_classes, why_no_category
from linbench.datasets.names import counted, fold, pick, pick_columns, quoted
from linbench.datasets.options import ReadingOptions

_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|\.\.\.1|__index_level_0__")
_ROW_NUMBER = re.compile(
    r"#|_*(index|idx|id)|level_0|(s\.? ?)?n[or]\.?|row([ _.]?(id|index|names?|no|nr|num|number))?"
)


def to_dataset(table: Sheet, name: str, options: ReadingOptions) -> Dataset:
    goals, weighting, chosen, categorical = _choose(table, options)
    categorical |= {i for i in chosen if table.columns[i].dtype in (pl.Categorical, pl.Enum)}
    if table.for_people:
        drop_margins(table, goals[0])
    if len(table.rows) == 0:
        raise ValueError("there are no rows below the header")
    required = weighting if options.labels else goals + weighting
    wanted = [index for index in required + chosen if index not in categorical]
    numbers = read_numbers(table, wanted, options.decimal)
    for index in required:
        if index not in numbers or numbers[index].count() == 0:
            raise ValueError(f"{quoted(table.labels[index])} {_why_no_numbers(table, index)}")
    classes: tuple[str, ...] = ()
    if options.labels:
        label, cells = table.labels[goals[0]], table.columns[goals[0]]
        numbers[goals[0]], classes = number_classes(label, cells, table.notes)
    used = np.ones(len(table.rows), bool)
    if table.for_people and not classes and (sums := find_sums(table, numbers, goals[0])):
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
    needed = {table.labels[index]: numbers[index] for index in goals + weighting}
    lost = drop_incomplete(table, columns, needed, used, options.drop_incomplete)

    mask = pl.Series(used)
    features = [column.filter(mask) for column in columns.values()]
    encoding = Encoding.learn(list(columns), features, options.intercept)
    notes = (*table.notes, *encoding.notes())
    if not encoding.features:
        raise ValueError(" ".join(["no column is left to use as a feature.", *notes]))
    vectors = [column.filter(mask).to_numpy() for column in needed.values()]
    weights, targets = vectors.pop() if weighting else None, tuple(needed)[: len(goals)]
    y = vectors[0] if len(goals) == 1 else np.column_stack(vectors)
    data = Dataset(name, encoding.matrix(features), y, encoding.features, ", ".join(targets), notes)
    units = {table.labels[index]: unit for index, unit in table.units.items()}
    data = replace(data, encoder=_encoder(encoding, units))
    return replace(data, incomplete_rows=lost, weights=weights, classes=classes, targets=targets)


def _encoder(encoding: Encoding, units: dict[str, str]) -> FrameEncoder:
    """New rows need not have a column that had only one value, and so was left out."""
    idle = {index for index, category in encoding.categories.items() if len(category.levels) < 2}
    kept = [index for index in range(len(encoding.names)) if index not in idle]
    names = tuple(encoding.names[index] for index in kept)
    categories = {kept.index(i): each for i, each in encoding.categories.items() if i in kept}
    whole = None if encoding.whole is None else kept.index(encoding.whole)
    return FrameEncoder(names, Encoding(names, categories, whole), None, units)


def _choose(
    table: Sheet, options: ReadingOptions
) -> tuple[list[int], list[int], list[int], set[int]]:
    """The positions of the targets, any weights, the features, and those that are categories."""
    labels, targets = table.labels, table.target_labels(options.target)
    weights = [pick(labels, options.weights)] if options.weights else []
    wanted, dropped, categorical = (
        pick_columns(labels, names)
        for names in (options.features, options.drop, options.categorical)
    )
    if options.labels and len(targets) > 1:
        raise ValueError("a classifier takes one --target")
    if clash := set(targets) & {*wanted, *dropped, *categorical, *weights}:
        raise ValueError(f"{clash.pop()!r} is the target, so no other option may name it")
    used = wanted or [label for label in labels if label not in targets + weights]
    used, counts = [label for label in used if label not in dropped], Counter(labels)
    if twice := [label for label in targets + weights + used if counts[label] > 1]:
        hint = "" if twice[0] in targets else ", or leave them out with --drop"
        raise ValueError(
            f"{counts[twice[0]]} columns are named {quoted(twice[0])}; rename them{hint}"
        )
    place = {label: index for index, label in enumerate(labels)}
    goals, weighting, chosen = (
        [place[label] for label in each] for each in (targets, weights, used)
    )
    return goals, weighting, chosen, {place[label] for label in categorical}


def _why_no_numbers(table: Sheet, index: int) -> str:
    cells = spelling.tidy(table.columns[index].cast(pl.String), spelling.MISSING_NUMBER)
    for at in (cells.is_not_null() & cells.cast(pl.Float64, strict=False).is_null()).arg_true():
        found = f"row {table.rows[at]} has {quoted(cells[at])}"
        return f"must be numbers, but {found}; for classes, pass --loss logistic or softmax"
    return "has no values"


def _why_no_feature(table: Sheet, index: int, values: pl.Series | None, named: bool) -> str | None:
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

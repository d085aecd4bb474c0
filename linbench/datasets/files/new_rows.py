"""Read a file of rows to predict, by the columns that a model was fitted on."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from linbench.datasets import spelling
from linbench.datasets.files import read_table, reading
from linbench.datasets.files.margins import drop_margins
from linbench.datasets.files.numbers import read_numbers
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.frames import FrameEncoder
from linbench.datasets.levels import as_levels
from linbench.datasets.names import pick, quoted
from linbench.datasets.options import ReadingOptions


def read_new_rows(
    path: Path, encoder: FrameEncoder, options: ReadingOptions, by_position: bool = False
) -> tuple[pl.DataFrame, list[str]]:
    """The encoder's columns and the reader's notes. A row that is not data is kept, and empty.

    With `by_position`, a file of just as many columns may call them anything.
    """
    wanted = [str(name) for name in encoder.columns]
    with reading(path):
        table = read_table(path, replace(options, target=wanted[0], predicts=True))
        table.remedy = "Correct the cell, or empty it to get no prediction there"
        if len(table.rows) == 0:
            raise ValueError("there are no rows below the header")
        places = list(range(len(wanted)))
        if not by_position or len(table.labels) != len(wanted) or set(wanted) == set(table.labels):
            places = [_place(table, name) for name in wanted]
        if (
            by_position
            and table.labels == ["column 1"]
            and options.header is None
            and str(table.columns[0][0]) in ("0", "0.0")
        ):
            raise ValueError("row 1 could be a name or data; pass --header or --no-header")
        every, categories = table.rows, encoder.encoding.categories if encoder.encoding else {}
        # A remark or a total then has a gap where the model needs a number.
        if table.for_people and len(categories) < len(places):
            numeric = next(p for i, p in enumerate(places) if i not in categories)
            drop_margins(table, numeric, told_as="No data in row")
        columns = _columns(table, places, encoder, options.decimal)
    positions = pl.Series(np.searchsorted(table.rows, every)).set(
        pl.Series(~np.isin(every, table.rows)), None
    )
    frame = pl.DataFrame(dict(zip(wanted, columns, strict=True)))
    return frame.select(pl.all().gather(positions)), table.notes


def _place(table: Sheet, name: str) -> int:
    try:
        label = pick(table.labels, name)
    except ValueError as error:
        raise ValueError(f"the model needs a column that is missing: {error}") from None
    if table.labels.count(label) > 1:
        raise ValueError(f"several columns are named {quoted(label)}; rename all but one")
    return table.labels.index(label)


def _columns(
    table: Sheet, places: list[int], encoder: FrameEncoder, decimal: str | None
) -> list[pl.Series]:
    categories = encoder.encoding.categories if encoder.encoding else {}
    numeric = [place for index, place in enumerate(places) if index not in categories]
    for place in numeric:
        if table.columns[place].dtype == pl.String:  # as pd.get_dummies leaves them
            cells = table.columns[place].str.replace(r"(?i)^\s*true\s*$", "1")
            table.columns[place] = cells.str.replace(r"(?i)^\s*false\s*$", "0")
    numbers, columns = read_numbers(table, numeric, decimal), []
    for index, place in enumerate(places):
        cells, label = table.columns[place], quoted(table.labels[place])
        if index in categories:
            columns.append(as_levels(cells))
            continue
        if place not in numbers:
            texts = spelling.tidy(cells.cast(pl.String), spelling.MISSING_NUMBER)
            for at in (
                texts.is_not_null() & texts.cast(pl.Float64, strict=False).is_null()
            ).arg_true():
                raise ValueError(f"{table.cell(place, at)} is not a number, as the model needs")
            numbers[place] = texts.cast(pl.Float64)
        unit, fitted = table.units.get(place), encoder.units.get(str(encoder.columns[index]))
        if unit and fitted and unit != fitted:
            raise ValueError(f"{label} is in {quoted(unit)}, but was fitted in {quoted(fitted)}")
        columns.append(numbers[place])
    return columns

"""What every format is read into, and where a table starts among a file's rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linbench.datasets.memory import require_memory
from linbench.datasets.names import counted, fold
from linbench.datasets.spelling import is_word, looks_numeric

HEAD_ROWS = 300  # the header is looked for among this many


@dataclass
class Table:
    names: list[str]  # as the header has them: some may be empty or alike
    columns: list[pl.Series]  # numbers where the reader is sure of them, and otherwise text
    rows: NDArray[np.int64]  # each row's number, as a spreadsheet would show it
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    is_sheet: bool = False  # laid out for people, so there may be totals and remarks
    has_points: bool = False  # whether the reader has already parsed decimal points

    @classmethod
    def of(cls, names: Sequence[str], columns: Iterable[pl.Series], first_row: int = 1) -> Table:
        series = list(columns)
        rows = np.arange(first_row, first_row + (len(series[0]) if series else 0), dtype=np.int64)
        return cls([name.strip() for name in names], series, rows)

    def label(self, index: int) -> str:
        return self.names[index] or f"column {index + 1}"

    def keep(self, rows: NDArray[np.bool_]) -> None:
        if not rows.all():
            mask = pl.Series(rows)
            self.columns = [column.filter(mask) for column in self.columns]
            self.rows = self.rows[rows]


@dataclass(frozen=True)
class Header:
    names: list[str]
    has_target: bool
    start: int  # the index of the first row of data
    notes: list[str]


def find_header(rows: Sequence[Sequence[str]], target: str | None) -> Header:
    """The row with the most words among those that name the target, or else among all."""
    wanted = fold(target or "")
    naming = [
        index
        for index, row in enumerate(rows)
        if wanted and len(row) > 1 and wanted in fold(" ".join(row)) and wanted in map(fold, row)
    ]
    if looks_numeric(wanted):  # a year can be a name, but below a full row of words it is data
        worded = {len(row): i for i, row in reversed([*enumerate(rows)]) if all(map(is_word, row))}
        naming = [index for index in naming if index < worded.get(len(rows[index]), len(rows))]
    at = max(naming or range(min(len(rows), 30)), key=lambda index: sum(map(is_word, rows[index])))
    notes = []
    if titles := sum(any(cell.strip() for cell in row) for row in rows[:at]):
        notes.append(f"Skipped {counted(titles, 'row')} above the header, which is row {at + 1}.")
    start = at + 1
    if start + 1 < len(rows) and _holds_units(rows[start], rows[start + 1]):
        start += 1
        notes.append(f"Skipped row {start}, which holds units or labels and no numbers.")
    return Header(list(rows[at]), bool(naming), start, notes)


def _holds_units(row: Sequence[str], below: Sequence[str]) -> bool:
    over_numbers = [cell for cell, under in zip(row, below, strict=False) if looks_numeric(under)]
    return (
        len(over_numbers) > 1
        and any(map(is_word, over_numbers))
        and not any(cell.strip()[:1].isdigit() or looks_numeric(cell) for cell in over_numbers)
    )


def text_columns(rows: Iterable[Sequence[str]], width: int) -> list[pl.Series]:
    """Rows as columns, padded or cut to the width. Batches keep few Python strings alive."""
    columns = [pl.Series(dtype=pl.String) for _ in range(width)]
    padded = (row if len(row) == width else [*row, *[""] * width][:width] for row in rows)
    while batch := list(islice(padded, max(1, 500_000 // width))):
        require_memory(100 * width * len(batch), "reading further")
        for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
            column.append(pl.Series(cells, dtype=pl.String))
    return columns

"""Read delimited text with Polars, where that is sure to give what the csv module would."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import polars as pl

from linbench.datasets.layout import Layout
from linbench.datasets.memory import require_memory
from linbench.datasets.spelling import MISSING, PLAIN, looks_numeric, shows_decimal
from linbench.datasets.table import Table

_MISSING = {spelling for word in MISSING for spelling in (word, word.lower())}


class Irregular(Exception):
    """Polars cannot read this file, or might misread it."""


def read_regular(source: Path | bytes, layout: Layout, decimal: str | None) -> Table:
    width = len(layout.header.names)
    if (
        layout.separator == " "
        or not layout.separator.isascii()
        or layout.usual_width != width
        or not layout.sample
        or any(line.endswith("\r") for line in layout.lines)
    ):
        raise Irregular
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    below = layout.lines[layout.lines_above :]
    rows = size * len(below) // sum(map(len, below))
    sample = list(zip(*(row for row in layout.sample if len(row) == width), strict=True))
    commas = any(looks_numeric(cell) for cells in sample for cell in cells if "," in cell)
    if decimal is None and commas:
        decimal = ","  # or thousands: either way, the marks have to be weighed as text
    elif decimal is None and layout.separator == ",":
        decimal = "."
    types = [_type(cells, decimal) for cells in sample]
    seen = {cell for cells in sample for cell in cells} & _MISSING

    # Each attempt is strict, so a cell that the sample did not foresee leads to the next.
    # The first is the quickest: every word for a missing value costs a comparison a cell.
    text: list[type[pl.DataType]] = [pl.String] * width
    for kinds, missing in (types, seen), (types, _MISSING), (text, set()):
        cell_bytes = sum(48 if kind is pl.String else 16 for kind in kinds)
        require_memory(rows * cell_bytes, f"reading about {rows:,} rows of {width:,} columns")
        words = sorted(missing - {""})
        try:
            frame = pl.read_csv(
                source,
                has_header=False,
                skip_lines=layout.lines_above,
                separator=layout.separator,
                schema={f"column_{index + 1}": kind for index, kind in enumerate(kinds)},
                null_values=words or None,
                glob=False,
            )
        except pl.exceptions.PolarsError:
            continue
        blank_lines = _check_rows(source, frame, layout)
        if words and _null_rows(frame) > blank_lines:
            continue  # a row of NAs is to be counted, and an empty row is not
        table = layout.table(frame.get_columns())
        table.has_points = any(
            kind is pl.Float64 and any(shows_decimal(cell, ".") for cell in cells)
            for kind, cells in zip(kinds, sample, strict=True)
        )
        return table
    raise Irregular


def _type(cells: tuple[str, ...], decimal: str | None) -> type[pl.DataType]:
    """A numeric type, if every cell that Polars would accept under it has only one meaning."""
    filled = [cell for cell in cells if cell not in _MISSING]
    if not filled or not all(map(PLAIN.fullmatch, filled)):
        return pl.String
    if decimal == "." or not decimal and any(shows_decimal(cell, ".") for cell in filled):
        return pl.Float64
    return pl.Int64 if all(cell.lstrip("-").isdigit() for cell in filled) else pl.String


def _null_rows(frame: pl.DataFrame) -> int:
    if not all(column.has_nulls() for column in frame):
        return 0
    return int(frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item())


def _check_rows(source: Path | bytes, frame: pl.DataFrame, layout: Layout) -> int:
    """Count the blank lines, and raise for what Polars lets pass.

    It pads a short row with nulls, which shows in the number of separators, and it takes a
    quote after a space or a lone carriage return for text.
    """
    texts = [column for column in frame if column.dtype == pl.String]
    suspects = [column for column in texts if column.str.contains_any(['"', "\r"]).any()]
    if any(column.str.contains(r'^ +"|\r[^\n]|\r$').any() for column in suspects):
        raise Irregular
    if not frame[:, -1].has_nulls():
        return 0
    separator, above = layout.separator, layout.lines[: layout.lines_above]
    data = np.frombuffer(source, "u1") if isinstance(source, bytes) else np.memmap(source, mode="r")
    pieces = (np.asarray(data[start : start + (1 << 18)]) for start in range(0, len(data), 1 << 18))
    found = sum(int(np.count_nonzero(piece == ord(separator))) for piece in pieces)
    found -= "".join(above).count(separator)
    found -= sum(int(column.str.count_matches(separator, literal=True).sum()) for column in texts)
    lacking = frame.height * (frame.width - 1) - found
    if not lacking:
        return 0
    blank_lines = len(re.findall(rb"\n(?=\r?\n)", data.data))
    blank_lines -= sum(not line.strip("\r\n") for line in above[1:])
    if lacking != blank_lines * (frame.width - 1) or blank_lines > _null_rows(frame):
        raise Irregular
    return blank_lines

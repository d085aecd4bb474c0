"""Read CSV and its relatives. Rows that Polars would misread are rewritten."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from linbench.datasets.files.layout import Layout, find_layout
from linbench.datasets.files.rows import CELL_END, UNCLOSED, plain_rows
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.memory import require_memory
from linbench.datasets.names import counted
from linbench.datasets.options import ReadingOptions
from linbench.datasets.spelling import PLAIN, is_word, shown_marks


def read_delimited(text: bytes, options: ReadingOptions) -> Sheet:
    if options.predicts:  # every row counts, but blank lines at the end are none
        text = text.rstrip(b"\r\n") + b"\n"
    layout = find_layout(text, options)
    names, start, separator = layout.header.names, layout.header.start, layout.separator
    table = Sheet(names, [], start + 1, layout.header.notes, separator=separator, for_people=True)
    if not options.predicts:  # a wrong name should not have to wait for a large file
        table.target_labels(options.target)
    rows = len(text) * layout.head_rows // len(layout.head)
    require_memory(40 * rows * len(names), f"reading about {rows:,} rows")

    parse = partial(_parse, types=_column_types(layout, options.decimal))
    rows_are_lines = layout.head_rows == len(layout.head.splitlines())
    if separator != " " and separator.isascii() and rows_are_lines:
        with suppress(pl.exceptions.PolarsError, OSError):
            frame = parse(text, separator=separator, skip_lines=start)
            if not _may_be_misread(frame, text, layout):
                return replace(table, columns=frame.get_columns())
    plain = _even_rows(plain_rows(text, separator)[start:], layout).str.join("\n").item()
    text = f"{CELL_END * (len(names) - 1)}\n{plain}\n".encode()  # the first row sets the width
    frame = parse(text, separator=CELL_END, quote_char=None, truncate_ragged_lines=True)
    return replace(table, columns=frame[1:].get_columns())


def _column_types(layout: Layout, decimal: str | None) -> dict[str, Any]:
    """Text, but floats where the first rows show a decimal point: that halves the time."""
    types = {}
    for index in range(len(layout.header.names)):
        cells = [row[index] for row in layout.sample[:100] if index < len(row) and row[index]]
        is_float = all(map(PLAIN.fullmatch, cells)) and shown_marks(cells)["."] and decimal != ","
        types[f"column_{index}"] = pl.Float64 if is_float else pl.String
    return types


def _parse(text: bytes, types: dict[str, Any], **form: Any) -> pl.DataFrame:
    with suppress(pl.exceptions.ComputeError):  # a cell further down is no plain number
        return pl.read_csv(text, has_header=False, schema=types, **form)
    return pl.read_csv(text, has_header=False, schema=dict.fromkeys(types, pl.String), **form)


def _may_be_misread(frame: pl.DataFrame, text: bytes, layout: Layout) -> bool:
    """Polars takes a quote after a space for text, and pads a short row with nulls."""
    line = pl.first()
    if b'"' in text:
        if any(cells.str.contains('"').any() for cells in frame.select(pl.col(pl.String))):
            return True
        line = line.str.replace_all('"[^"]*"', "0")
    if not frame[:, -1].has_nulls():
        return False
    is_short = line.str.count_matches(layout.separator, literal=True) < frame.width - 1
    lines = pl.scan_lines(text).slice(layout.header.start)
    return bool(lines.select((is_short & (line != "")).any()).collect().item())


def _even_rows(rows: pl.Series, layout: Layout) -> pl.Series:
    """Blank the comments, and refuse a row whose cells do not line up with the header's."""
    names = layout.header.names
    named = max(index for index, name in enumerate(names, 1) if name.strip())
    allowed = [*range(named, len(names) + 1), max(named, layout.width)]
    widths = rows.str.count_matches(CELL_END, literal=True) + 1
    trimmed = rows.str.strip_chars_end(CELL_END + " \t")
    fits = trimmed.str.count_matches(CELL_END, literal=True) < len(names)
    comments = []
    for at in ((trimmed != "") & ~(widths.is_in(allowed) & fits)).arg_true():
        row, where = rows[at], f"row {layout.header.start + at + 1}"
        if row == UNCLOSED:
            raise ValueError(f"{where} has a quote that is not closed at the end of its cell")
        if row.startswith(("# ", "#" + CELL_END)):
            comments.append(at)
        elif widths[at] > 1 or not is_word(row) or set(row) & set(";\t|"):  # else it is a remark
            raise ValueError(
                f"{where} has {counted(widths[at], 'cell')} but the header has {len(names)}, "
                f"when split at {layout.separator!r}. Correct the row, put quotes around "
                "cells that contain the separator, or name another --separator"
            )
    return rows.scatter(comments, "")

"""Read CSV and its relatives: with Polars where the file is regular, and otherwise with csv."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from linbench.datasets.layout import Layout, find_layout, first_lines
from linbench.datasets.memory import require_memory
from linbench.datasets.names import counted
from linbench.datasets.spelling import AMBIGUOUS, MISSING, is_word
from linbench.datasets.table import Table, text_columns

_PLAIN = re.compile(r" *[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_MISSING = {spelling for word in MISSING for spelling in (word, word.lower())}


class _Irregular(Exception):
    """Polars cannot read this file, or might read it differently from the csv module."""


def read_delimited(
    path: Path, target: str | None, separator: str | None, decimal: str | None, encoding: str | None
) -> Table:
    if encoding is None:
        with (
            suppress(_Irregular, UnicodeError),
            path.open(encoding="utf-8-sig", newline="") as file,
        ):
            return _read_regular(path, file, target, separator, decimal)
    require_memory(4 * path.stat().st_size, "decoding the file")
    data = _decode(path.read_bytes(), encoding).lstrip("\ufeff").encode()
    with suppress(_Irregular):
        return _read_regular(data, _stream(data), target, separator, decimal)
    return _read_irregular(data, target, separator)


def _decode(data: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    if encoding:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not read this file: {error}") from None
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    if match is None:
        raise ValueError("this is not UTF-8, UTF-16 or Windows-1252 text; name its --encoding")
    return str(match)


def _stream(data: bytes) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _read_regular(
    source: Path | bytes, text: TextIO, target: str | None, mark: str | None, decimal: str | None
) -> Table:
    lines = first_lines(text)
    layout = find_layout(lines, target, mark)
    width = layout.usual_width
    if (
        not layout.header.has_target
        or layout.separator == " "
        or not layout.separator.isascii()
        or width != len(layout.header.names)
        or any(line.endswith("\r") for line in lines)
    ):
        raise _Irregular
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    rows = size * len(layout.sample) // max(1, sum(map(len, lines[layout.lines_above :])))
    sample = [row for row in layout.sample if len(row) == width]
    types = [_type(cells, layout.separator, decimal) for cells in zip(*sample, strict=True)]
    if pl.String in types and any("," in cell for row in sample for cell in row):
        types = [_type(cells, None, decimal) for cells in zip(*sample, strict=True)]
    seen = _MISSING.intersection(cell for row in sample for cell in row)

    # Each attempt is strict, so a cell that the sample did not foresee leads to the next.
    for kinds, missing in (types, seen), (types, _MISSING), ([pl.String] * width, set()):
        cell_bytes = sum(32 if kind is pl.String else 16 for kind in kinds)
        require_memory(rows * cell_bytes, f"reading about {rows:,} rows of {width:,} columns")
        try:
            frame = _parse(source, layout, kinds, missing)
        except pl.exceptions.PolarsError:
            continue
        _require_regular(source, frame, layout.separator, lines[: layout.lines_above])
        table = _table(layout, frame.get_columns())
        table.has_points = any(
            kind is pl.Float64 and any(map(_has_decimal_point, cells))
            for kind, cells in zip(kinds, zip(*sample, strict=True), strict=False)
        )
        return table
    raise _Irregular


def _type(cells: tuple[str, ...], separator: str | None, decimal: str | None) -> type[pl.DataType]:
    """A numeric type, if every cell that Polars would accept under it has only one meaning."""
    filled = [cell for cell in cells if cell not in _MISSING]
    if not filled or not all(map(_PLAIN.fullmatch, filled)):
        return pl.String
    if decimal == "." or not decimal and (separator == "," or any(map(_has_decimal_point, filled))):
        return pl.Float64
    return pl.Int64 if all(cell.lstrip(" -").isdigit() for cell in filled) else pl.String


def _has_decimal_point(cell: str) -> bool:
    return "." in cell and not re.match(AMBIGUOUS, cell.strip())


def _parse(
    source: Path | bytes, layout: Layout, types: list[type[pl.DataType]], missing: set[str]
) -> pl.DataFrame:
    return pl.read_csv(
        source,
        has_header=False,
        skip_lines=layout.lines_above,
        separator=layout.separator,
        schema={f"column_{index + 1}": kind for index, kind in enumerate(types)},
        null_values=sorted(missing - {""}) or None,
        glob=False,
    )


def _require_regular(
    source: Path | bytes, frame: pl.DataFrame, separator: str, above: list[str]
) -> None:
    """Polars pads a short row with nulls, and takes a quote after a space for text."""
    texts = [column for column in frame if column.dtype == pl.String]
    if frame.is_empty() or any(column.str.contains(r'^ +"|\r').any() for column in texts):
        raise _Irregular
    if not frame[:, -1].has_nulls():
        return
    data = np.frombuffer(source, "u1") if isinstance(source, bytes) else np.memmap(source, mode="r")
    pieces = (data[start : start + (1 << 18)] for start in range(0, len(data), 1 << 18))
    found = sum(int(np.count_nonzero(piece == ord(separator))) for piece in pieces)
    found -= "".join(above).count(separator)
    found -= sum(int(column.str.count_matches(separator, literal=True).sum()) for column in texts)
    if lacking := frame.height * (frame.width - 1) - found:
        blank = len(re.findall(rb"\n(?=\r?\n)", data.data))
        blank -= sum(not line.strip("\r\n") for line in above[1:])
        if lacking != blank * (frame.width - 1):
            raise _Irregular


def _read_irregular(data: bytes, target: str | None, separator: str | None) -> Table:
    layout = find_layout(first_lines(_stream(data)), target, separator)
    names = layout.header.names
    if not layout.header.has_target:  # nothing below matters until the target is found
        return _table(layout, text_columns([], max(1, len(names))))
    return _table(layout, text_columns(_even_rows(_stream(data), layout), len(names)))


def _even_rows(text: TextIO, layout: Layout) -> Iterator[list[str]]:
    for _ in range(layout.lines_above):
        next(text)
    lines = (line.strip() + "\n" for line in text) if layout.separator == " " else text
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    names = layout.header.names
    named = max(index for index, name in enumerate(names, 1) if name.strip())
    widths = {*range(named, len(names) + 1), max(named, layout.usual_width)}
    number = layout.header.start
    try:
        for number, row in enumerate(reader, layout.header.start + 1):
            if len(row) in widths and not "".join(row[len(names) :]).strip():
                yield row
            elif not "".join(row).strip() or row[0].startswith("#") and is_word(row[0]):
                yield []
            elif len(row) == 1 and is_word(row[0]) and not set(row[0]) & set(";\t|"):
                yield row  # a remark
            else:
                raise ValueError(
                    f"row {number} has {counted(len(row), 'cell')} but the header has {len(names)}"
                    f", when split at {layout.separator!r}. Correct the row, put quotes around "
                    "cells that contain the separator, or name another --separator"
                )
    except csv.Error as error:
        raise ValueError(
            f"row {number + 1} has a quote that is not closed at the end of its cell ({error})"
        ) from None


def _table(layout: Layout, columns: list[pl.Series]) -> Table:
    table = Table.of(layout.header.names, columns, layout.header.start + 1)
    table.notes += layout.header.notes
    table.separator = layout.separator
    return table

"""Read CSV and its relatives: with Polars where the file is regular, and otherwise with csv."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from linbench.datasets.layout import Layout, find_layout
from linbench.datasets.memory import require_memory
from linbench.datasets.names import counted
from linbench.datasets.regular import Irregular, read_regular
from linbench.datasets.spelling import is_word
from linbench.datasets.table import Table, text_columns

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_delimited(
    path: Path, target: str | None, separator: str | None, decimal: str | None, encoding: str | None
) -> Table:
    """Without the target in its header, the table is just that header."""
    if encoding is None:  # Polars reads UTF-8 in place, so most files are never decoded here
        with suppress(Irregular, UnicodeError), path.open(encoding="utf-8-sig", newline="") as file:
            layout = find_layout(file, target, separator)
            return (
                read_regular(path, layout, decimal)
                if layout.header.has_target
                else layout.table([])
            )
    require_memory(4 * path.stat().st_size, "decoding the file")
    data = _decode(path.read_bytes(), encoding).lstrip("\ufeff").encode()
    layout = find_layout(_stream(data), target, separator)
    if not layout.header.has_target:
        return layout.table([])
    with suppress(Irregular):
        return read_regular(data, layout, decimal)
    return layout.table(text_columns(_even_rows(_stream(data), layout), len(layout.header.names)))


def _decode(data: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    if encoding:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not read this file: {error}") from None
    # Windows-1252 decodes nearly any bytes, so the order ranks the matches, not how they look.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise ValueError("this is not UTF-8, UTF-16 or Windows-1252 text; name its --encoding")
    return str(match)


def _stream(data: bytes) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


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
            elif not "".join(row).strip() or row[0].startswith("# "):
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

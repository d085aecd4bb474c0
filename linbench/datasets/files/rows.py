"""Rewrite rows as people save them (padded, aligned, loosely quoted) in one plain form."""

from __future__ import annotations

import numpy as np
import polars as pl

CELL_END = "\x1f"  # stands between the cells of a plain row, which has no quoting
UNCLOSED = "\x1e"  # a whole row, in place of one whose quote does not end with its cell
_INSIDE_QUOTES = '(?:[^"]|"")*'


def plain_rows(text: bytes, separator: str) -> pl.Series:
    """A string for each row. A space as the separator stands for any run of spaces and tabs."""
    # The empty line keeps Polars from taking text that starts like "x^2" for a compressed stream.
    rows = pl.read_lines(b"\n" + text).to_series()[1:]
    mark = pl.escape_regex(separator)
    between, padding = f" *{mark} *", " *"
    if separator == " ":
        rows, mark, between, padding = rows.str.strip_chars(), " \t", "[ \t]+", ""
    if b'"' not in text:
        return rows.str.replace_all(between, CELL_END)
    quoted = f'{padding}"({_INSIDE_QUOTES})"{padding}'
    earlier_cells = f'^(?:(?:{quoted}|{padding}(?:[^ "{mark}][^{mark}]*)?){between})*'
    rows = _join_lines(
        rows, f'{earlier_cells}{padding}"{_INSIDE_QUOTES}$', quoted + f"([{mark}]|$)"
    )
    cells = (rows + separator).str.replace_all(
        f"(?:{quoted}|([^{mark}]*)){between}", "${1}${2}" + CELL_END
    )
    return cells.str.strip_suffix(CELL_END).str.replace_all('""', '"', literal=True)


def _join_lines(lines: pl.Series, ends_in_quotes: str, closed_cell: str) -> pl.Series:
    """Make one row of the lines that a quoted cell runs over."""
    openings = lines.str.contains(ends_in_quotes).arg_true().to_list()
    if not openings:
        return lines
    continued = '"' + lines  # each line as it reads from inside a quoted cell
    closings = (~continued.str.contains(ends_in_quotes)).arg_true().to_numpy()
    closes_its_cell = continued.str.contains("^" + closed_cell)
    rows, last = lines.to_list(), -1
    for first in openings:
        if first <= last:
            continue
        following = closings[np.searchsorted(closings, first, side="right") :]
        if len(following) == 0 or not closes_its_cell[int(following[0])]:
            rows[first] = UNCLOSED
            continue
        last = int(following[0])
        rows[first : last + 1] = [" ".join(rows[first : last + 1]), *[None] * (last - first)]
    return pl.Series(rows).drop_nulls()

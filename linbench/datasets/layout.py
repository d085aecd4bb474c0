"""Find a text file's separator and header from its first lines."""

from __future__ import annotations

import csv
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import TextIO

import polars as pl

from linbench.datasets.spelling import is_word
from linbench.datasets.table import HEAD_ROWS, Header, Table, find_header

SEPARATORS = (",", ";", "\t", "|", " ")


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Header
    lines: list[str]  # the first of the file
    lines_above: int  # before the data; a quoted name may span several
    sample: list[list[str]]  # the first rows of data that are not empty

    @property
    def usual_width(self) -> int:
        widths = Counter(map(len, self.sample)).most_common(1)
        return widths[0][0] if widths else len(self.header.names)

    def table(self, columns: list[pl.Series]) -> Table:
        table = Table.of(self.header.names, columns, self.header.start + 1)
        return replace(table, notes=[*self.header.notes], separator=self.separator, is_sheet=True)


def _first_lines(text: TextIO) -> list[str]:
    lines, size = [], 0
    for line in islice(text, HEAD_ROWS):
        lines.append(line)
        size += len(line)
        if size > 500_000 and len(lines) > 20:
            break
    return lines


def find_layout(text: TextIO, target: str | None, separator: str | None) -> Layout:
    lines = _first_lines(text)
    if not any(line.strip() for line in lines):
        raise ValueError("the file is empty")
    present = [mark for mark in SEPARATORS if any(mark in line for line in lines)]
    candidates = [separator] if separator else present or [","]
    layout = max((_layout(lines, target, mark) for mark in candidates), key=_merit)
    if _omits_row_names(layout):
        return replace(layout, header=replace(layout.header, names=["", *layout.header.names]))
    return layout


def _layout(lines: list[str], target: str | None, separator: str) -> Layout:
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # with the wrong separator, a wide row is one overlong cell
        rows.append([])
        ends.append(reader.line_num)
    header = find_header(rows, target)
    sample = [row for row in rows[header.start :] if "".join(row).strip()]
    return Layout(separator, header, lines, ends[header.start - 1], sample)


def _merit(layout: Layout) -> tuple[int, ...]:
    # Titles and names have spaces in them, so a space separates only where nothing else does.
    punctuation = layout.separator != " "
    header = layout.header
    even = layout.usual_width == len(header.names) > 1
    words = sum(map(is_word, header.names))
    return header.has_target and punctuation, even, header.has_target, punctuation, words


def _omits_row_names(layout: Layout) -> bool:
    """R's write.table numbers the rows and gives that column no cell in the header."""
    width = len(layout.header.names) + 1
    return (
        layout.separator != ","  # there, a cell too many may be half of a decimal number
        and len(layout.sample) > 1
        and all(
            len(row) == width and row[0] == str(number) and row[-1].strip()
            for number, row in enumerate(layout.sample, 1)
        )
    )

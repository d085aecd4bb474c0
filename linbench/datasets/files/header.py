"""Find where a table starts among a file's first rows, and what its columns are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from linbench.datasets.names import counted, fold
from linbench.datasets.options import ReadingOptions
from linbench.datasets.spelling import is_word, looks_numeric

HEAD_ROWS = 300  # the header is looked for among this many
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    has_target: bool
    start: int  # the index of the first row of data
    notes: list[str]


def find_header(rows: Sequence[Row], options: ReadingOptions) -> Header:
    """The row that names the target; else the wordiest above the numbers; else there is none."""
    wanted, width = fold(options.target or ""), usual_width(rows)
    first_numbers = _first_row_of_numbers(rows, width)
    naming = [
        index
        for index, row in enumerate(rows)
        if len(row) > 1 and wanted and wanted in fold(" ".join(row)) and wanted in map(fold, row)
    ]
    if looks_numeric(wanted):  # from the first row of numbers on, it is a value
        naming = [index for index in naming if index < first_numbers]
    above = [i for i in range(first_numbers) if len(rows[i]) >= width - 1 and any(rows[i][1:])]
    if naming or above:
        at = max(naming or above, key=lambda index: sum(map(is_word, rows[index])))
        is_named = True
    else:
        at = first_numbers if first_numbers < len(rows) else 0
        numbered = _are_numbered_names(rows[at]) and not wanted.startswith("column ")
        is_named = options.header or numbered or at == 0 and all(map(is_word, rows[0]))

    notes = []
    if titles := sum(any(cell.strip() for cell in row) for row in rows[:at]):
        notes.append(f"Skipped {counted(titles, 'row')} above the table, which is at row {at + 1}.")
    if options.header is False or not is_named:
        names = [f"column {number}" for number in range(1, len(rows[at]) + 1)]
        notes.append(f"Read row {at + 1} as data; --header takes it for the columns' names.")
        return Header(names, False, at, notes)
    start = at + 1
    if start + 1 < len(rows) and _holds_units(rows[start], rows[start + 1]):
        start += 1
        notes.append(f"Skipped row {start}, which holds units or labels and no numbers.")
    return Header(list(rows[at]), bool(wanted) and wanted in map(fold, rows[at]), start, notes)


def usual_width(rows: Sequence[Row]) -> int:
    """That of most rows with a number in them. Of equally common widths, the last seen."""
    with_numbers = [row for row in rows if any(map(looks_numeric, row))] or rows
    return Counter(len(row) for row in reversed(with_numbers)).most_common(1)[0][0]


def _first_row_of_numbers(rows: Sequence[Row], width: int) -> int:
    """The first with no word in a column of numbers. If there is none, the row count."""
    full = {index: row for index, row in enumerate(rows) if len(row) == width}
    numeric = [
        place
        for place, cells in enumerate(zip(*list(full.values())[-20:], strict=True))
        if sum(map(looks_numeric, cells)) >= max(1, sum(map(is_word, cells)))
    ]
    for index, row in full.items():
        cells = [row[place] for place in numeric]
        if any(map(looks_numeric, cells)) and not any(map(is_word, cells)):
            return index
    return len(rows)


def _are_numbered_names(row: Row) -> bool:
    """Years in order, or the 0, 1, 2 that pandas writes for columns without names."""
    cells = [cell.strip() for cell in row if looks_numeric(cell)]
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    numbers = list(map(int, cells))
    are_years = numbers == sorted(set(numbers)) and numbers[0] >= 1800 and numbers[-1] <= 2200
    return are_years or len(numbers) > 2 and numbers == list(range(len(numbers)))


def _holds_units(row: Row, below: Row) -> bool:
    cells = [cell for cell, under in zip(row, below, strict=False) if looks_numeric(under)]
    has_digits = any(cell.strip()[:1].isdigit() or looks_numeric(cell) for cell in cells)
    return len(cells) > 1 and any(map(is_word, cells)) and not has_digits

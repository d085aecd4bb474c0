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
    least = 1 if options.predicts and width == 1 else 2  # cells; a title has one
    naming = [i for i, row in enumerate(rows) if len(row) >= least and options.names_target(row)]
    if looks_numeric(wanted):  # from the first row of numbers on, it is a value
        naming = [index for index in naming if index < first_numbers]
    above = [i for i in range(first_numbers) if len(rows[i]) >= width - 1 and any(rows[i][1:])]
    if naming or above:
        at = max(naming or above, key=lambda index: sum(map(is_word, rows[index])))
        is_named = True
    else:
        at = first_numbers if first_numbers < len(rows) else 0
        numbered = _are_numbered_names(rows[at], rows[at + 1 : at + 20], options)
        if numbered and options.header is None and wanted.startswith("column "):
            raise ValueError(f"row {at + 1} could hold names or data; pass --header or --no-header")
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
    return Header(list(rows[at]), options.names_target(rows[at]), start, notes)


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


def _are_numbered_names(row: Row, below: Sequence[Row], options: ReadingOptions) -> bool:
    """Whole numbers in order, such as years, wavelengths or the 0, 1, 2 that pandas writes."""
    cells = {place: cell.strip() for place, cell in enumerate(row) if looks_numeric(cell)}
    if len(set(cells.values())) < max(2, len(cells)) or not "".join(cells.values()).isdecimal():
        return False
    numbers = list(map(int, cells.values()))
    has_word = any(map(is_word, row))
    are_years = min(numbers) >= 1800 and max(numbers) <= 2200
    if options.names_target(row):
        return are_years or has_word or numbers == list(range(len(numbers)))
    under = [each[place].strip() for each in below for place in cells if place < len(each)]
    differ = not any(cell.isdecimal() and len(cell) == len(str(numbers[0])) for cell in under)
    return differ and (are_years or numbers == list(range(len(numbers))))


def _holds_units(row: Row, below: Row) -> bool:
    cells = [cell for cell, under in zip(row, below, strict=False) if looks_numeric(under)]
    has_digits = any(cell.strip()[:1].isdigit() or looks_numeric(cell) for cell in cells)
    return len(cells) > 1 and any(map(is_word, cells)) and not has_digits

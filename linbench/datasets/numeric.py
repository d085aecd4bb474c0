"""Read a table's numeric columns under one decimal mark, or name the cell at fault."""

from __future__ import annotations

import math
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from linbench.datasets import spelling
from linbench.datasets.names import quoted
from linbench.datasets.numerals import OTHER_MARK, Numerals, find_numerals, read_plain
from linbench.datasets.table import Table


def read_numbers(table: Table, wanted: list[int], decimal: str | None) -> dict[int, pl.Series]:
    """The numeric ones among these columns, as finite floats, null where a value is missing."""
    numbers, texts = {}, {}
    for index in wanted:
        column = table.columns[index]
        if isinstance(column.dtype, pl.Categorical | pl.Enum):
            column = table.columns[index] = column.cast(pl.String)
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            numbers[index] = column.cast(pl.Float64)
        elif column.dtype == pl.String:
            texts[index] = column
    votes = Counter({".": int(table.has_points)})
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        plain = pool.map(lambda cells: read_plain(cells, decimal), texts.values())
        for index, result in zip(list(texts), list(plain), strict=True):
            if result:
                numbers[index], marks = result
                votes += marks
                del texts[index]
        found = zip(texts, pool.map(find_numerals, texts.values()), strict=True)
        columns = {index: column for index, column in found if column}
    witnesses = list(columns.values())
    if not decimal and any(column.ambiguous.any() for column in witnesses):
        # A column that is left out still shows which decimal mark the file uses.
        unused = [
            c for i, c in enumerate(table.columns) if i not in wanted and c.dtype == pl.String
        ]
        witnesses += filter(None, map(find_numerals, unused))
    votes = sum((column.votes for column in witnesses), +votes)
    for index, numerals in columns.items():
        mark = decimal or _settle_mark(table, index, numerals, votes)
        numbers[index] = _parse(table, index, numerals, mark)
    for index, values in numbers.items():
        if not math.isfinite(values.sum()):
            if (infinite := values.is_infinite()).any():
                raise cell_error(table, index, infinite.arg_true()[0], "is not finite")
            numbers[index] = values.fill_nan(None)
    return numbers


def _parse(table: Table, index: int, column: Numerals, mark: str) -> pl.Series:
    wrong = ~column.digits.str.contains(spelling.number(mark))
    if wrong.any():
        at = wrong.arg_true()[0]
        if re.match(spelling.number(OTHER_MARK[mark]), column.digits[at]):
            fault = f"is no number where the decimal mark (--decimal) is {mark!r}"
        else:
            fault = "is not a number" + (f" in {quoted(column.unit)}" if column.unit else "")
        raise cell_error(table, index, at, fault)
    if column.unit:
        table.notes.append(f"Read {quoted(table.label(index))} in {quoted(column.unit)}.")
    digits = column.digits.str.replace_all(f"[{OTHER_MARK[mark]} '’]", "")
    return digits.str.replace(",", ".", literal=True).cast(pl.Float64)


def _settle_mark(table: Table, index: int, column: Numerals, votes: Counter[str]) -> str:
    """The column's decimal mark, given how many cells in the file show each."""
    own = column.votes.most_common(1)[0][0] if column.votes else None
    doubtful = column.digits.filter(column.ambiguous)
    # A column that shows both marks has a wrong cell, which parsing will name.
    if doubtful.is_empty() or len(column.votes) > 1:
        return own or "."
    points = doubtful.str.contains(".", literal=True)
    if (
        own
        and column.votes[own] >= len(doubtful)
        and doubtful.str.contains(own, literal=True).all()
    ):
        return own
    if "," not in votes and (votes or table.separator == "," and points.all()):
        return "."
    # One stray 3,5 must not scale a whole column by a thousand.
    enough = 1 if table.separator == ";" and not points.any() else 2
    if "." not in votes and votes[","] >= enough and not (points.any() and table.separator == ","):
        return ","
    at = column.ambiguous.arg_true()[0]
    raise ValueError(
        f"{_cell(table, index, at)} could have a decimal mark or a thousands separator; "
        "say which mark is the decimal one with --decimal . or --decimal ,"
    )


def cell_error(table: Table, index: int, at: int, fault: str) -> ValueError:
    return ValueError(
        f"{_cell(table, index, at)} {fault}. Correct the cell, empty it to leave the row out, "
        "or leave the column out with --drop"
    )


def _cell(table: Table, index: int, at: int) -> str:
    value = quoted(str(table.columns[index][at]))
    return f"row {table.rows[at]}, column {quoted(table.label(index))}: {value}"

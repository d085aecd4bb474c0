"""Read a table's numeric columns under one decimal mark, or name the cell at fault."""

from __future__ import annotations

import math
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl

from linbench.datasets import spelling
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.names import quoted
from linbench.solvers.inputs import require_distinguishable

OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Numerals:
    """A column's cells reduced to a sign and digits, before the decimal mark is settled."""

    digits: pl.Series  # null where a value is missing, empty where it is no number
    votes: Counter[str]  # cells that are numbers under only one mark, by that mark
    unit: str = ""
    values: pl.Series | None = None  # where the column alone leaves no doubt


def read_numbers(table: Sheet, wanted: list[int], decimal: str | None) -> dict[int, pl.Series]:
    """The numeric ones among these columns, as finite floats, null where a value is missing."""

    def recognize(index: int) -> Numerals | None:
        cells = table.columns[index]
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            parsed_points = Counter("." if table.for_people else "")
            return Numerals(cells, parsed_points, values=cells.cast(pl.Float64))
        if cells.dtype != pl.String:
            return None
        return _bare_numerals(cells, decimal) or _any_numerals(cells)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        found = dict(zip(wanted, pool.map(recognize, wanted), strict=True))
    if any(column and column.values is None for column in found.values()):
        # A column that is left out still shows which decimal mark the file uses.
        found |= {i: recognize(i) for i in range(len(table.columns)) if i not in found}
    votes = sum((column.votes for column in found.values() if column), Counter())
    numbers = {}
    for index in wanted:
        if column := found[index]:
            values = column.values
            if values is None:
                mark = decimal or _settle_mark(table, index, column, votes)
                values = _parse(table, index, column, mark)
            numbers[index] = _checked(table, index, values)
    return numbers


def _bare_numerals(cells: pl.Series, decimal: str | None) -> Numerals | None:
    """The quick way, for plain numbers whose first rows show the only mark in the column."""
    head = [cell.strip() for cell in cells.head(100).drop_nulls()]
    plain = [cell for cell in head if spelling.PLAIN.fullmatch(cell.replace(",", "."))]
    votes = spelling.shown_marks(plain)
    mark = decimal or next(iter(votes), None)
    if not plain or mark != "." and cells.str.contains(".", literal=True).any():
        return None
    pointed = cells.str.replace(",", ".", literal=True) if mark == "," else cells
    values = pointed.cast(pl.Float64, strict=False)
    if spelling.tidy(cells.filter(values.is_null()), spelling.MISSING_NUMBER).count():
        return None
    return Numerals(cells, votes, values=values)


def _any_numerals(cells: pl.Series) -> Numerals | None:
    """None for a column of text: one where fewer than half of the filled cells are numbers."""
    if not cells.str.contains(r"\d").any():
        return None
    digits, unit = spelling.tidy(cells, spelling.MISSING_NUMBER), ""
    point, comma = (digits.str.contains(spelling.number(mark)) for mark in ".,")
    # One stand-in, such as a dash, makes no category of the numbers beside it, however common.
    is_number = point | comma
    stand_in = digits.filter(~is_number).n_unique() == 1 and digits.drop_nulls().n_unique() > 3
    if not is_number.all() and not stand_in:
        half = digits.count() / 2
        dates, dressed = (digits.str.contains(each) for each in (spelling.DATE, spelling.DRESSED))
        if dates.sum() >= half or dressed.sum() < half:
            return None
        parts = digits.str.extract_groups(spelling.DRESSED).struct.unnest()
        ranks, words = parts.drop_nulls("digits")["digits", "suffix"].unique()
        is_scale = len(words) > 1 or ranks[0].endswith(".")
        if is_scale and words.is_unique().all() and not words.has_nulls():
            return None  # labels such as "1. Male", whose word always has the same number
        digits, unit = _undress(digits, parts.fill_null(""))
        point, comma = (digits.str.contains(spelling.number(mark)) for mark in ".,")
        if (point | comma).sum() < half and not unit:
            return None  # telephone numbers, versions and the like
    votes = Counter({".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())})
    return Numerals(digits, +votes, unit)


def _undress(cells: pl.Series, parts: pl.DataFrame) -> tuple[pl.Series, str]:
    """Signed digits, and the column's unit. A cell in any other unit is no number."""
    units = (parts["prefix"] + parts["suffix"].str.strip_chars()).filter(parts["digits"] != "")
    unit: str = units.mode().sort()[-1]
    cell_unit = pl.col("prefix") + pl.col("suffix").str.strip_chars()
    same_unit = cell_unit == unit
    if re.search(spelling.CURRENCY, unit):  # a bare 0 among dollars leaves no doubt
        same_unit |= cell_unit == ""
    # Two signs, as in (-5), make no number.
    sign = pl.col("open").replace("(", "-") + pl.col("sign") + pl.col("minus")
    sound = same_unit & ((pl.col("open") == "") == (pl.col("close") == ""))
    digits = parts.select(pl.when(sound).then(sign + pl.col("digits")).otherwise(pl.lit("")))
    return digits.to_series().set(cells.is_null(), None), unit


def _parse(table: Sheet, index: int, column: Numerals, mark: str) -> pl.Series:
    wrong = ~column.digits.str.contains(spelling.number(mark))
    if wrong.any():
        at = wrong.arg_true()[0]
        if re.match(spelling.number(OTHER_MARK[mark]), column.digits[at]):
            fault = f"is no number where the decimal mark (--decimal) is {mark!r}"
        else:
            fault = "is not a number" + (f" in {quoted(column.unit)}" if column.unit else "")
        raise table.cell_error(index, at, fault)
    if column.unit:
        table.units[index] = column.unit
        table.notes.append(f"Read {quoted(table.labels[index])} in {quoted(column.unit)}.")
    digits = column.digits.str.replace_all(f"[{OTHER_MARK[mark]} '’]", "")
    return digits.str.replace(",", ".", literal=True).cast(pl.Float64)


def _settle_mark(table: Sheet, index: int, column: Numerals, votes: Counter[str]) -> str:
    """The column's decimal mark, given how many cells in the file show each."""
    own = column.votes.most_common(1)[0][0] if column.votes else None
    ambiguous = column.digits.str.contains(spelling.AMBIGUOUS)
    doubtful = column.digits.filter(ambiguous)
    # A column that shows both marks has a wrong cell, which parsing will name.
    if doubtful.is_empty() or len(column.votes) > 1:
        return own or "."
    points = doubtful.str.contains(".", literal=True)
    if own and len(doubtful) <= column.votes[own] and (points == (own == ".")).all():
        return own
    if "," not in votes and (votes or table.separator == "," and points.all()):
        return "."
    # One stray 3,5 must not scale a whole column by a thousand.
    enough = 1 if table.separator == ";" and not points.any() else 2
    if "." not in votes and votes[","] >= enough and not (points.any() and table.separator == ","):
        return ","
    at = ambiguous.arg_true()[0]
    raise ValueError(
        f"{table.cell(index, at)} could have a decimal mark or a thousands separator; "
        "say which mark is the decimal one with --decimal . or --decimal ,"
    )


def _checked(table: Sheet, index: int, values: pl.Series) -> pl.Series:
    if not math.isfinite(values.sum()):
        if (infinite := values.is_infinite()).any():
            raise table.cell_error(index, infinite.arg_true()[0], "is not finite")
        values = values.fill_nan(None)
    if (values.head(100).abs() > 2**53).any():
        whole = table.columns[index].cast(pl.Int128, strict=False).drop_nulls().to_list()
        require_distinguishable(whole, np.dtype(float), f"column {quoted(table.labels[index])}")
    return values

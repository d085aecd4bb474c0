"""Turn columns of text into numbers, under one decimal mark, or name the cell at fault."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from linbench.datasets import spelling
from linbench.datasets.names import quoted
from linbench.datasets.table import Table

OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Numerals:
    """A column's cells reduced to a sign and digits, before the decimal mark is settled."""

    digits: pl.Series  # null where the value is missing, and empty where it is no number
    unit: str
    votes: Counter[str]  # cells that are numbers under only one mark, by that mark
    ambiguous: pl.Series  # where 1.234 or 1,234 stands


def tidy(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Without surrounding spaces and typographic forms, and null where a value is missing."""
    if cells.str.contains(r"[^ -~]").any():
        # Superscripts would become digits, and turn 10² into 102.
        cells = cells.str.replace_all(r"([0-9])([\p{No}])", "${1}^${2}").str.normalize("NFKC")
        cells = cells.str.replace_all(r"[\x00\p{Cf}]", "").str.replace_all("[−–]", "-")
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in([word.lower() for word in missing]), None)


def find_numerals(cells: pl.Series) -> Numerals | None:
    """None for a column of text: one where fewer than half of the filled cells are numbers."""
    if not cells.str.contains(r"\d").any():
        return None
    digits, unit = tidy(cells, spelling.MISSING_NUMBER), ""
    point, comma = (digits.str.contains(spelling.number(mark)) for mark in ".,")
    if not (point | comma).all():
        if 2 * digits.str.contains(spelling.DATE).sum() >= digits.count():
            return None
        if 2 * digits.str.contains(spelling.DRESSED).sum() < digits.count():
            return None
        digits, unit = _undress(digits)
        point, comma = (digits.str.contains(spelling.number(mark)) for mark in ".,")
        if 2 * (point | comma).sum() < digits.count() and not unit:
            return None  # telephone numbers, versions and the like
    votes = Counter({".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())})
    return Numerals(digits, unit, +votes, digits.str.contains(spelling.AMBIGUOUS))


def _undress(cells: pl.Series) -> tuple[pl.Series, str]:
    """Signed digits, and the column's unit. A cell in any other unit is no number."""
    parts = cells.str.extract_groups(spelling.DRESSED).struct.unnest().fill_null("")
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


def parse(
    table: Table, columns: dict[int, Numerals], decimal: str | None, witnesses: list[Numerals]
) -> dict[int, pl.Series]:
    votes = sum((column.votes for column in [*columns.values(), *witnesses]), Counter[str]())
    votes["."] += table.has_points
    values = {}
    for index, column in columns.items():
        mark = decimal or _settle_mark(table, index, column, +votes)
        wrong = ~column.digits.str.contains(spelling.number(mark))
        if wrong.any():
            at = wrong.arg_true()[0]
            if column.digits[at : at + 1].str.contains(spelling.number(OTHER_MARK[mark]))[0]:
                fault = f"is no number where the decimal mark (--decimal) is {mark!r}"
            else:
                fault = "is not a number" + (f" in {quoted(column.unit)}" if column.unit else "")
            raise cell_error(table, index, at, fault)
        digits = column.digits.str.replace_all(f"[{OTHER_MARK[mark]} '’]", "")
        values[index] = digits.str.replace(",", ".", literal=True).cast(pl.Float64)
        if column.unit:
            table.notes.append(f"Read {quoted(table.label(index))} in {quoted(column.unit)}.")
    return values


def _settle_mark(table: Table, index: int, column: Numerals, votes: Counter[str]) -> str:
    own = column.votes.most_common(1)[0][0] if column.votes else None
    if not column.ambiguous.any():
        return own or "."
    doubtful = column.digits.filter(column.ambiguous)
    has_points = doubtful.str.contains(".", literal=True).any()
    if own and (len(column.votes) > 1 or doubtful.str.contains(own, literal=True).all()):
        return own
    if "," not in votes and (votes or table.separator == "," and "," not in "".join(doubtful)):
        return "."
    # One stray 3,5 must not multiply a column of 1.234s by a thousand.
    if (
        "." not in votes
        and votes
        and not (has_points and (votes[","] < 2 or table.separator == ","))
    ):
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

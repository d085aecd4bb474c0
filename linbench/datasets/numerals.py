"""Recognize the numbers in a column of text."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from linbench.datasets import spelling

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
        parts = digits.str.extract_groups(spelling.DRESSED).struct.unnest()
        if _are_labels(parts.drop_nulls("digits")):
            return None
        digits, unit = _undress(digits, parts.fill_null(""))
        point, comma = (digits.str.contains(spelling.number(mark)) for mark in ".,")
        if 2 * (point | comma).sum() < digits.count() and not unit:
            return None  # telephone numbers, versions and the like
    votes = Counter({".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())})
    return Numerals(digits, unit, +votes, digits.str.contains(spelling.AMBIGUOUS))


def _are_labels(parts: pl.DataFrame) -> bool:
    """In "1 Poor", "2 Fair" and "3 Good", a word always comes with the same number."""
    words = parts["suffix"]
    return not words.has_nulls() and 1 < words.n_unique() == parts.n_unique(["digits", "suffix"])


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


def read_plain(cells: pl.Series, decimal: str | None) -> tuple[pl.Series, Counter[str]] | None:
    """A short cut for bare numbers, where the first rows show the only mark in the column."""
    head = cells.head(100).drop_nulls().to_list()
    shown = Counter(
        mark
        for cell in head
        for mark in ".,"
        if spelling.shows_decimal(cell.strip(), mark) and cell != "."
    )
    mark = decimal or next(iter(shown), None)
    if (
        not decimal
        and sum(bool(re.match(spelling.AMBIGUOUS, cell)) for cell in head) > shown.total()
    ):
        return None
    if not any(spelling.PLAIN.fullmatch(cell.replace(",", ".")) for cell in head):
        return None
    if cells.str.contains_any([OTHER_MARK[mark]] if mark else [".", ","]).any():
        return None
    pointed = cells.str.replace(",", ".", literal=True) if mark == "," else cells
    values = pointed.cast(pl.Float64, strict=False)
    if tidy(cells.filter(values.is_null()), spelling.MISSING_NUMBER).count():
        return None
    return values, shown

"""How people write numbers, dates and missing values. The patterns suit both re and Polars."""

from __future__ import annotations

import re
from collections import Counter

import polars as pl

MISSING = ("", "?", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "\\N")
# "None" is a fair level of a text column, so these are missing only among numbers.
MISSING_NUMBER = (*MISSING, "None", ".", "N.A.", "-NaN")

# A decimal point with three digits after it could as well separate thousands.
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def shown_marks(numbers: list[str]) -> Counter[str]:
    """How many have each decimal mark. Empty unless those outnumber the ambiguous ones."""
    clear = [cell for cell in numbers if not re.match(AMBIGUOUS, cell)]
    votes = Counter(mark for cell in clear for mark in ".," if mark in cell)
    return votes if votes.total() >= len(numbers) - len(clear) else Counter()


def number(decimal: str) -> str:
    """Numbers with this decimal mark, whose thousands may be grouped (the Indian way too)."""
    other = "," if decimal == "." else "."
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


CURRENCY = r"[$€£¥₹₩₽]"
_SYMBOL = r"%|°[CF]?|[kmc]?m[23]?|[km]?g|m?[slL]|h|min|lbs?|ft|k?Wh?|[kMG]B|[kKM]"
# Digits with what may stand around them: signs, brackets, a currency or a unit.
DRESSED = (
    rf"^(?P<open>\()?(?P<sign>[+-])?(?:(?P<prefix>[A-Z]{{0,2}}{CURRENCY}|USD|EUR|GBP|CHF) ?)?"
    r"(?P<digits>[+-]?[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?\.?(?:[eE][+-]?[0-9]+)?)(?P<minus>-)?"
    rf"(?P<suffix> ?(?:{CURRENCY}|{_SYMBOL})| [^\s0-9()+-][^\s()]*)?(?P<close>\))?$"
)

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
DATE = (
    r"(?i)^(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}(?:$|[ T,])|[0-9]{1,2}:[0-9]{2}"
    r"|[12][0-9]{3}[-/](?:0?[1-9]|1[0-2])$|[0-9]{1,2}/[12][0-9]{3}$|[12][0-9]{3}[- ]?Q[1-4]$"
    rf"|(?:[a-z]+, )?(?:[0-9]{{1,4}}[-. ]*{_MONTH}\b|{_MONTH}[-. ]+[0-9]))"
)

_dressed = re.compile(DRESSED)
_missing = {word.lower() for word in MISSING_NUMBER}


def tidy(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Without surrounding spaces and typographic forms, and null where a value is missing."""
    if cells.str.contains(r"[^ -~]").any():
        # Superscripts would become digits, and turn 10² into 102.
        cells = cells.str.replace_all(r"([0-9])([\p{No}])", "${1}^${2}").str.normalize("NFKC")
        cells = cells.str.replace_all(r"[\x00\p{Cf}]", "").str.replace_all("[−–]", "-")
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in([word.lower() for word in missing]), None)


def looks_numeric(cell: str) -> bool:
    return bool(_dressed.match(cell.strip().replace("−", "-")))


def is_word(cell: str) -> bool:
    """Neither a number nor a missing value."""
    return cell.strip().lower() not in _missing and not looks_numeric(cell)

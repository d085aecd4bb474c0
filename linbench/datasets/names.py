"""Match the names that a user types to the names that the data has."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches


def fold(name: str) -> str:
    """The same for names that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def pick_columns(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The data's own spelling of each wanted name, in the order asked and without repeats.

    Commas separate names, unless a column's own name has them.
    """
    known = set(map(fold, names))
    parts = [
        part for text in wanted for part in ([text] if fold(text) in known else text.split(","))
    ]
    return list(dict.fromkeys(pick(names, part) for part in parts))


def pick(names: Sequence[str], wanted: str, kind: str = "column") -> str:
    exact = [name for name in names if name.strip() == wanted.strip()]
    matches = exact or [name for name in names if fold(name) == fold(wanted)]
    if len(set(matches)) > 1:
        raise ValueError(f"{wanted!r} could be the {kind} {listed(matches)}; spell it exactly")
    if matches:
        return matches[0]
    folded = {fold(name): name for name in names}
    close = get_close_matches(fold(wanted), folded, n=1)
    close = close or [name for name in folded if fold(wanted) and fold(wanted) in name]
    hint = f"; did you mean {folded[close[0]]!r}?" if close else "."
    raise ValueError(f"there is no {kind} {wanted!r}{hint} The {kind}s are {listed(names)}")


def listed(names: Sequence[str], most: int = 30) -> str:
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def quoted(text: str) -> str:
    """A file's text for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

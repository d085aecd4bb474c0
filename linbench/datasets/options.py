"""What a user may say about how to read a table. docs/data.md explains each option."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from linbench.datasets.names import fold

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    target: str | None = None  # several, with commas between
    labels: bool = False  # whether the target holds classes
    weights: str | None = None
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    drop_incomplete: bool = False
    intercept: bool = True  # of the model; without one, the columns are encoded differently
    predicts: bool = False  # the file holds new rows, and `target` is only a column to look for
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def names_target(self, row: Sequence[str]) -> bool:
        """Whether this row has the target's name, or the first of several."""
        wanted = {fold(self.target or ""), fold((self.target or "").partition(",")[0])} - {""}
        return any(name in fold(" ".join(row)) and name in map(fold, row) for name in wanted)

    def __post_init__(self) -> None:
        if self.separator is not None:
            mark = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(mark) != 1 or mark in '"\r\n':
                raise ValueError(f"--separator must be one character, tab or space, not {mark!r}")
            object.__setattr__(self, "separator", mark)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , but is {self.decimal!r}")

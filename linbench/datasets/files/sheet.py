"""What every format is read into."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from linbench.datasets.names import listed, pick_columns, quoted


@dataclass
class Sheet:
    names: list[str]  # as the header has them: some may be empty or alike
    columns: list[pl.Series]  # numbers where the reader is sure of them, and otherwise text
    first_row: int = 1
    notes: list[str] = field(default_factory=list)
    usual_target: str | None = None  # where the format says which column that is
    separator: str | None = None
    units: dict[int, str] = field(default_factory=dict)  # of the columns that have been read
    for_people: bool = False  # laid out for people, so there may be totals and remarks
    remedy: str = (
        "Correct the cell, empty it to leave the row out, read the column as levels with "
        "--categorical, or leave it out with --drop"
    )

    def __post_init__(self) -> None:
        self.names = [name.strip() for name in self.names]
        self.labels = [name or f"column {place}" for place, name in enumerate(self.names, 1)]
        # Each row's number, as a spreadsheet would show it.
        self.rows = self.first_row + np.arange(len(self.columns[0]) if self.columns else 0)

    def target_labels(self, target: str | None) -> list[str]:
        if len(self.names) == 1:
            hint = "; if that is several, name the --separator" if self.separator else ""
            raise ValueError(f"{quoted(self.labels[0])} is the only column{hint}")
        if not (target := target or self.usual_target):
            raise ValueError(f"choose the column to predict with --target: {listed(self.labels)}")
        try:
            return pick_columns(self.labels, [target])
        except ValueError as error:
            hint = ". If the first row holds names, pass --header"
            raise ValueError(f"{error}{hint if self.names[:1] == ['column 1'] else ''}") from None

    def drop(self, places: Iterable[int]) -> None:
        kept = np.ones(len(self.rows), bool)
        kept[list(places)] = False
        if not kept.all():
            self.columns = pl.DataFrame(self.columns).filter(kept).get_columns()
            self.rows = self.rows[kept]

    def cell(self, index: int, at: int) -> str:
        """A cell's place and content, for a message."""
        value = quoted(str(self.columns[index][at]))
        return f"row {self.rows[at]}, column {quoted(self.labels[index])}: {value}"

    def cell_error(self, index: int, at: int, fault: str) -> ValueError:
        return ValueError(f"{self.cell(index, at)} {fault}. {self.remedy}")

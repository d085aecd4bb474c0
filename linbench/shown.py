"""What `check`, `study` and `diff` return: their results, in a form that a notebook shows well."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from linbench.harness.record import VERDICTS, Record
from linbench.ports import diff_result
from linbench.report.model import Section, Table
from linbench.report.units import count, format_digits
from linbench.views.diff import diff_charts
from linbench.views.notebook import Shown, inline_html

MOST_ROWS = 60
FIELDS = [field.name for field in fields(Record)]
CASE = ("backend", "env", "style", "method", "dataset")


class Verdicts(pd.DataFrame):  # type: ignore[misc]
    """A row for each case, with every column of a run. It shows the few that give the verdict."""

    @property
    def _constructor(self) -> Any:
        def make(*args: Any, **kwargs: Any) -> Any:
            frame = pd.DataFrame(*args, **kwargs)
            is_whole = frame.columns.is_unique and set(self.columns) <= set(frame.columns)
            return Verdicts(frame) if is_whole else frame

        return make

    def _table(self) -> tuple[str, Table]:
        """Of many cases, those that do not agree come first."""
        order = (self["verdict"] == "agree").to_numpy().argsort(kind="stable")
        shown = self if len(self) <= MOST_ROWS else self.iloc[order[:MOST_ROWS]]
        names = [name for name in CASE if (self[name] != "").any()]
        names += [name for name in self.columns if name not in FIELDS]
        rows = [
            [
                *(str(case[name]) for name in names),
                case["verdict"],
                format_digits(None if pd.isna(case["digits"]) else case["digits"]),
                str(case["reason"] or case["note"]),
            ]
            for case in shown.to_dict("records")
        ]
        tally = ", ".join(f"{n:,} {name}" for name, n in self["verdict"].value_counts().items())
        cut = f"{len(rows)} of the rows and " if len(rows) < len(self) else ""
        heading = (
            f"{count(len(self), 'case')}: {tally or 'none'}. Showing {cut}{len(names) + 3} of the "
            f"{self.shape[1]} columns."
        )
        return heading, Table("", [*map(str, names), "verdict", "digits", "reason"], rows)

    def _is_showable(self) -> bool:
        """Not once its values have become something else, as by isna or astype."""
        is_whole = set(FIELDS) <= set(self.columns) and self["digits"].dtype == float
        return bool(is_whole and self["verdict"].isin(VERDICTS).all())

    def __repr__(self) -> str:
        if not self._is_showable():
            return str(super().__repr__())
        heading, table = self._table()
        rows = [table.columns, *table.rows]
        widths = [max(len(row[i]) for row in rows) + 2 for i in range(len(table.columns) - 1)]
        lines = [
            "".join(map(str.ljust, row, widths)) + row[-1].replace("\n", "\n    ") for row in rows
        ]
        return "\n".join([*map(str.rstrip, lines), heading])

    def _repr_html_(self) -> Any:
        if not self._is_showable():
            return super()._repr_html_()
        heading, table = self._table()
        return inline_html(Section("", [heading], tables=[table] if table.rows else []))


@dataclass(repr=False)
class Study(Shown):
    cases: pd.DataFrame

    @property
    def findings(self) -> list[str]:
        return self.section.paragraphs

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {t.title: pd.DataFrame(t.rows, columns=t.columns) for t in self.section.tables}


class Diff(diff_result.Diff):
    def _repr_html_(self) -> str:
        return inline_html(Section(self.headline, self.details, diff_charts(self)))

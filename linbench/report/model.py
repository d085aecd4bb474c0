"""What a report is made of. Every string is plain text: the renderers do all the escaping."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from linbench.harness.record import Record

Spec = dict[str, Any]
OPEN_ROWS = 30  # a longer table is folded


class Cited(str):
    """A figure or a sentence, with the cases that it rests on. The page links it to them."""

    cases: tuple[Record, ...]

    def __new__(cls, text: str, cases: Iterable[Record] = ()) -> Cited:
        cited = super().__new__(cls, text)
        cited.cases = tuple(cases)
        return cited


@dataclass
class Chart:
    """One Vega-Lite view, plain or layered, with its data inline.

    The renderers set the width, which facets and concatenations would ignore: for several panels
    give several charts with `half` set. Users' text belongs in data values and titles, never in a
    field name or an expression.
    """

    title: str
    spec: Spec
    caption: str = ""
    half: bool = False  # two to a row on a wide screen


@dataclass
class Table:
    """A long table is folded under its title. Columns of numbers are aligned to the right."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    folded: bool = False  # fold it however short it is


@dataclass
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


@dataclass
class Page:
    title: str
    lead: str
    verdict: str
    tone: str  # good, bad or partial
    summary: Section  # the rest of the first screen
    sections: list[Section]
    notices: list[str] = field(default_factory=list)
    cases: list[Record] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)

    @property
    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.charts]


def slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower().replace(",", "")))[:56].rstrip("-")

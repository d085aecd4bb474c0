"""What a report is made of. Every string is plain text: the renderers do all the escaping."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Spec = dict[str, Any]
OPEN_ROWS = 12  # a longer table is folded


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
    folded: bool = False  # show the title and paragraphs, and the rest on a click

"""Findings, tables and the report's charts, inline in a notebook."""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass
from pathlib import Path

from linbench.report.model import Section
from linbench.report.pictures import to_png, to_svg
from linbench.report.render import templates


def inline_html(section: Section) -> str:
    """Charts are pictures, which need no script and so survive export and an untrusted notebook."""
    pictures = [base64.b64encode(to_svg(chart).encode()).decode() for chart in section.charts]
    template = templates(html=True).get_template("inline.html")
    return template.render(section=section, pictures=pictures)


@dataclass(repr=False)
class Shown:
    """A notebook shows it; `save` writes its charts."""

    section: Section

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """As .svg or .png. Several charts are numbered: name-1.png, name-2.png."""
        file, charts = Path(path), self.section.charts
        if file.suffix not in (".svg", ".png"):
            raise ValueError(f"a chart is saved as .svg or .png, not as {file.name}")
        numbered = [file.with_stem(f"{file.stem}-{n + 1}") for n in range(len(charts))]
        files = [file] if len(charts) == 1 else numbered
        for each, chart in zip(files, charts, strict=True):
            svg = to_svg(chart)
            each.write_bytes(svg.encode() if file.suffix == ".svg" else to_png(svg))
        return files

    def __repr__(self) -> str:
        section = self.section
        charts = [f"Chart: {chart.title}" for chart in section.charts]
        return "\n".join(filter(None, [section.title, *section.paragraphs, *charts]))

    def _repr_html_(self) -> str:
        return inline_html(self.section)

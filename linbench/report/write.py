"""Writing a report's files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from linbench.report.page import build_page
from linbench.report.pictures import file_stem, to_png, to_svg
from linbench.report.render import to_html, to_markdown
from linbench.report.spreadsheet import write_csv
from linbench.runs.run import Run


def write_report(runs: Sequence[Run], folder: Path, *, png: bool = False) -> None:
    """Write report.html, report.md, charts/ and cases.csv, replacing an earlier report's."""
    if not runs:
        raise ValueError("a report needs at least one run")
    page = build_page(runs)
    svgs = {file_stem(number, chart): to_svg(chart) for number, chart in enumerate(page.charts, 1)}
    html, markdown = to_html(page), to_markdown(page)

    folder.mkdir(parents=True, exist_ok=True)
    _remove_earlier_charts(folder)
    for stem, svg in svgs.items():
        (folder / "charts").mkdir(exist_ok=True)
        (folder / "charts" / f"{stem}.svg").write_text(svg, encoding="utf-8")
        if png:
            (folder / "charts" / f"{stem}.png").write_bytes(to_png(svg))
    (folder / "report.html").write_text(html, encoding="utf-8")
    (folder / "report.md").write_text(markdown, encoding="utf-8")
    write_csv(runs, folder / "cases.csv")


def _remove_earlier_charts(folder: Path) -> None:
    """Only those that the earlier report shows: anything else in charts/ is the user's."""
    earlier = folder / "report.md"
    text = earlier.read_text(encoding="utf-8") if earlier.exists() else ""
    if text.startswith("# linbench report"):
        for stem in re.findall(r"(?m)^!\[.*\]\(charts/([a-z0-9-]+)\.svg\)$", text):
            for suffix in ("svg", "png"):
                (folder / "charts" / f"{stem}.{suffix}").unlink(missing_ok=True)

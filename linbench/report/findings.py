"""A run's first screen. The report and the command line both show it."""

from __future__ import annotations

from collections.abc import Sequence

from linbench.report.fastest import environment_findings, fastest_table
from linbench.report.gpu import gpu_findings
from linbench.report.merge import merge_runs
from linbench.report.model import Section
from linbench.report.styles import compiled_note, styles_table
from linbench.report.units import MISSING
from linbench.report.verdict import notices, other_libraries_line
from linbench.runs.run import Run


def first_screen(run: Run) -> Section:
    """What follows the verdict."""
    records = run.records
    sentences = (
        other_libraries_line(records) + environment_findings(records) + gpu_findings(records)
    )
    sentences += compiled_note(records)
    tables = [fastest_table(records), styles_table(records)]
    return Section("", sentences, tables=[table for table in tables if table.rows])


def findings(runs: Sequence[Run]) -> list[str]:
    """The same as lines of text, for programs."""
    summary = first_screen(merge_runs(runs))
    lines = notices(runs) + summary.paragraphs
    for table in summary.tables:
        for row in table.rows:
            cells = [
                f"{name}: {cell}"
                for name, cell in zip(table.columns, row, strict=True)
                if cell != MISSING
            ]
            lines.append(f"{table.title}. {'; '.join(cells)}.")
    return lines

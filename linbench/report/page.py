"""The whole report as data, before it becomes HTML or Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from linbench.report.agreement import agreement_section, problems_table
from linbench.report.cases import outside_studies
from linbench.report.fastest import fastest_section
from linbench.report.findings import first_screen
from linbench.report.first_use import first_use_section
from linbench.report.gpu import gpu_section
from linbench.report.merge import merge_runs
from linbench.report.method import method_section
from linbench.report.model import OPEN_ROWS, Page, Table
from linbench.report.rivals import rivals_section
from linbench.report.study_charts import study_sections
from linbench.report.styles import styles_section
from linbench.report.terms import terms_section
from linbench.report.units import MISSING
from linbench.report.verdict import lead, notices, tone, verdict_line
from linbench.runs.run import Run

MOST_ROWS = 300  # GitHub does not render very long Markdown


def build_page(runs: Sequence[Run]) -> Page:
    run = merge_runs(runs)
    studies = [section for each in runs for section in study_sections(each)]
    questions = [
        fastest_section(run.records),
        gpu_section(run.records),
        styles_section(run.records),
        agreement_section(run.records),
        rivals_section(run.records),
        first_use_section(run),
    ]
    sections = questions + studies if outside_studies(run.records) else studies + questions
    summary, method = first_screen(run), method_section(run)
    if (problems := problems_table(run.records)).rows:
        summary.tables.insert(0, problems)
    sections = [
        replace(section, tables=[_tidied(table) for table in section.tables if table.rows])
        for section in (*sections, terms_section([*sections, method]), method)
    ]
    return Page(
        title="linbench report",
        lead=lead(runs, run),
        verdict=verdict_line(run.records),
        tone=tone(runs),
        summary=summary,
        sections=[s for s in sections if s.paragraphs or s.charts or s.tables],
        notices=notices(runs),
        cases=run.records,
        commands=list(dict.fromkeys(r.info.command for r in runs if r.info.command)),
    )


def _tidied(table: Table) -> Table:
    """Without its empty columns, folded if long, and cut short if very long."""
    rows, title = table.rows[:MOST_ROWS], table.title
    kept = [i for i, cells in enumerate(zip(*rows, strict=True)) if set(cells) - {"", MISSING}]
    if len(table.rows) > MOST_ROWS:
        title += f" (the first {MOST_ROWS} rows; cases.csv has every case)"
    cells = [[row[i] for i in kept] for row in rows]
    is_folded = table.folded or len(rows) > OPEN_ROWS
    return Table(title, [table.columns[i] for i in kept], cells, is_folded)

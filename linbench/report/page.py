"""The whole report as data, before it becomes HTML or Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from linbench.report.agreement import agreement_section
from linbench.report.cases import outside_studies
from linbench.report.costs import costs_section
from linbench.report.findings import findings
from linbench.report.gpu import gpu_section
from linbench.report.ladder import ladder_section
from linbench.report.merge import merge_runs
from linbench.report.method import method_section
from linbench.report.model import OPEN_ROWS, Chart, Section, Table
from linbench.report.peers import peers_section
from linbench.report.race import race_section
from linbench.report.sizes import sizes_section
from linbench.report.study_charts import study_sections
from linbench.report.units import MISSING, count, listing
from linbench.report.verdict import incomplete_notices, tone, verdict_line
from linbench.runs.run import Run

MOST_ROWS = 300  # GitHub does not render very long Markdown


@dataclass
class Page:
    byline: str
    verdict: str
    tone: str
    notices: list[str]
    findings: list[str]
    sections: list[Section]
    commands: list[str]
    title: str = "linbench report"

    @property
    def charts(self) -> list[Chart]:
        return [chart for section in self.sections for chart in section.charts]


def build_page(runs: Sequence[Run]) -> Page:
    run = merge_runs(runs)
    studies = [section for each in runs for section in study_sections(each)]
    benchmarks = [
        sizes_section(run),
        gpu_section(run),
        agreement_section(run),
        race_section(run),
        peers_section(run),
        ladder_section(run),
        costs_section(run),
    ]
    sections = benchmarks + studies if outside_studies(run.records) else studies + benchmarks
    sections.append(method_section(run))
    sections = [
        replace(section, tables=[_tidied(table) for table in section.tables if table.rows])
        for section in sections
    ]
    notices = incomplete_notices(runs)
    return Page(
        byline=_byline(runs, run),
        verdict=verdict_line(run.records),
        tone=tone(runs),
        notices=notices,
        findings=[sentence for sentence in findings(runs) if sentence not in notices],
        sections=[s for s in sections if s.paragraphs or s.charts or s.tables],
        commands=list(dict.fromkeys(r.info.command for r in runs if r.info.command)),
    )


def _byline(runs: Sequence[Run], merged: Run) -> str:
    dates = sorted({run.info.created[:10] for run in runs if run.info.created})
    machines = [
        f"{machine.get('cpu') or host}, {count(machine.get('cores') or 1, 'core')}"
        for host, machine in merged.info.machines.items()
    ]
    cards = [worker["card"] for worker in merged.info.workers if worker.get("card")]
    hardware = listing(list(dict.fromkeys(machines + cards)), most=3)
    return " · ".join(filter(None, [listing(dates), hardware, count(len(merged.records), "case")]))


def _tidied(table: Table) -> Table:
    """Without its empty columns, folded if long, and cut short if very long."""
    rows = table.rows[:MOST_ROWS]
    kept = [
        i for i in range(len(table.columns)) if any(row[i] not in ("", MISSING) for row in rows)
    ]
    cut = f" (the first {MOST_ROWS} rows; cases.csv has every case)" * (len(table.rows) > MOST_ROWS)
    return Table(
        table.title + cut,
        [table.columns[i] for i in kept],
        [[row[i] for i in kept] for row in rows],
        table.folded or len(rows) > OPEN_ROWS,
    )

"""A run in a screenful: the verdict, each backend's standing, and what went wrong."""

from __future__ import annotations

from collections import Counter, defaultdict
from pathlib import Path

from linbench.cli.terminal import plain, print_table, results
from linbench.harness.record import VERDICTS, Record, Role
from linbench.report.findings import first_screen
from linbench.report.names import METHODS
from linbench.report.units import format_digits
from linbench.report.verdict import notices, verdict_line
from linbench.runs.run import Run

SHOWN_REASONS = 8


def print_summary(run: Run, folder: Path | None) -> None:
    ours = [record for record in run.records if not record.is_peer]
    failing = any(record.is_problem for record in ours)
    results.print(plain(verdict_line(run.records), "bold red" if failing else "bold green"))
    if study := run.info.studies.get(run.info.settings["study"]):
        results.print()
        for table in study["tables"]:
            print_table(table["title"], table["columns"], table["rows"])
        sentences = study["findings"]
    else:
        _print_backends(ours, run.info.settings["dtype"])
        summary = first_screen(run)
        for shown in summary.tables:
            print_table(shown.title, shown.columns, shown.rows)
        sentences = notices([run]) + summary.paragraphs
    for sentence in sentences:
        results.print(plain(f"- {sentence}"))
    _print_reasons(ours)
    if folder:
        report = folder / "report.html"
        results.print(plain(f"\nReport: {report}" if report.exists() else f"\nSaved: {folder}"))


def _print_backends(records: list[Record], dtype: str) -> None:
    by_series = defaultdict(list)
    for record in records:
        by_series[record.series].append(record)

    def least_digits(cases: list[Record], method: str) -> str:
        scored = [
            (c.digits, bool(c.note))
            for c in cases
            if (c.method, c.dtype) == (method, dtype)
            and c.digits is not None
            and c.verdict in ("agree", "disagree")
        ]
        return format_digits(min(scored)[0]) + "*" * min(scored)[1] if scored else "-"

    # No objective has both.
    exact = "newton" if any(record.method == "newton" for record in records) else "closed_form"
    rows = []
    for series, cases in by_series.items():
        counts = Counter(case.verdict for case in cases)
        verdicts = ", ".join(
            f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]
        )
        rows.append([series, verdicts, *(least_digits(cases, method) for method in (exact, "sgd"))])
    print_table("", ["backend", "cases", f"least digits: {METHODS[exact]}", "SGD"], rows)
    for note in dict.fromkeys(
        f"{record.note.split('. ')[0].rstrip('.')}." for record in records if record.note
    ):
        results.print(plain(f"* {note}"))


def _print_reasons(records: list[Record]) -> None:
    """Each cause once, with the first case that it hit."""
    by_cause = defaultdict(list)
    for record in sorted(records, key=lambda record: not record.is_problem):
        if (
            record.is_problem
            or record.verdict == "unavailable"
            or record.role is Role.USER
            and record.reason
        ):
            by_cause[record.series, record.verdict, record.reason].append(record)
    for (series, verdict, reason), (first, *rest) in list(by_cause.items())[:SHOWN_REASONS]:
        where = (
            f" ({first.method}, {first.style}, {first.dataset}"
            + f", and {len(rest)} more" * bool(rest)
            + ")"
        )
        results.print(plain(f"\n{series}: {verdict}{where * (verdict != 'unavailable')}", "bold"))
        results.print(plain(reason))
    if len(by_cause) > SHOWN_REASONS:
        results.print(
            f"\n{len(by_cause) - SHOWN_REASONS} more causes; --json and the report list them all."
        )

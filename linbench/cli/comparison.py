"""A comparison of two runs for the terminal, for a pull request and as JSON."""

from __future__ import annotations

import json
import statistics
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from linbench.cli.terminal import plain, print_table, results
from linbench.harness.record import Record
from linbench.report.model import Table
from linbench.report.units import MISSING, count, format_digits, format_seconds
from linbench.runs.compare import Change, Comparison

COLUMNS = ["outcome", "case", "time", "ratio (interval)", "verdict, digits"]
MARKDOWN_ROWS = 100  # a table's, since a comment on a pull request has a size limit


def headline(comparison: Comparison) -> str:
    if not comparison.alarms:
        return "No regression"
    return f"{count(len(comparison.alarms), 'regression')}: {_tally(comparison.alarms)}"


def sentences(comparison: Comparison) -> list[str]:
    changes = comparison.changes
    said = [f"{count(len(changes), 'case')}: {_tally(changes)}."]
    if drifts := [change.ratio.drift for change in changes if change.ratio]:
        said.append(
            f"A ratio is new time over old, and counts past {100 * comparison.threshold:g}% "
            "if its interval leaves out 1."
        )
        if abs((drift := statistics.median(drifts)) - 1) >= 0.005:
            said.append(
                f"The machine's own times changed by {drift - 1:+.0%}; the ratios allow for that."
            )
    else:
        said.append("No case was timed in both runs.")
    if any(change.outcome == "doubtful" for change in changes):
        said.append(
            "Noise could explain a doubtful change; repeats, or a quieter machine, settle it."
        )
    return said


def tables(comparison: Comparison) -> list[Table]:
    changes = comparison.changes
    hosts = len({change.case.host for change in changes if change.new}) > 1
    others = [change for change in changes if not change.alarm and change.outcome != "same"]
    same = [change for change in changes if change.outcome == "same"]
    setup = [
        [each.what, *(MISSING if value is None else str(value) for value in (each.old, each.new))]
        for each in comparison.differences
    ]
    found = [
        Table("Regressions", COLUMNS, [_row(change, hosts) for change in comparison.alarms]),
        Table("Other changes", COLUMNS, [_row(change, hosts) for change in others]),
        Table("Versions and hardware", ["what", "old", "new"], setup),
        Table("Within the threshold", COLUMNS, [_row(change, hosts) for change in same], True),
    ]
    return [table for table in found if table.rows]


def print_comparison(comparison: Comparison) -> None:
    for table in reversed(tables(comparison)):  # the gravest last, where the eye is
        print_table(table.title, table.columns, table.rows)
    results.print(plain("\n".join(sentences(comparison))))
    results.print(plain(headline(comparison), "bold red" if comparison.alarms else "bold green"))


def as_markdown(comparison: Comparison) -> str:
    from linbench.report.render import markdown_text

    parts = [f"## linbench: {headline(comparison)}", " ".join(sentences(comparison))]
    for table in tables(comparison):
        rows = [table.columns, *table.rows[:MARKDOWN_ROWS]]
        lines = ["| " + " | ".join(map(markdown_text, row)) + " |" for row in rows]
        lines.insert(1, "|---" * len(table.columns) + "|")
        if len(table.rows) > MARKDOWN_ROWS:
            lines.append(f"\nAnd {len(table.rows) - MARKDOWN_ROWS} more, which `--json` lists.")
        body = "\n".join(lines)
        parts.append(
            f"<details><summary>{table.title}</summary>\n\n{body}\n\n</details>"
            if table.folded
            else f"### {table.title}\n\n{body}"
        )
    return "\n\n".join(parts) + "\n"


def as_json(comparison: Comparison) -> dict[str, Any]:
    def chosen(record: Record | None, fields: str) -> dict[str, Any] | None:
        return {name: getattr(record, name) for name in fields.split()} if record else None

    case = "key suite dataset rows features method settings backend style env device dtype"
    result = "host verdict reason digits loss_digits seconds"
    return {
        "verdict": headline(comparison),
        "regressions": len(comparison.alarms),
        "threshold": comparison.threshold,
        "differences": [asdict(each) for each in comparison.differences],
        "cases": [
            {
                **(chosen(change.case, case) or {}),
                "outcome": change.outcome,
                "regression": change.alarm,
                "ratio": change.ratio and asdict(change.ratio),
                "old": chosen(change.old, result),
                "new": chosen(change.new, result),
            }
            for change in comparison.changes
        ],
    }


def save(comparison: Comparison, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "comparison.md").write_text(as_markdown(comparison), encoding="utf-8")
    (folder / "comparison.json").write_text(json.dumps(as_json(comparison), indent=1) + "\n")


def _tally(changes: list[Change]) -> str:
    return ", ".join(f"{n:,} {name}" for name, n in Counter(map(_outcome, changes)).items())


def _outcome(change: Change) -> str:
    finding = change.case.is_peer and change.outcome != "same"
    return change.outcome + " (peer)" * finding


def _row(change: Change, with_host: bool) -> list[str]:
    case, ratio, sides = change.case, change.ratio, (change.old, change.new)
    words = [f"{case.series} {case.style}", case.method, case.dataset]
    words += [count(case.rows, "row"), case.suite] + [case.host] * with_host
    words += [case.dtype] * (case.dtype != "float64") + [case.layout] * (case.layout != "C")
    words += [
        f"{name}={tag}" for name, tag in case.tags.items() if not isinstance(tag, list | dict)
    ]
    times = [side.seconds if side else None for side in sides]
    if ratio:
        times = [ratio.old_seconds, ratio.new_seconds]
    scores = [f"{side.verdict} {format_digits(side.digits)}" for side in sides if side]
    return [
        _outcome(change),
        ", ".join(words),
        " to ".join(map(format_seconds, times)),
        f"{ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f})" if ratio else MISSING,
        " to ".join(dict.fromkeys(score.removesuffix(f" {MISSING}") for score in scores)),
    ]

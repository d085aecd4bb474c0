"""Every case as a row of one table, which the page searches, filters and sorts."""

from __future__ import annotations

from typing import Any

from linbench.harness.record import Record
from linbench.report import cases, names
from linbench.report.units import (
    MISSING,
    format_bytes,
    format_digits,
    format_interval,
    format_seconds,
)

FILTERED = ["Part", "Model", "Framework", "Style", "Verdict"]
COLUMNS = [
    "Model", "Data", "Framework", "Style", "Time", "95% interval", "Digits", "Verdict", "Part",
    "Settings", "First call", "Extra memory", "Remarks",
]  # fmt: skip
PARTS = {"agreement": "agreement", "ladder": "loops", "sizes": "sizes", "race": "other libraries"}
LEAST_MEMORY = 1e5  # less is lost among what the process already holds


def cases_json(records: list[Record]) -> dict[str, Any]:
    """A cell is its text, or the text and the number that it is sorted by."""
    task = names.Tasks(records)
    return {"columns": COLUMNS, "filtered": FILTERED, "rows": [_row(r, task) for r in records]}


def _row(r: Record, task: names.Tasks) -> list[Any]:
    rate = r.settings.get("lr")
    tags = [f"{name} {tag}" for name, tag in r.tags.items() if not isinstance(tag, list | dict)]
    memory = format_bytes(r.peak_bytes)
    if r.peak_bytes is not None and r.peak_bytes < LEAST_MEMORY:
        memory = f"under {format_bytes(LEAST_MEMORY)}"
    remarks = [r.reason, r.note, ", ".join(r.techniques).replace("composed", "merged")]
    if r.device_peak_bytes:
        remarks.append(f"{format_bytes(r.device_peak_bytes)} on the GPU")
    return [
        task(r),
        [names.data(r), cases.size(r)],
        names.framework(r),
        names.style(r),
        [format_seconds(r.seconds), r.seconds],
        [format_interval(r.low, r.high), r.low],
        [format_digits(r.digits), r.digits],
        r.verdict,
        PARTS.get(r.suite, r.suite.replace(":", ": ")),
        names.joined(
            names.schedule(r), f"rate {rate}" if rate and "rate" not in r.tags else "", *tags
        )
        or MISSING,
        [format_seconds(r.first_seconds), r.first_seconds],
        [memory, r.peak_bytes],
        "; ".join(filter(None, remarks))[:600],
    ]

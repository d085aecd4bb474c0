"""cases.csv: a row a case, for a spreadsheet."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from linbench.harness.record import Record
from linbench.runs.run import Run

SERIES_FIELDS = ("parameters", "losses", "path", "samples", "yardstick")  # left to cases.jsonl
COLUMNS = [field.name for field in fields(Record) if field.name not in SERIES_FIELDS]


def _cell(value: object) -> object:
    is_nested = isinstance(value, dict | list)
    return json.dumps(value, ensure_ascii=False) if is_nested else as_text(value)


def as_text(value: object) -> object:
    """A spreadsheet would run some text as a formula; after an apostrophe it is text."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def write_csv(runs: Sequence[Run], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["run", *COLUMNS])
        for number, run in enumerate(runs, 1):
            writer.writerows(
                [number, *(_cell(getattr(r, c)) for c in COLUMNS)] for r in run.records
            )

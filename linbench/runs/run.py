"""A run in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from linbench.harness.record import Record


@dataclass
class Run:
    info: dict[str, Any]  # run.json
    records: list[Record]  # cases.jsonl

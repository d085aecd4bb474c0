"""What is known of a finished case: one line of cases.jsonl. docs/run-format.md has each field."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

VERDICTS = ("agree", "disagree", "diverged", "inconclusive", "unavailable", "failed")


@dataclass
class Record:
    key: str
    group: str
    suite: str
    dataset: str
    data_hash: str
    rows: int
    features: int
    method: str
    settings: dict[str, Any]
    backend: str
    style: str
    env: str
    device: str
    dtype: str
    host: str
    from_host: bool = False
    layout: str = "C"
    tags: dict[str, Any] = field(default_factory=dict)

    verdict: str = "failed"
    reason: str = ""
    note: str = ""
    digits: float | None = None
    loss_digits: float | None = None
    tolerance: float | None = None

    techniques: list[str] = field(default_factory=list)
    status: str | None = None
    epochs: int | None = None
    rank: int | None = None
    parameters: list[float] = field(default_factory=list)
    losses: list[float | None] = field(default_factory=list)
    path: list[list[float | None]] = field(default_factory=list)

    seconds: float | None = None
    low: float | None = None
    high: float | None = None
    samples: list[float] = field(default_factory=list)
    yardstick: list[float] = field(default_factory=list)
    first_seconds: float | None = None
    transfer_seconds: float | None = None
    peak_bytes: int | None = None
    device_peak_bytes: int | None = None

    @property
    def series(self) -> str:
        """The backend as a table names it, with its environment and device where they differ."""
        return self.backend + f"@{self.env}" * bool(self.env) + " cuda" * (self.device == "cuda")

    @property
    def is_problem(self) -> bool:
        """Whether it makes the run fail. A wrong peer is a finding, not a failure."""
        return self.verdict in ("disagree", "failed") and self.style != "peer"

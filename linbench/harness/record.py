"""What is known of a finished case: one line of cases.jsonl. docs/run-format.md has each field."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

VERDICTS = ("agree", "disagree", "diverged", "inconclusive", "unavailable", "failed")
USABLE_DIGITS = 6  # of the least loss


class Role(Enum):
    """Whose code a case runs. A saved case has the last two as its style."""

    OURS = "ours"
    PEER = "peer"  # what a user would call instead
    USER = "user"


class HasRole:
    style: str

    @property
    def role(self) -> Role:
        return Role(self.style) if self.style in (Role.PEER.value, Role.USER.value) else Role.OURS

    @property
    def is_peer(self) -> bool:
        return self.role is Role.PEER


@dataclass
class Record(HasRole):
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
    compiled: bool | None = None  # in that first call, where a backend might have loaded it instead
    transfer_seconds: float | None = None
    transfer_samples: list[float] = field(default_factory=list)
    peak_bytes: int | None = None
    device_peak_bytes: int | None = None

    @property
    def series(self) -> str:
        """The backend as a table names it, with its environment and device where they differ."""
        name = f"{self.backend}@{self.env}" if self.env else self.backend
        return f"{name} cuda" if self.device == "cuda" else name

    @property
    def is_usable(self) -> bool:
        """Whether it may stand as a rival: it agrees, or it is a closed form that fits as well."""
        fits_as_well = self.method == "closed_form" and (self.loss_digits or 0) >= USABLE_DIGITS
        is_of_the_right_size = bool(self.digits)
        return self.verdict == "agree" or self.is_peer and fits_as_well and is_of_the_right_size

    @property
    def is_problem(self) -> bool:
        """Whether it makes the run fail. A wrong peer is a finding, not a failure."""
        return self.verdict in ("disagree", "failed") and not self.is_peer

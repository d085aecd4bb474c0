"""A run in memory. docs/run-format.md explains each field."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from linbench.harness.record import Record

FORMAT = 1


class Worker(TypedDict):
    """A backend may add facts of its own."""

    host: str
    backend: str
    env: str
    device: str
    python: str
    versions: dict[str, str]
    import_seconds: NotRequired[float]
    card: NotRequired[str]
    simulated: NotRequired[bool]


class Limits(TypedDict):
    host: str
    device: str
    dtype: str
    bytes_per_second: float
    flops_per_second: float


class SavedStudy(TypedDict):
    title: str
    findings: list[str]
    tables: list[dict[str, Any]]
    plots: list[dict[str, Any]]


@dataclass
class Info:
    """run.json."""

    format: int = FORMAT
    linbench: str = ""
    created: str = ""
    command: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    planned: int = 0
    complete: bool = True
    data: dict[str, str] = field(default_factory=dict)
    machines: dict[str, dict[str, Any]] = field(default_factory=dict)
    workers: list[Worker] = field(default_factory=list)
    limits: list[Limits] = field(default_factory=list)
    studies: dict[str, SavedStudy] = field(default_factory=dict)


@dataclass
class Run:
    info: Info
    records: list[Record]  # cases.jsonl

    @property
    def has_problems(self) -> bool:
        return any(record.is_problem for record in self.records)

"""What a study is made of: trials to run, and a reading of their outcomes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from linbench.datasets.dataset import Dataset
from linbench.harness.record import Record
from linbench.report.model import Table
from linbench.report.units import format_number
from linbench.solvers.methods import SGD
from linbench.studies.problems import loss
from linbench.workers.work import Work


@dataclass(frozen=True)
class Trial:
    """One method on one data set. Its tags tell it from the study's other trials."""

    data: Dataset
    method: Work
    tags: dict[str, Any]
    styles: tuple[str, ...] = ("tuned",)  # a backend with none of them runs `tuned`
    rounds: int = 0  # of timing
    intercept: bool = True

    @property
    def everywhere(self) -> bool:
        """Seeds after the first only show the spread, for which one backend is enough."""
        return not self.tags.get("seed")


@dataclass
class Outcome:
    """A trial and its cases, the first backend's first."""

    trial: Trial
    records: list[Record]

    def __getitem__(self, tag: str) -> Any:
        return self.trial.tags[tag]

    @property
    def lead(self) -> Record:
        return self.records[0]

    @property
    def sgd(self) -> SGD:
        assert isinstance(self.trial.method, SGD)
        return self.trial.method

    @property
    def diverged(self) -> bool:
        return self.lead.status == "diverged"

    @cached_property
    def losses(self) -> list[float]:
        """At the start, then after each epoch. Once it has overflowed, a loss stays infinite."""
        data, init = self.trial.data, self.sgd.init or ()
        start = np.zeros(len(data.features) + 1)
        start[: len(init)] = init
        after = [math.inf if value is None else value for value in self.lead.losses]
        if self.diverged:
            after += [math.inf] * (self.sgd.epoch_count(len(data.y)) - len(after))
        return [loss(data.X, data.y, start), *after]


@dataclass
class Summary:
    findings: list[str]
    tables: list[Table] = field(default_factory=list)
    plots: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Study:
    title: str
    claim: str  # the textbook's
    trials: Callable[[Dataset | None], Iterable[Trial]]  # on the user's data, or else its own
    read: Callable[[list[Outcome]], Summary]
    most_rows: int = 2000  # of the user's data


@dataclass(frozen=True)
class Spread:
    """Over seeds. Each figure is one that was observed, so an infinite loss spoils no other."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Spread:
        return cls(*np.quantile(list(values), (0.5, 0.05, 0.95), method="nearest").tolist())

    @property
    def interval(self) -> str:
        return f"{figure(self.low)} to {figure(self.high)}"

    def __str__(self) -> str:
        return f"{figure(self.median)} ({self.interval})"


def figure(value: float) -> str:
    return format_number(value) if math.isfinite(value) else "overflow"


def having(outcomes: Sequence[Outcome], **tags: Any) -> list[Outcome]:
    return [each for each in outcomes if tags.items() <= each.trial.tags.items()]


def by_tag(outcomes: Sequence[Outcome], tag: str) -> dict[Any, list[Outcome]]:
    values = dict.fromkeys(each[tag] for each in outcomes if tag in each.trial.tags)
    return {value: having(outcomes, **{tag: value}) for value in values}


def loss_spreads(seeds: Sequence[Outcome]) -> list[Spread]:
    """At the start, then after each epoch."""
    return [Spread.of(epoch) for epoch in zip(*(each.losses for each in seeds), strict=True)]

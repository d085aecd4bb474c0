"""The rules of comparison: only agreeing cases, one group and host, and intervals that part."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from linbench.harness.record import Record
from linbench.report.cases import grouped, outside_studies
from linbench.report.units import format_ratio

# Two ranges of three samples part by chance one time in ten; of four, one time in 35.
FEWEST_SAMPLES = 4
WORTH_TELLING = 1.25  # a ratio that is given even where noise could explain it


@dataclass(frozen=True)
class Estimate:
    """A positive quantity with its interval."""

    value: float
    low: float
    high: float

    def over(self, other: Estimate) -> Estimate:
        """The ratio, between its most and its least favourable readings."""
        high = self.high / other.low if other.low else math.inf
        return Estimate(self.value / other.value, self.low / other.high, high)

    def below(self, other: Estimate) -> bool:
        return self.high < other.low


def time_of(record: Record) -> Estimate:
    """A time without an interval could be anything, so it never supports a difference."""
    assert record.seconds
    if 0 < len(record.samples) < FEWEST_SAMPLES:
        return Estimate(record.seconds, 0.0, math.inf)
    return Estimate(record.seconds, record.low or 0.0, record.high or math.inf)


def has_interval(record: Record) -> bool:
    return math.isfinite(time_of(record).high)


def median(record: Record) -> float:
    return time_of(record).value


def ranked(records: Iterable[Record]) -> list[Record]:
    return [r for r in outside_studies(records) if r.verdict == "agree" and r.seconds]


def comparable(records: Iterable[Record]) -> list[list[Record]]:
    """The ranked records, in sets that did the same work in interleaved rounds."""
    return list(grouped(ranked(records), lambda r: (r.group, r.host)).values())


def against(record: Record, baseline: Record) -> str:
    ours, theirs = time_of(record), time_of(baseline)
    ratio = ours.over(theirs).value
    size = max(ratio, 1 / ratio)
    told = f"{format_ratio(size)} {'slower' if ratio > 1 else 'faster'}"
    if ours.below(theirs) or theirs.below(ours):
        return told
    # Noise must not hide what may be a large loss.
    if size >= WORTH_TELLING:
        return f"perhaps {told}"
    is_tested = has_interval(record) and has_interval(baseline)
    return "no clear difference" if is_tested else "too few rounds"


@dataclass(frozen=True)
class Podium:
    leaders: list[Record]  # the fastest, and all that it does not clearly beat
    behind: list[Record]  # the rest, fastest first

    @classmethod
    def of(cls, group: Iterable[Record]) -> Podium:
        order = sorted(group, key=median)
        best = time_of(order[0])
        return cls(
            [record for record in order if not best.below(time_of(record))],
            [record for record in order if best.below(time_of(record))],
        )

    @property
    def best(self) -> Record:
        return self.leaders[0]

    @property
    def margin(self) -> float | None:
        return median(self.behind[0]) / median(self.best) if self.behind else None

"""What changed between two runs, case by case, and whether any of it is a regression."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from linbench.harness.record import Record
from linbench.runs.compare_setups import Difference, differences, same_machine
from linbench.runs.compare_times import Ratio, Timing, ratio, timings
from linbench.runs.run import Run

THRESHOLD = 0.1
DIGITS_WORTH_SHOWING = 1.0
ALARMS = ("lost agreement", "vanished", "slower")
OUTCOMES = (
    *ALARMS,
    "doubtful",
    "changed verdict",
    "lost digits",
    "faster",
    "new",
    "untimed",
    "same",
)


@dataclass(frozen=True)
class Change:
    outcome: str  # the first of OUTCOMES that applies
    case: Record  # the new record, if there is one
    old: Record | None
    new: Record | None
    ratio: Ratio | None

    @property
    def alarm(self) -> bool:
        """A peer that gets slower or wrong is a finding, not a regression."""
        return self.outcome in ALARMS and self.case.style != "peer"


@dataclass(frozen=True)
class Comparison:
    threshold: float
    changes: list[Change]  # the gravest first
    differences: list[Difference]

    @property
    def alarms(self) -> list[Change]:
        return [change for change in self.changes if change.alarm]


def parse_threshold(text: str) -> float:
    """A bare 10 is refused: read as 1000%, it would switch the gate off."""
    percent = text.strip().endswith("%")
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < (math.inf if percent else 1):
        raise ValueError(
            f"--threshold takes a percentage or a fraction below 1 (10% or 0.1), not {text!r}"
        )
    return value / 100 if percent else value


def compare_runs(old: Run, new: Run, threshold: float = THRESHOLD) -> Comparison:
    pairs = list(_pairs(old.records, new.records))
    matched = [(before, after) for before, after in pairs if before and after]
    if all(before.verdict == after.verdict == "unavailable" for before, after in matched):
        raise ValueError(
            "the runs have no case in common; cases match when their data and settings do"
        )
    times: dict[int, Timing] = timings(old.records) | timings(new.records)
    timed = [(before, after) for before, after in matched if before.samples and after.samples]
    hosts = sorted({(before.host, after.host) for before, after in matched})
    alike = {pair: same_machine(old, new, *pair) for pair in hosts}
    ratios = {
        id(before): ratio(
            times[id(before)], times[id(after)], len(timed), alike[before.host, after.host]
        )
        for before, after in timed
    }
    changes = [_change(before, after, ratios.get(id(before)), threshold) for before, after in pairs]
    changes.sort(key=_gravity)
    return Comparison(threshold, changes, differences(old, new, hosts))


def _pairs(
    old: Sequence[Record], new: Sequence[Record]
) -> Iterator[tuple[Record | None, Record | None]]:
    """By key. A case that ran on several hosts is paired with itself on the same one, if it can."""
    left: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(new, key=lambda record: record.host):
        left[record.key].append(record)
    moved = []
    for record in sorted(old, key=lambda record: record.host):
        twins = left[record.key]
        at = next((at for at, twin in enumerate(twins) if twin.host == record.host), None)
        if at is None:
            moved.append(record)
        else:
            yield record, twins.pop(at)
    for record in moved:
        if left[record.key]:
            yield record, left[record.key].pop(0)
        elif record.verdict != "unavailable":  # which was never there to lose
            yield record, None
    yield from ((None, record) for records in left.values() for record in records)


def _change(old: Record | None, new: Record | None, times: Ratio | None, limit: float) -> Change:
    case = new or old
    assert case
    outcome = _outcome(old, new, times, 1 + limit) if old and new else "new" if new else "vanished"
    return Change(outcome, case, old, new, times)


def _outcome(old: Record, new: Record, times: Ratio | None, limit: float) -> str:
    wrong = ("disagree", "failed")
    if old.verdict != new.verdict and (
        old.verdict == "agree" or new.verdict in wrong and old.verdict not in wrong
    ):
        return "lost agreement"
    if times and times.value > limit:
        return "slower" if times.low > 1 else "doubtful"
    if old.verdict != new.verdict:
        return "changed verdict"
    if any(
        before is not None and after is not None and before - after >= DIGITS_WORTH_SHOWING
        for before, after in ((old.digits, new.digits), (old.loss_digits, new.loss_digits))
    ):
        return "lost digits"
    if times and times.value < 1 / limit:
        return "faster" if times.high < 1 else "doubtful"
    return "untimed" if bool(old.samples) != bool(new.samples) else "same"


def _gravity(change: Change) -> tuple[bool, int, float]:
    slowdown = change.ratio.value if change.ratio else 1
    return not change.alarm, OUTCOMES.index(change.outcome), -slowdown

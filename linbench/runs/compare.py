"""What changed between two runs, case by case, and whether any of it is a regression."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linbench.harness.gate import BATCH_ROUNDS, paired_ratio
from linbench.harness.record import Record
from linbench.harness.settings import THRESHOLD, Settings
from linbench.runs.compare_setups import Difference, differences, one_core, same_machine
from linbench.runs.compare_times import Pair, Ratio, ratios
from linbench.runs.run import Run
from linbench.runs.store import INFO, open_run

DIGITS_WORTH_SHOWING = 1.0
WRONG = ("disagree", "failed")
ALARMS = ("lost agreement", "vanished", "slower")
FINDINGS = ("doubtful", "changed verdict", "lost digits", "faster", "new", "untimed")
OUTCOMES = (*ALARMS, *FINDINGS, "same")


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
        return self.outcome in ALARMS and not self.case.is_peer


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


def open_repeats(path: Path) -> list[Run]:
    """One run, or the repeats in a folder that is no run itself."""
    inside = [] if (path / INFO).exists() else sorted(path.glob(f"*/{INFO}"))
    runs = [open_run(each) for each in inside or [path]]
    cases = {(record.key, record.host) for record in runs[0].records}
    hosts = sorted({(host, host) for _, host in cases})
    for file, run in zip(inside[1:], runs[1:], strict=True):
        if {(r.key, r.host) for r in run.records} != cases or differences(runs[0], run, hosts):
            raise ValueError(
                f"{file.parent} is no repeat of {inside[0].parent}: "
                "their cases, machines or versions differ"
            )
    return runs


def compare_runs(
    old: Sequence[Run], new: Sequence[Run], threshold: float = THRESHOLD
) -> Comparison:
    """Each side is one run, or several repeats of it."""
    (old_cases, old_timed), (new_cases, new_timed) = _combine(old), _combine(new)
    pairs = list(_pairs(old_cases, new_cases))
    matched = [(before, after) for before, after in pairs if before and after]
    if all(before.verdict == after.verdict == "unavailable" for before, after in matched):
        raise ValueError(
            "the runs have no case in common; cases match when their data and settings do"
        )
    hosts = sorted({(before.host, after.host) for before, after in matched})
    setups = {
        pair: (one_core(old[0], new[0], *pair), same_machine(old[0], new[0], *pair))
        for pair in hosts
    }
    timed = {
        _name(after): Pair(
            old_timed[_name(before)], new_timed[_name(after)], *setups[before.host, after.host]
        )
        for before, after in matched
        if before.samples and after.samples
    }
    found = dict(zip(timed, ratios(list(timed.values())), strict=True))
    changes = [
        _change(before, after, found.get(_name(after)) if after else None, threshold)
        for before, after in pairs
    ]
    return Comparison(threshold, sorted(changes, key=_gravity), differences(old[0], new[0], hosts))


def compare_environments(run: Run) -> Comparison:
    """Of a run with a baseline: each other environment against that one."""
    settings = Settings.from_json(run.info.settings)
    gate, changes = settings.gate, []
    assert gate
    for old, new in gate.pairs(run.records):
        times = None
        if old and new and old.seconds and new.seconds:
            ratio = paired_ratio(old, new, settings.rounds or BATCH_ROUNDS)
            times = Ratio(*ratio, 1.0, old.seconds, new.seconds)
        if new or (old and old.verdict != "unavailable"):
            changes.append(_change(old, new, times, gate.threshold))

    def setup_of(label: str) -> Run:
        workers: Any = [each | {"env": ""} for each in run.info.workers if each["env"] == label]
        return Run(replace(run.info, workers=workers), [])

    hosts = [(host, host) for host in run.info.machines]
    found = [
        difference
        for label in settings.gated
        for difference in differences(setup_of(gate.baseline), setup_of(label), hosts)
    ]
    return Comparison(gate.threshold, sorted(changes, key=_gravity), found)


def _name(record: Record) -> tuple[str, str]:
    return record.key, record.host


def _combine(runs: Sequence[Run]) -> tuple[list[Record], dict[tuple[str, str], list[Record]]]:
    """Each case's worst repeat, which gives its verdict; and all its timed ones."""
    repeats = defaultdict(list)
    for run in runs:
        for record in run.records:
            repeats[_name(record)].append(record)
    worst = [
        max(records, key=lambda r: (r.verdict in WRONG, r.verdict != "agree"))
        for records in repeats.values()
    ]
    return worst, {name: [r for r in records if r.samples] for name, records in repeats.items()}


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
    if old.verdict != new.verdict and (
        old.verdict == "agree" or new.verdict in WRONG and old.verdict not in WRONG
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

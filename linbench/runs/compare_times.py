"""How much each case's time changed between two sides, and how much of that could be noise.

A side is one run or several repeats. Levels and errors are in logarithms of seconds.
docs/comparing.md explains the rule, and gives its record on real runs.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, median, quantiles

from linbench.harness.record import Record

FALSE_ALARMS = 0.05  # for a whole comparison, shared out among its cases
# Standard errors, set from recorded runs of unchanged code.
RERUN_ERROR = 0.045  # between two runs whose own samples are steady
SAMPLE_ERROR = 0.65  # a share of the samples' interquartile range
REPEAT_ERROR = 0.3  # a share of the range of the faster repeats
DRIFT_ERROR = 0.2  # a share of the yardstick's change, which no case follows exactly
PLACEMENT_ERROR = 0.35  # of the shortest calls, by which cores and caches their threads get
SHORT_SECONDS = 1e-3  # where half of that is left
STALL = 2.0  # a sample this many times its case's fastest was held up by other work
UNKNOWN_SPREAD = 0.25  # of fewer than three samples


@dataclass(frozen=True)
class Pair:
    """One case's timed repeats on each side."""

    old: Sequence[Record]
    new: Sequence[Record]
    one_core: bool  # on both sides, which leaves threads no choice of place
    same_machine: bool  # if not, the yardstick's change is no drift, but part of the answer


@dataclass(frozen=True)
class Ratio:
    """New time over old, divided by the machine's drift."""

    value: float
    low: float
    high: float
    drift: float
    old_seconds: float
    new_seconds: float


@dataclass(frozen=True)
class _Side:
    level: float
    error: float
    pace: float | None  # the yardstick's level


@dataclass(frozen=True)
class _Shift:
    old: _Side
    new: _Side
    drift: float
    error: float
    placement: float

    @property
    def change(self) -> float:
        return self.new.level - self.old.level - self.drift


def ratios(pairs: Sequence[Pair]) -> list[Ratio]:
    """The intervals widen with the number of pairs, so that they all hold together."""
    deviations = NormalDist().inv_cdf(1 - FALSE_ALARMS / (2 * max(1, len(pairs))))
    stalls = defaultdict(list)
    for pair in pairs:
        stalls[pair.new[0].host, pair.new[0].series].append(_stall(pair.old) + _stall(pair.new))
    shifts = [_shift(pair, median(stalls[pair.new[0].host, pair.new[0].series])) for pair in pairs]
    places = [(pair.new[0].host, pair.new[0].group, pair.new[0].series) for pair in pairs]
    together = defaultdict(list)
    for place, shift in zip(places, shifts, strict=True):
        together[place].append(shift)
    return [
        _ratio(shift, [mate.change for mate in together[place] if mate is not shift], deviations)
        for place, shift in zip(places, shifts, strict=True)
    ]


def _ratio(shift: _Shift, mates: Sequence[float], deviations: float) -> Ratio:
    """Placement moves a worker's cases in the same rounds together, so `mates` bound it."""
    down = up = deviations * math.hypot(shift.error, shift.placement)
    if mates:
        down = min(down, deviations * shift.error + max(0, *mates))
        up = min(up, deviations * shift.error - min(0, *mates))
    change = shift.change
    logs = change, change - down, change + up, shift.drift, shift.old.level, shift.new.level
    return Ratio(*map(math.exp, logs))


def _shift(pair: Pair, stalls: float) -> _Shift:
    """If most of a solver's cases had `stalls`, this one's samples may all have stalled."""
    old, new = _side(pair.old), _side(pair.new)
    drift = 0.0 if old.pace is None or new.pace is None else new.pace - old.pace
    repeats = min(len(pair.old), len(pair.new))
    rerun = math.hypot(RERUN_ERROR, stalls) / math.sqrt(repeats)
    error = math.hypot(old.error, new.error, rerun, DRIFT_ERROR * drift)
    shortness = 1 / (1 + math.exp(min(old.level, new.level)) / SHORT_SECONDS)
    placement = 0.0 if pair.one_core else PLACEMENT_ERROR * shortness / repeats
    return _Shift(old, new, drift if pair.same_machine else 0.0, error, placement)


def _side(repeats: Sequence[Record]) -> _Side:
    paced = all(record.yardstick for record in repeats)
    paces = [_level(record.yardstick) if paced else 0.0 for record in repeats]
    levels = _faster_half(
        [_level(record.samples) - pace for record, pace in zip(repeats, paces, strict=True)]
    )
    spread = median(_spread(record.samples) for record in repeats)
    error = math.hypot(
        SAMPLE_ERROR * spread / math.sqrt(len(repeats)),
        REPEAT_ERROR * (levels[-1] - levels[0]),
    )
    return _Side(fmean(levels) + median(paces), error, median(paces) if paced else None)


def _level(times: Sequence[float]) -> float:
    return fmean(map(math.log, _faster_half(times)))


def _stall(repeats: Sequence[Record]) -> float:
    def excess(samples: Sequence[float]) -> float:
        limit = STALL * min(samples)
        return fmean(math.log(max(1, seconds / limit)) for seconds in samples)

    return min(excess(record.samples) for record in repeats)


def _faster_half(times: Sequence[float]) -> list[float]:
    """Disturbances only add time, so the slower half says more of the machine than of the code."""
    return sorted(times)[: (len(times) + 1) // 2]


def _spread(samples: Sequence[float]) -> float:
    if len(samples) < 3:
        return UNKNOWN_SPREAD
    low, _, high = quantiles(map(math.log, samples), method="inclusive")
    return high - low

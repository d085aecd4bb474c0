"""How much a case's time changed between two runs, and how much of that could be noise.

Everything is in logarithms of seconds. docs/comparing.md explains the rule and gives its record.
"""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from linbench.harness.record import Record

FALSE_ALARMS = 0.05  # for a whole comparison, shared out among its cases
RERUN_NOISE = 0.04  # between two runs whose own samples are steady
DRIFT_ERROR = 0.3  # the share of the yardstick's change by which a case may follow it differently
UNKNOWN_SPREAD = 0.25  # of fewer than three samples


@dataclass(frozen=True)
class Timing:
    seconds: float
    error: float  # the standard error of its logarithm
    yardstick: float | None


@dataclass(frozen=True)
class Ratio:
    """New time over old, with the machine's drift taken out."""

    value: float
    low: float
    high: float
    drift: float


def timings(records: Sequence[Record]) -> dict[int, Timing]:
    """Of each timed record, by its `id`."""
    timed = [record for record in records if record.samples]
    mates = defaultdict(list)
    for record in timed:
        mates[record.host, record.group, record.series].append(_spread(record.samples))
    return {
        id(record): Timing(
            statistics.median(record.samples),
            max(
                _spread(record.samples),
                statistics.median(mates[record.host, record.group, record.series]),
            ),
            statistics.median(record.yardstick) if record.yardstick else None,
        )
        for record in timed
    }


def ratio(old: Timing, new: Timing, cases: int, same_machine: bool) -> Ratio:
    """Its interval holds together with those of all the `cases` that are compared."""
    drift = math.log(new.yardstick / old.yardstick) if old.yardstick and new.yardstick else 0.0
    removed = drift if same_machine else 0.0
    change = math.log(new.seconds / old.seconds) - removed
    error = math.hypot(old.error, new.error, RERUN_NOISE, DRIFT_ERROR * drift)
    reach = error * statistics.NormalDist().inv_cdf(1 - FALSE_ALARMS / (2 * cases))
    return Ratio(*map(math.exp, (change, change - reach, change + reach, removed)))


def _spread(samples: Sequence[float]) -> float:
    if len(samples) < 3:
        return UNKNOWN_SPREAD
    low, _, high = statistics.quantiles(map(math.log, samples), method="inclusive")
    return high - low

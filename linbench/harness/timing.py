"""Statistics of samples, and the yardstick for a machine's drift."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence


def median_interval(samples: Sequence[float]) -> tuple[float, float, float]:
    """The median, and the order statistics that hold the true one with 95% confidence or more.

    It assumes nothing of the distribution. Under six samples it is their range, and holds less.
    """
    ordered, count = sorted(samples), len(samples)
    trimmed, tail = 0, 1 + count
    while 40 * tail <= 2**count:
        trimmed += 1
        tail += math.comb(count, trimmed + 1)
    return statistics.median(ordered), ordered[trimmed], ordered[-1 - trimmed]


def yardstick() -> float:
    """Seconds for a fixed piece of work that no framework, and no change to linbench, affects."""
    start = time.perf_counter()
    sum(number * number % 7 for number in range(20_000))
    return time.perf_counter() - start

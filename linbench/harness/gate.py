"""Judging one environment's times against another's, from samples that were taken in turn.

A batch is a few rounds in fresh processes: a process can be lucky or unlucky for its whole life,
which more rounds in it would only confirm. docs/comparing.md gives the rule's record.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from linbench.harness.record import Record
from linbench.harness.timing import median_interval

BATCH_ROUNDS, MOST_BATCHES = 8, 10
CLEAR_SLOWDOWN = 2.5  # two batches settle one this large; a smaller one takes three


@dataclass(frozen=True)
class Gate:
    baseline: str  # an environment's label
    threshold: float

    def pairs(self, records: Sequence[Record]) -> list[tuple[Record | None, Record | None]]:
        """Each case of the other environments, after the baseline's; either may be lacking."""
        alike: dict[tuple[str, ...], dict[str, Record]] = defaultdict(dict)
        for r in records:
            alike[r.group, r.host, r.backend, r.style, r.device][r.env] = r
        others = dict.fromkeys(r.env for r in records if r.env != self.baseline)
        return [
            (by_env.get(self.baseline), by_env.get(env))
            for by_env in alike.values()
            for env in others
            if self.baseline in by_env or env in by_env
        ]

    def undecided(self, records: Sequence[Record], rounds: int) -> set[str]:
        """The keys of the cases that need another batch. One case's environments go together."""
        timed = [(a, b) for a, b in self.pairs(records) if a and b and a.samples and b.samples]
        doubtful = {old.key for old, new in timed if not self._is_decided(old, new, rounds)}
        return {each.key for pair in timed if pair[0].key in doubtful for each in pair}

    def _is_decided(self, old: Record, new: Record, rounds: int) -> bool:
        batches, limit = len(old.samples) // rounds, 1 + self.threshold
        _, low, high = paired_ratio(old, new, rounds)
        if batches >= MOST_BATCHES or high < limit:
            return True
        return batches >= 3 and low > limit or batches >= 2 and low > CLEAR_SLOWDOWN * limit


def paired_ratio(old: Record, new: Record, rounds: int) -> tuple[float, float, float]:
    """The median of the rounds' ratios, and an interval that holds for the batches' medians too."""
    logs = [
        math.log(after / before) for before, after in zip(old.samples, new.samples, strict=False)
    ]
    middle, low, high = median_interval(logs)
    batches = [median(logs[start : start + rounds]) for start in range(0, len(logs), rounds)]
    _, lowest, highest = median_interval(batches)
    return math.exp(middle), math.exp(min(low, lowest)), math.exp(max(high, highest))

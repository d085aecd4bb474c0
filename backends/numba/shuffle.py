"""NumPy's own permutations, drawn about three times as fast. They are most of narrow SGD."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from linbench.arrays import Host

from .compiling import exact

DRAWS = 1 << 13  # at a time, so that they stay in cache


def permutations(seed: int, rows: int, count: int) -> Iterator[Host]:
    """What `count` calls of `default_rng(seed).permutation(rows)` give, for under 2**32 rows."""
    bits, draws = np.random.default_rng(seed).bit_generator, np.empty(0, np.uint32)
    for _ in range(count):
        order, last = np.arange(rows), rows - 1
        while last > 0:
            if not len(draws):
                draws = bits.random_raw(DRAWS).view(np.uint32)
            last, used = _swap_down(order, draws, last)
            draws = draws[used:]
        yield order


@cache
def matches_numpy() -> bool:
    """NumPy does not promise to keep its shuffle, and every backend must take the same rows."""
    generator = np.random.default_rng(0)
    return all((order == generator.permutation(999)).all() for order in permutations(0, 999, 3))


@exact
def _swap_down(order: Host, draws: Host, last: int) -> tuple[int, int]:
    """Fisher-Yates by masked rejection. A rejected draw swaps a row with itself: no branch."""
    used, mask = 0, (1 << 32) - 1
    while last > 0 and used < len(draws):
        while mask >> 1 >= last:
            mask >>= 1
        drawn = draws[used] & mask
        here, there = np.uintp(last), np.uintp(min(drawn, last))
        order[here], order[there] = order[there], order[here]
        last -= drawn <= last
        used += 1
    return last, used

"""The one source of randomness for both scripts, keyed by kind, size and occurrence."""

from __future__ import annotations

import math
import sys
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState

from linbench.arrays import Host

REMEMBERED_STATES = 4096


@dataclass(frozen=True)
class Sharing:
    """Ways to hand out the same draws that leave their distribution as it is, but the last."""

    skips_unused: bool = False  # a line that shuffles again before any step gets the same order
    undoes_last: bool = False  # for a script that shuffles rows that it has shuffled before
    mirrored: bool = False  # 1 - u for u, as one script keeps where u < 1 - p and one where u > p
    unshuffled: bool = False  # every order is the rows' own


class Stream:
    """Each draw takes the `state` of the script's own generator: one state gives one draw."""

    def __init__(self, sharing: Sharing) -> None:
        self.sharing, self.passes = sharing, 0
        self.has_model = False  # a parameter has been used, so what is drawn now is not the data
        self.shuffled: list[int] = []  # the sizes of the new orders since the last pass
        self.repeats = False  # a draw was an earlier pass's again, as from a key used twice
        self.unshared: set[str] = set()  # draws that only the same call could repeat
        self._random = RandomState()
        self._counts: Counter[tuple[str, int]] = Counter()
        self._order_counts: Counter[int] = Counter()
        self._keys: dict[tuple[str, int, Any], Any] = {}
        self._lines: dict[tuple[Any, ...], int] = {}
        self._last_orders: dict[int, tuple[Any, Any]] = {}

    def next_pass(self) -> None:
        """Counts start again, so that a draw which one script alone makes upsets one pass only."""
        self.passes += 1
        self.shuffled = []
        self._counts.clear()
        self._lines.clear()

    def uniform(self, shape: Sequence[int], state: Any, channels_last: bool = False) -> Host:
        size = math.prod(shape)
        # On float32's grid, so that no script's rounding moves a value across a threshold.
        values = (self._seeded("uniform", size, state).randint(2**23, size=size) + 0.5) / 2**23
        is_mirrored = self.sharing.mirrored and len(shape) > 1 and self.has_model
        return _arranged(1 - values if is_mirrored else values, shape, channels_last)

    def kept(self, shape: Sequence[int], chance: Any, state: Any, last: bool = False) -> Host:
        return np.asarray(self.uniform(shape, state, last) > 1 - np.asarray(chance, float))

    def normal(self, shape: Sequence[int], state: Any, channels_last: bool = False) -> Host:
        size = math.prod(shape)
        values = self._seeded("normal", size, state).standard_normal(size)
        return _arranged(values, shape, channels_last)

    def integers(self, low: Any, high: Any, shape: Sequence[int], state: Any) -> Host:
        size = math.prod(shape)
        fractions = self._seeded("integers", size, state).random_sample(size).reshape(shape)
        return np.asarray(low + np.floor(fractions * (np.asarray(high, float) - low)).astype(int))

    def choice(self, count: int, shape: Sequence[int], replace: bool, state: Any) -> Host:
        if replace:
            return self.integers(0, count, shape, state)
        return self.order(count, state)[: math.prod(shape)].reshape(shape)

    def order(self, count: int, state: Any, shuffled: Any = None) -> Host:
        """A permutation. `shuffled` is the object that it will reorder in place, if any."""
        key = "order", count, state
        if key not in self._keys:
            last, last_shuffled = self._last_orders.get(count, (None, None))
            undone = last[0] if last and self.sharing.undoes_last else None
            wanted = self._order_number(count), undone
            is_again = shuffled is not None and shuffled is last_shuffled
            self._remember(key, (wanted, last if is_again else None))
            self._last_orders[count] = wanted, shuffled
        wanted, held = self._keys[key]
        order = self._permutation(count, *wanted)
        return order if held is None else np.argsort(self._permutation(count, *held))[order]

    def seed_for(self, name: str, state: Any) -> int:
        """For a draw that only the same function can repeat, from the same seed."""
        return int(self._seeded(name, 0, state).randint(2**31))

    def _order_number(self, count: int) -> int:
        line = count, *_calling_line()
        if not (self.sharing.skips_unused and line in self._lines):
            self._order_counts[count] += 1
            self._lines[line] = self._order_counts[count]
        self.shuffled.append(count)
        return self._lines[line]

    def _permutation(self, count: int, number: int, undone: int | None = None) -> Host:
        if undone is not None:
            return np.argsort(self._permutation(count, undone))[self._permutation(count, number)]
        if self.sharing.unshuffled:
            return np.arange(count)
        self._random.seed([count % 2**32, number])
        return self._random.permutation(count)

    def _seeded(self, kind: str, size: int, state: Any) -> RandomState:
        """RandomState, as its values are the same in every version of NumPy."""
        key = kind, size, state
        if key not in self._keys:
            self._counts[kind, size] += 1
            occurrence = self.passes, self._counts[kind, size]
            self._remember(key, [zlib.crc32(kind.encode()), size % 2**32, *occurrence])
        self.repeats |= self._keys[key][2] < self.passes
        self._random.seed(self._keys[key])
        return self._random

    def _remember(self, key: tuple[str, int, Any], value: Any) -> None:
        self._keys[key] = value
        if len(self._keys) > REMEMBERED_STATES:
            del self._keys[next(iter(self._keys))]


def _arranged(values: Host, shape: Sequence[int], likely_last: bool) -> Host:
    """Images get the same value at each pixel, whether their channels come first or last."""
    if len(shape) != 4:
        return values.reshape(shape)
    rows, second, third, fourth = shape
    if second == third != fourth or (likely_last and not second != third == fourth):
        return values.reshape(rows, fourth, second, third).transpose(0, 2, 3, 1)
    return values.reshape(shape)


def _calling_line() -> tuple[Any, int]:
    frame: Any = sys._getframe()
    while frame.f_globals.get("__name__", "").startswith("linbench."):
        frame = frame.f_back
    return frame.f_code, frame.f_lasti

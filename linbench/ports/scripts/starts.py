"""Whether two scripts, left alone, would start from differently distributed weights."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from linbench.arrays import Host
from linbench.ports.scripts.graph import Parameter, Role

SHOWN = 2


def start_finding(pairs: Sequence[tuple[Parameter, Parameter]], old_name: str) -> str:
    apart = [
        (old, new) for old, new in pairs if old.value.size > 1 and _differ(old.value, new.value)
    ]
    apart.sort(key=lambda pair: pair[0].role is not Role.WEIGHT)
    if not apart:
        return ""
    cases = [f"{new.name} {_told(new.value)}, against {_told(old.value)}" for old, new in apart]
    rest = f"; and {len(cases) - SHOWN} more" if len(cases) > SHOWN else ""
    weights = [new for _, new in pairs if new.role is Role.WEIGHT]
    if len(weights) > 1 and not any(np.ptp(each.value) for each in weights):
        rest += ". With every weight alike, its hidden units can never learn different things"
    return (
        f"Its own starting weights are distributed differently from {old_name}'s: "
        f"{'; '.join(cases[:SHOWN])}{rest}. Both were given one start."
    )


def _differ(old: Host, new: Host) -> bool:
    """By more than two draws from one distribution would, but once in many thousands."""
    if np.array_equal(old, new):
        return False
    if not (old.any() and new.any()) or not (np.ptp(old) and np.ptp(new)):
        return True
    margin = 0.05 + 4.5 / math.sqrt(old.size) + 8 / old.size**2
    if abs(math.log(_size(old) / _size(new))) > margin:
        return True
    if old.size < 100:
        return False
    # Kolmogorov and Smirnov's distance, which tells a uniform from a normal of the same spread.
    old, new = np.sort(old[:100_000]), np.sort(new[:100_000])
    distance = np.abs(np.arange(len(old)) - np.searchsorted(new, old)).max() / len(old)
    return bool(distance > 0.02 + 3.3 / math.sqrt(len(old)))


def _size(values: Host) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def _told(values: Host) -> str:
    if not np.ptp(values):
        return f"at {values[0]:.3g}"
    return f"within {np.abs(values).max():.2g} (RMS {_size(values):.2g})"

"""Finding the values that two scripts' forward passes have in common."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from linbench.arrays import Host
from linbench.ports.scripts.graph import Entry, Graph


def norm(values: Host) -> float:
    flat = np.ravel(values)
    if flat.dtype.kind != "f" or flat.dtype.itemsize < 4:
        flat = flat.astype(float)
    with np.errstate(all="ignore"):
        squares = float(flat @ flat)
        return squares**0.5 if 1e-30 < squares < 1e30 else float(np.linalg.norm(flat.astype(float)))


def is_close(a: Host, b: Host, tolerance: float) -> bool:
    if a.size != b.size:
        return False
    gap = np.subtract(a.ravel(), b.ravel(), dtype=np.result_type(a, b, np.float32))
    return norm(gap) <= tolerance * max(norm(a), norm(b))


def arranged_like(a: Host, b: Host, tolerance: float) -> Host | None:
    """`b` in the shape of `a`, if it has the same values, as it is or with its rows second."""
    for form in (b, b.swapaxes(0, 1)) if b.ndim in (2, 3) else (b,):
        if is_close(a, form, tolerance):
            return form.reshape(a.shape)
    return None


def common_values(old: Graph, new: Graph, tolerance: float) -> list[tuple[Entry, Entry]]:
    """Each of the old entries that the new script computes too, with the first that equals it."""
    by_size = defaultdict(list)
    for entry in _telling(new):
        by_size[entry.value.size].append((norm(entry.value), entry))
    pairs = []
    for entry in _telling(old):
        length = norm(entry.value)
        for other_length, other in by_size[entry.value.size]:
            is_likely = abs(length - other_length) <= 2 * tolerance * length
            if is_likely and arranged_like(entry.value, other.value, tolerance) is not None:
                pairs.append((entry, other))
                break
    return pairs


def _telling(graph: Graph) -> list[Entry]:
    return [entry for entry in graph.computed if entry.value.size > 1 and np.ptp(entry.value * 1)]

"""Leave out the rows that lack a number, unless that is most of them."""

from __future__ import annotations

import shlex
from collections import Counter

import numpy as np
import polars as pl

from linbench.arrays import Host
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.names import counted, quoted


def drop_incomplete(
    table: Sheet,
    features: dict[str, pl.Series],
    needed: dict[str, pl.Series],
    used: Host,
    accept_any: bool,
) -> int:
    """Clear the rows that lack a number, and count them. The `needed` columns cannot be dropped."""
    numeric = {
        label: cells for label, cells in (features | needed).items() if cells.dtype != pl.String
    }
    gaps = {label: c.is_null().to_numpy() & used for label, c in numeric.items() if c.has_nulls()}
    counts = +Counter({label: int(missing.sum()) for label, missing in gaps.items()})
    if not counts:
        return 0
    where = ", ".join(f"{count:,} in {quoted(label)}" for label, count in counts.most_common(5))
    where += " and others" if len(counts) > 5 else ""
    total, incomplete = int(used.sum()), np.any(list(gaps.values()), axis=0)
    lost = int(incomplete.sum())
    loss = f"{lost:,} of {counted(total, 'row')} for missing values ({where})"
    if lost == total or 2 * lost > total and not accept_any:
        # Keep the fullest columns for as long as half the rows are complete, and name the rest.
        left, worst = np.zeros_like(used), []
        for label in sorted(gaps, key=lambda label: (label not in needed, counts[label])):
            if label not in needed and 2 * left.sum() <= total < 2 * (left | gaps[label]).sum():
                worst.append(label)
            else:
                left |= gaps[label]
        drop = f"--drop {shlex.quote(','.join(worst))} to keep more rows, or " if worst else ""
        raise ValueError(f"the fit would lose {loss}. Pass {drop}--drop-incomplete to go on")
    table.notes.insert(0, f"Left out {loss}.")
    used &= ~incomplete
    return lost

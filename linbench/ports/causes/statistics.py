"""BatchNorm's running statistics change no step, but they are part of what is trained."""

from __future__ import annotations

import numpy as np

from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.model import layer_before
from linbench.ports.recording.recorder import DISCARDS_STATISTICS, KEEPS_NO_STATISTICS
from linbench.ports.scripts.graph import Entry, Graph
from linbench.ports.scripts.side import Side
from linbench.ports.scripts.values import common_values, is_close, norm

NEVER_LEARNT = {
    KEEPS_NO_STATISTICS: "let it track them, with a momentum that moves them",
    DISCARDS_STATISTICS: "pass the updated batch_stats on to the next step",
}


def unlearnt_causes(old: Side, new: Side) -> list[Cause]:
    """One script's statistics never move, where the other's are seen to."""
    for side, other in ((new, old), (old, new)):
        graph = other.first
        remarks = [remark for remark in side.process.remarks if remark in NEVER_LEARNT]
        if not remarks or NEVER_LEARNT.keys() & other.process.remarks:
            continue
        if any(_running_share(graph, entry) for entry in graph.computed):
            who, learns = ("it", old.name) if side is new else (old.name, "it")
            text = f"{who} {remarks[0]}, where {learns} learns them, so their predictions differ"
            fix = NEVER_LEARNT[remarks[0]]
            fix = fix if side is new else f"the mistake is likely {old.name}'s: {fix}"
            return [Cause("running statistics", Stage.MODEL, text, fix)]
    return []


def running_mean_causes(old: Graph, new: Graph, tolerance: float) -> list[Cause]:
    if not old.asides or not new.asides:
        return []
    for theirs, ours in common_values(old, new, tolerance):
        before, after = _running_share(old, theirs), _running_share(new, ours)
        if before and after and abs(before / after - 1) > 0.02:
            text = (
                f"its batch normalization {layer_before(new, ours)} has another momentum: it "
                f"moves the running mean {after:.3g} of the way to each batch's, and "
                f"{old.script} {before:.3g}"
            )
            fix = (
                f"set the momentum to {before:.3g} in PyTorch, or {1 - before:.3g} in gluon and "
                "Flax"
            )
            return [Cause("batch normalization momentum", Stage.MODEL, text, fix)]
    return []


def _running_share(graph: Graph, entry: Entry) -> float | None:
    if entry.value.ndim < 2:
        return None
    mean = entry.value.mean(axis=(0, *range(2, entry.value.ndim)), dtype=float)
    if mean.size < 2 or norm(mean) < 1e-3 * np.abs(entry.value).mean():
        return None
    for aside in graph.asides:
        share = float(aside.ravel() @ mean / (mean @ mean)) if aside.size == mean.size else 0
        if 0 < share < 1.001 and is_close(share * mean, aside, 1e-3):
            return share
    return None

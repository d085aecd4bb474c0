"""How one script's batch follows from the other's."""

from __future__ import annotations

from itertools import product

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.recording.tape import Op
from linbench.ports.scripts.graph import Entry, Graph
from linbench.ports.scripts.values import common_values, is_close, norm

LEAST_ROWS = 4  # fewer fit any scale and offset in each column


def batch_cause(
    old: Graph, new: Graph, following: list[Graph | None], step: int, tolerance: float
) -> Cause | None:
    """`following` has the passes after these, where there are any."""
    theirs, ours = old.batch, new.batch
    if len(theirs) != len(ours):
        return _length_cause(old, new, following, step, tolerance)
    if theirs.size != ours.size:
        return None
    by_row = [np.sort(each.reshape(len(each), -1)) for each in (theirs, ours)]
    if is_close(by_row[0], by_row[1], tolerance):
        text = (
            f"its rows hold the same values as {old.script}'s in another layout, as when images "
            "are reshaped where they should be transposed, or columns are in another order"
        )
        fix = "move channels with transpose or permute, never reshape; keep the columns' order"
        return Cause("layout", Stage.DATA, text, fix)
    return scaling_cause(theirs, ours.reshape(theirs.shape), "inputs", old.script, tolerance)


def side_input_cause(old: Graph, new: Graph, tolerance: float) -> Cause | None:
    """Of a model with several inputs, such as numeric columns beside an embedding's indices."""
    common = {entry for pair in common_values(old, new, tolerance / 5) for entry in pair}
    if not any(entry.op is not Op.CONSTANT for entry in common):
        return None
    for theirs, ours in product(_inputs_apart(old, common), _inputs_apart(new, common)):
        if theirs.shape != ours.shape or is_close(theirs, ours, tolerance / 5):
            continue
        if cause := scaling_cause(theirs, ours, "inputs", old.script, tolerance):
            return cause
    return None


def _inputs_apart(graph: Graph, common: set[Entry]) -> list[Host]:
    """Those that lead to values which the other script lacks. A mask, of two values, is none."""
    return [
        entry.value
        for entry in graph.computed
        if entry.op is Op.CONSTANT and entry.index < graph.last_layer.index
        if not common.intersection([entry, *entry.children])
        if len(entry.value) == len(graph.batch) and len(np.unique(entry.value)) > 2
    ]


def scaling_cause(
    theirs: Host, ours: Host, what: str, old_name: str, tolerance: float
) -> Cause | None:
    """One scale and offset for all, or for each channel, or for each column."""
    theirs, ours = theirs.astype(float), ours.astype(float)
    every = tuple(range(theirs.ndim))
    for axes, each in ((every, ""), ((0, *every[2:]), "channel"), ((0,), "column")):
        if (
            theirs.ndim == 2
            and each == "channel"
            or np.prod([theirs.shape[a] for a in axes]) < LEAST_ROWS
        ):
            continue
        centred = theirs - theirs.mean(axes, keepdims=True)
        squares = np.square(centred).sum(axes, keepdims=True)
        scales = (centred * ours).sum(axes, keepdims=True) / np.where(squares, squares, np.inf)
        scales = np.where(squares, scales, 1)
        offsets = (ours - scales * theirs).mean(axes, keepdims=True)
        noise = 1e-6 * (norm(ours) + norm(scales * theirs))
        rest = norm(scales * theirs + offsets - ours)
        if rest > noise + tolerance * norm(scales * centred) or not scales.any():
            continue
        is_scaled = not np.allclose(scales, 1, rtol=tolerance, atol=0)
        is_moved = norm(offsets) * (ours.size / offsets.size) ** 0.5 > noise + tolerance * norm(
            ours
        )
        changes = [f"times {_span(scales)}"] if is_scaled else []
        changes += [f"plus {_span(offsets)}"] if is_moved else []
        name = "scaling" if is_scaled else "centring"
        text = f"its {what} have another {name}: they are {old_name}'s {', '.join(changes)}"
        fix = f"scale and centre the {what} as {old_name} does"
        return Cause(name, Stage.DATA, text + (f", by {each}" if each else ""), fix)
    return None


def dropped_cause(is_new: bool, old_name: str, rows: int = 0) -> Cause:
    """`is_new` says that the new script is the one that drops it."""
    who, other = ("it", old_name) if is_new else (old_name, "it")
    size = f" ({rows} rows)" if rows else ""
    text = f"{who} drops the short last batch of each epoch{size}, where {other} steps on it"
    fix = "keep it: drop_last=False, last_batch='keep', and no rounding down of the step count"
    if not is_new:
        fix = "drop it too: drop_last=True, or last_batch='discard'"
    return Cause("last batch dropped", Stage.DATA, text, fix)


def padded_cause(is_new: bool, old_name: str, how: str) -> Cause:
    who, other = ("it", old_name) if is_new else (old_name, "it")
    text = f"{who} pads the short last batch of each epoch {how}, where {other} does not"
    fix = "step on the short batch as it is, or mask the padding and divide by the true length"
    return Cause("last batch padded", Stage.DATA, text, fix if is_new else "pad it in the same way")


def _length_cause(
    old: Graph, new: Graph, following: list[Graph | None], step: int, tolerance: float
) -> Cause | None:
    theirs, ours = len(old.batch), len(new.batch)
    if step == 1:
        text = f"its batch size is {ours}, where {old.script}'s is {theirs}"
        return Cause("batch size", Stage.DATA, text, f"use batches of {theirs}")
    short, full = (old, new) if theirs < ours else (new, old)
    after = following[short is new] if following else None
    if after and is_close(after.batch, full.batch, tolerance):
        return dropped_cause(short is old, old.script, len(short.batch))
    rows = len(short.batch)
    if any(
        is_close(short.batch, part, tolerance) for part in (full.batch[:rows], full.batch[-rows:])
    ):
        return padded_cause(full is new, old.script, f"from {rows} rows to {len(full.batch)}")
    return None


def _span(values: Host) -> str:
    low, high = f"{values.min():.4g}", f"{values.max():.4g}"
    return low if low == high else f"{low} to {high}"

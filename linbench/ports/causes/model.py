"""The first layer at which two forward passes differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.transforms import NOTHING, Onward, Transform
from linbench.ports.recording.tape import Op
from linbench.ports.scripts.graph import Entry, Graph, Parameter, Role
from linbench.ports.scripts.values import arranged_like, common_values, is_close, norm

MOST_FRONTIERS = 24
# Where the two do different kinds of thing, the cause takes the first of these names.
NAMES = (
    "eval mode,batch normalization,layer normalization,activation,dropout,pooling,scaling,padding"
)
MODE_FIX = "train in training mode: model.train(), autograd.record(), or Flax's flags for it"


@dataclass(frozen=True)
class ModelDifference:
    cause: Cause | None
    place: str  # as much as is known without a cause
    only_masks: bool = False  # both drop out at one rate, but not the same units


def first_layer_apart(old: Graph, new: Graph, tolerance: float) -> ModelDifference:
    """From the last value that both compute, backward: another branch may hold the difference."""
    pairs = common_values(old, new, tolerance)
    pairs = [pair for pair in pairs if pair[0].index < old.last_layer.index]
    matched = {entry for pair in pairs for entry in pair}
    place, images = "", None if pairs else unpadded_batch(old, new, tolerance)
    if images is not None:
        pairs = [(old.first_input, new.first_input)]
    for theirs, ours in pairs[::-1][:MOST_FRONTIERS]:
        onward = Onward(old, theirs, tolerance, images), Onward(new, ours, tolerance, images)
        where = layer_before(new, ours)
        if not place and theirs.op is not Op.CONSTANT:
            steps = [each.operations() or "the next layer" for each in onward]
            place = (
                f"They agree until {where}. Then it runs {steps[1]}; {old.script} runs {steps[0]}."
            )
        before, after = (each.transform() for each in onward)
        if before is None or after is None or before.result in matched:
            continue
        if before.text != after.text and (before.result or after.result):
            return ModelDifference(_cause(before, after, where, old.script), place)
        if before.name == "dropout":
            return ModelDifference(None, f"Both apply {before.text} {where}.", only_masks=True)
    return ModelDifference(None, place or "They differ from the first layer on.")


def unpadded_batch(old: Graph, new: Graph, tolerance: float) -> Host | None:
    """The images, if one script's are the other's with a border."""
    small, large = sorted((old.batch, new.batch), key=np.size)
    if small.ndim < 3 or small.ndim != large.ndim or small.shape[:2] != large.shape[:2]:
        return None
    for before in range(large.shape[2] - small.shape[2] + 1):
        window = [slice(before, before + size) for size in small.shape[2:]]
        inner = large[(slice(None), slice(None), *window)]
        if is_close(inner, small, tolerance):
            return small
    return None


def bias_causes(
    old: Graph, new: Graph, unpaired: Sequence[tuple[Graph, Parameter]], tolerance: float
) -> Iterator[Cause]:
    """Taking the bias away must give what the other script computes."""
    for graph, bias in unpaired:
        value = bias.consumer.value
        if bias.role is not Role.SHIFT:
            continue
        axis = 1 if bias.consumer.op is Op.CONVOLUTION or value.ndim > 3 else -1
        channels = np.moveaxis(value, axis, -1) if value.ndim > 1 else value
        if bias.value.size not in (1, channels.shape[-1]):
            continue
        without = channels - bias.value
        without = np.moveaxis(without, -1, axis) if value.ndim > 1 else without
        slack = tolerance * norm(value) / (norm(without) or 1)
        other = new if graph is old else old
        if any(arranged_like(without, each.value, slack) is not None for each in other.computed):
            if graph is old:
                text = f"it has no bias where {old.script} has {bias.name}"
                yield Cause(
                    "bias", Stage.MODEL, text, "give that layer a bias (bias=True, use_bias)"
                )
            else:
                text = f"it has a bias, {bias.name}, where {old.script} has none"
                yield Cause("bias", Stage.MODEL, text, "take it out (bias=False, use_bias=False)")


def _cause(before: Transform, after: Transform, where: str, old_name: str) -> Cause:
    is_padding = before.name == after.name == "padding"
    before, after = (
        NOTHING if t.name == "padding" and not is_padding else t for t in (before, after)
    )
    name = next(name for name in NAMES.split(",") if name in (before.name, after.name))
    theirs, ours = (f"no {name}" if each is NOTHING else each.text for each in (before, after))
    if name == "eval mode":
        who, other = ("it", old_name) if after.name == name else (old_name, "it")
        idle = after.text if after.name == name else before.text
        fix = MODE_FIX if after.name == name else f"the mistake is likely {old_name}'s: {MODE_FIX}"
        return Cause(name, Stage.MODEL, f"{where} {who} applies {idle}, where {other} trains", fix)
    text = f"{where} it applies {ours}, where {old_name} applies {theirs}"
    if before.name == after.name and name.endswith("normalization"):
        name += " epsilon"
    fix = f"apply {theirs} there"
    if after is NOTHING and name == "dropout":
        fix += f"; if the layer is there, {MODE_FIX}"
    return Cause(name, Stage.MODEL, text, fix)


def layer_before(graph: Graph, entry: Entry) -> str:
    weights = [p for p in graph.parameters.values() if p.role is Role.WEIGHT]
    earlier = [p for p in weights if p.consumer.index <= entry.index]
    if not earlier:
        return "at the input"
    name = earlier[-1].name.removesuffix(".weight").removesuffix(".kernel").removesuffix("_weight")
    return f"after layer {len(earlier)} ({name})"

"""What a script did to a value: the known layer whose replay gives something that it computed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from linbench.arrays import Host
from linbench.ports.causes.losses import sigmoid, softmax
from linbench.ports.recording.tape import Op
from linbench.ports.scripts.graph import Entry, Graph, Parameter, Role
from linbench.ports.scripts.values import is_close

ACTIVATIONS: dict[str, Callable[[Host], Host]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "the exact gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu's tanh approximation": lambda x: (
        x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    ),
    "silu (swish)": lambda x: x * sigmoid(x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "selu": lambda x: 1.050700987 * np.where(x > 0, x, 1.673263242 * np.expm1(x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "softmax": lambda x: softmax(x.reshape(-1, x.shape[-1])),
}
PADDINGS = {"constant": "zeros", "reflect": "reflection", "wrap": "wrapping", "edge": "the edge"}
SAMPLE = 50_000  # values that an activation is replayed on


@dataclass(frozen=True)
class Transform:
    name: str  # of the cause, if the other script does otherwise
    text: str
    result: Entry | None


@dataclass
class Onward:
    """What follows one value, up to the next layers with weights."""

    graph: Graph
    start: Entry
    tolerance: float
    unpadded: Host | None = None  # if the script padded its input before the tape began

    def __post_init__(self) -> None:
        self.x = (self.start.value if self.unpadded is None else self.unpadded).astype(float)
        weights = [p for p in self.graph.parameters.values() if p.role is Role.WEIGHT]
        reached, self.entries, self.layers = {self.start}, list[Entry](), list[Parameter]()
        for entry in self.graph.computed:
            if reached.intersection(entry.parents):
                layers = [weight for weight in weights if weight.consumer is entry]
                self.layers += layers
                if not layers:
                    reached.add(entry)
                    self.entries.append(entry)
        alike = [entry for entry in self.entries if entry.value.size == self.x.size]
        self.changed = [entry for entry in alike if not is_close(entry.value, self.x, 1e-7)]
        self.aliases = {self.start, *alike} - set(self.changed)

    @np.errstate(all="ignore")
    def transform(self) -> Transform | None:
        """An activation before dropout, as relu and dropout together would pass for dropout."""
        kinds = self._normalized, self._activated, self._dropped, self._pooled, self._convolved
        for kind in (*kinds, self._scaled):
            for found in kind():
                return found
        if any(layer.consumer.inputs[0] in self.aliases for layer in self.layers):
            is_idle = any("dropout" in entry.name.lower() for entry in self.aliases)
            return (
                Transform("eval mode", "a dropout that is in eval mode", None)
                if is_idle
                else NOTHING
            )
        return None

    def operations(self) -> str:
        return ", ".join(dict.fromkeys(entry.name.strip("_") for entry in self.entries[:12]))

    def _results(self) -> Iterator[tuple[Entry, Host]]:
        """The latest first: silu, for one, is computed by way of a sigmoid."""
        for entry in reversed(self.changed):
            yield entry, entry.value.reshape(self.x.shape).astype(float)

    def _gives(self, replayed: Host, found: Host) -> bool:
        return is_close(replayed, found, self.tolerance)

    def _activated(self) -> Iterator[Transform]:
        rows = max(1, SAMPLE // self.x[0].size)
        x = self.x[:rows]
        replays = {name: function(x) for name, function in ACTIVATIONS.items()}
        for entry, y in self._results():
            slope = float(np.median(y[self.x < 0] / self.x[self.x < 0])) if x.min() < 0 else 0
            leaky = {f"a leaky relu of slope {slope:.3g}": np.where(x > 0, x, slope * x)}
            for name, replayed in (replays | leaky).items():
                if self._gives(replayed, y[:rows]):
                    yield Transform("activation", name, entry)

    def _dropped(self) -> Iterator[Transform]:
        for entry, y in self._results():
            kept, given = y != 0, self.x != 0
            if not kept.any() or (kept == given).all():
                continue
            scale = float(np.median(y[kept] / self.x[kept]))
            if scale >= 0.999 and self._gives(scale * self.x * kept, y):
                dropped = 1 - kept.sum() / given.sum()
                rate = 1 - 1 / scale
                text = f"dropout at a rate of {rate:.3g}"
                if rate < 1e-4:
                    text = f"dropout of about {dropped:.0%} without rescaling what it keeps"
                elif abs(dropped - rate) > 0.02 + 5 / math.sqrt(given.sum()) and self.x.ndim < 3:
                    text = f"dropout of about {dropped:.0%}, rescaled for a rate of {rate:.3g}"
                yield Transform("dropout", text, entry)

    def _scaled(self) -> Iterator[Transform]:
        for entry, y in self._results():
            factor = float(np.vdot(self.x, y) / np.vdot(self.x, self.x))
            if entry.op is not Op.NORMALIZATION and self._gives(factor * self.x, y):
                yield Transform("scaling", f"a factor of {factor:.4g}", entry)

    def _normalized(self) -> Iterator[Transform]:
        x = self.x
        if x.ndim < 2:
            return
        batch_axes = (0, *range(2, x.ndim))
        kinds = [("batch normalization", 1, batch_axes), ("layer normalization", -1, (-1,))]
        for (name, axis, axes), (entry, y) in product(kinds, self._results()):
            shape = [1] * x.ndim
            shape[axis] = x.shape[axis]
            scale, shift = (self._learnt(role, shape) for role in (Role.SCALE, Role.SHIFT))
            centred = x - x.mean(axes, keepdims=True)
            plain = (y - (0 if shift is None else shift)) / (1 if scale is None else scale)
            variance = np.mean(centred**2, axes, keepdims=True)
            slopes = np.mean(plain * centred, axes, keepdims=True) / variance
            count = x.size / variance.size
            for which, spread in (("", variance), ("unbiased ", variance * count / (count - 1))):
                epsilon = max(0.0, float(np.nanmedian(1 / slopes**2 - spread)))
                if self._gives(centred / np.sqrt(spread + epsilon), plain):
                    shown = f"{epsilon:.2g}" if epsilon > 1e-6 * np.median(spread) else "about 0"
                    text = f"{name} with an epsilon of {shown}"
                    yield Transform(
                        name, text + (" and the unbiased variance" if which else ""), entry
                    )
            is_fixed = self._gives(
                np.nan_to_num(slopes) * centred + plain.mean(axes, keepdims=True), plain
            )
            is_by_batch = is_close(
                centred / np.sqrt(variance + epsilon), plain, 100 * self.tolerance
            )
            if axis == 1 and scale is not None and is_fixed and not is_by_batch:
                text = "batch normalization by its running statistics, as in eval mode"
                yield Transform("eval mode", text, entry)

    def _learnt(self, role: Role, shape: list[int]) -> Host | None:
        for parameter in self.graph.parameters.values():
            fits = parameter.role is role and parameter.value.size == math.prod(shape)
            if fits and self._leads_here(parameter.consumer):
                return parameter.value.reshape(shape)
        return None

    def _leads_here(self, entry: Entry, steps: int = 2) -> bool:
        """A scale may first meet a running variance, and only then the batch."""
        onward = entry.children if steps and entry.value_count < self.x.size else []
        return entry in self.entries or any(self._leads_here(each, steps - 1) for each in onward)

    def _pooled(self) -> Iterator[Transform]:
        smaller = [e for e in self.entries if e.value.ndim == 4 == self.x.ndim]
        smaller = [e for e in smaller if e.value.shape[:2] == self.x.shape[:2]]
        for entry, size, stride, pad in product(smaller, (2, 3, 4), (2, 1, 3, 4), (0, 1)):
            if (self.x.shape[2] + 2 * pad - size) // stride + 1 != entry.value.shape[2] or min(
                self.x.shape[2:]
            ) < size:
                continue
            for name, fill, reduce in (("max", -np.inf, np.max), ("average", 0, np.mean)):
                padded = np.pad(self.x[:2], [(0, 0)] * 2 + [(pad, pad)] * 2, constant_values=fill)
                windows = sliding_window_view(padded, (size, size), (2, 3))[
                    :, :, ::stride, ::stride
                ]
                if self._gives(reduce(windows, axis=(4, 5)), entry.value[:2]):
                    text = f"{name} pooling of size {size}, stride {stride} and padding {pad}"
                    yield Transform("pooling", text, entry)

    def _convolved(self) -> Iterator[Transform]:
        for layer in self.layers:
            kernel, y = layer.value.reshape(layer.shape)[:2], layer.consumer.value[0, :2]
            is_convolution = layer.consumer.op is Op.CONVOLUTION and self.x.ndim == kernel.ndim > 2
            if not is_convolution or kernel.shape[1] != self.x.shape[1]:
                continue
            pads = range(kernel.shape[2] + 1)
            for mode, stride, before, after in product(PADDINGS, (1, 2, 3, 4), pads, pads):
                if (self.x.shape[2] + before + after - kernel.shape[2]) // stride + 1 != y.shape[1]:
                    continue
                replayed = _convolution(self.x[0], kernel, (before, after), mode, stride)
                if replayed.shape == y.shape and self._gives(_centred(replayed), _centred(y)):
                    amount = f"{before} before and {after} after"
                    is_even = (
                        self.x.shape[2] + 2 * before - kernel.shape[2]
                    ) // stride + 1 == y.shape[1]
                    amount = str(before) if is_even and after <= before else amount
                    text = f"a convolution of stride {stride} and padding {amount}"
                    by = f", by {PADDINGS[mode]}" if mode != "constant" else ""
                    yield Transform("padding", text + by, layer.consumer)


NOTHING = Transform("", "nothing", None)


def _convolution(image: Host, kernel: Host, pads: tuple[int, int], mode: str, stride: int) -> Host:
    axes = tuple(range(1, image.ndim))
    padded = np.pad(image, [(0, 0)] + [pads] * len(axes), mode)  # type: ignore[call-overload]
    windows = sliding_window_view(padded, kernel.shape[2:], axes)
    windows = windows[(slice(None), *[slice(None, None, stride)] * len(axes))]
    return np.tensordot(kernel, windows, (range(1, kernel.ndim), [0, *range(-len(axes), 0)]))


def _centred(channels: Host) -> Host:
    """Without any bias."""
    flat = channels.reshape(len(channels), -1)
    return np.asarray(flat - flat.mean(axis=1, keepdims=True))

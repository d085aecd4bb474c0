"""One backward pass of a script, with its values and parameters in layouts that all scripts share.

Images have their channels first, and a dense weight is outputs by inputs.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.recording.tape import Op

PRODUCTS = (Op.DENSE, Op.PRODUCT)


@dataclass
class Pass:
    values: list[Host]  # the parameters, as the script holds them
    gradients: list[Host]  # of this pass alone
    loss: float
    loss_is_vector: bool  # as gluon's is: backward then sums it
    input_size: int
    holds: bool  # an earlier gradient was still there
    was_led: bool  # it was made at the other script's parameters, though `values` are its own
    shuffled: list[int]
    repeats: bool
    unshared: list[str]


class Role(Enum):
    WEIGHT = auto()
    SCALE = auto()
    SHIFT = auto()


@dataclass(eq=False)
class Entry:
    """An operation and its result."""

    index: int
    op: Op
    name: str
    parents: list[Entry]
    place: int | None  # of a parameter
    settings: dict[str, Any]
    raw: Host | None  # None unless it depends on the data
    children: list[Entry] = field(default_factory=list)
    image: tuple[int, ...] = ()  # the shape of a row, if that has or had its channels last

    @cached_property
    def value(self) -> Host:
        assert self.raw is not None
        if not self.image:
            return self.raw
        first = np.moveaxis(self.raw.reshape(-1, *self.image), -1, 1)
        return first if self.raw.ndim > 2 else first.reshape(len(first), -1)

    @property
    def value_count(self) -> int:
        return 0 if self.raw is None else self.raw.size

    @property
    def inputs(self) -> list[Entry]:
        return [parent for parent in self.parents if parent.raw is not None]


@dataclass(frozen=True)
class Layout:
    own: tuple[int, ...]  # the script's shape
    view: tuple[int, ...]
    axes: tuple[int, ...]  # of `view`, in the shared order

    def shared(self, array: Host) -> Host:
        return array.reshape(self.view).transpose(self.axes).ravel()

    def restored(self, flat: Host) -> Host:
        ordered = flat.reshape([self.view[axis] for axis in self.axes])
        return np.ascontiguousarray(ordered.transpose(np.argsort(self.axes))).reshape(self.own)


@dataclass(eq=False)
class Parameter:
    name: str
    use: int  # the number of its first use
    consumer: Entry  # where it first meets the data
    role: Role
    shape: tuple[int, ...]  # in the shared layout
    layout: Layout
    value: Host  # flat, in the shared layout
    gradient: Host
    rows: Host | None = None  # a dense layer's input, rows by features
    rows_come_last: bool = False


class Graph:
    def __init__(self, script: str, at: Pass, tape: dict[str, Any], arrays: list[Host]) -> None:
        self.script, self.at = script, at
        self.adds_epsilon_early: bool = tape["adds_epsilon_early"]
        self.adds_up_gradients: bool = tape["adds_up_gradients"]
        self.entries: list[Entry] = []
        remaining = iter(arrays)
        for index, saved in enumerate(tape["entries"]):
            parents = [self.entries[i] for i in saved["parents"]]
            raw = next(remaining) if saved["holds_data"] else None
            op, place = Op(saved["op"]), saved["place"]
            entry = Entry(index, op, saved["name"], parents, place, saved["settings"], raw)
            self.entries.append(entry)
            for parent in parents:
                parent.children.append(entry)
            _note_image(entry)
        self.asides = list(remaining)
        self._tied: list[Entry] = []  # products with an embedding's table
        self.parameters = self._parameters(tape["names"])  # by place, in their order of use

    @property
    def computed(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.raw is not None]

    @cached_property
    def batch(self) -> Host:
        """What the first layer is given, a row first."""
        first = next(iter(self.parameters.values()))
        batch, rows = (
            self.first_input.value if first.rows is None else first.rows,
            self.last_weight.rows,
        )
        is_time_first = rows is not None and batch.shape[1:2] == (len(rows),) != batch.shape[:1]
        return batch.swapaxes(0, 1) if is_time_first and first.rows is None else batch

    @property
    def first_input(self) -> Entry:
        return next(iter(self.parameters.values())).consumer.inputs[0]

    @cached_property
    def last_weight(self) -> Parameter:
        every = list(self.parameters.values())
        return next((p for p in reversed(every) if p.role is Role.WEIGHT), every[0])

    @cached_property
    def last_layer(self) -> Entry:
        """It has the last parameters, or it uses tied weights again."""
        last = list(self.parameters.values())[-1].consumer
        return max([last, *self._tied], key=lambda entry: entry.index)

    @property
    def outputs(self) -> Host:
        """The last layer's, before any softmax: rows by outputs."""
        values, weight = self.last_layer.value, self.last_weight
        if weight.rows is not None and weight.rows_come_last and values.ndim == 2:
            return values.T
        rows = len(self.batch if weight.rows is None else weight.rows)
        return values.reshape(rows if values.size % rows == 0 else 1, -1)

    def _parameters(self, names: list[str]) -> dict[int, Parameter]:
        sources: dict[Entry, dict[int, tuple[int, bool]]] = {}  # each one's use, and if transposed
        found: dict[int, Parameter] = {}
        for entry in self.entries:
            reached = {k: v for parent in entry.parents for k, v in sources.get(parent, {}).items()}
            if entry.place is not None:
                sources[entry] = {entry.place: (entry.settings["use"], False)}
            elif entry.raw is None:
                flips = entry.op is Op.TRANSPOSITION
                sources[entry] = {k: (use, was != flips) for k, (use, was) in reached.items()}
            else:
                for position, (place, (use, is_flipped)) in enumerate(reached.items()):
                    is_table = place in found and found[place].consumer.op is Op.LOOKUP
                    if is_table and entry.op in PRODUCTS:
                        self._tied.append(entry)
                    if place not in found:
                        name = names[place] or f"parameter {place + 1}"
                        found[place] = self._parameter(
                            place, name, use, entry, position, is_flipped
                        )
        for entry in self.entries:  # a penalty may have used it sooner
            if entry.place in found:
                found[entry.place].use = min(found[entry.place].use, entry.settings["use"])
        return found

    def _parameter(
        self, place: int, name: str, use: int, consumer: Entry, position: int, is_flipped: bool
    ) -> Parameter:
        own = self.at.values[place]
        role = _role(own, consumer, position)
        view, axes = own.shape, tuple(range(own.ndim))
        rows, come_last = None, False
        if role is Role.WEIGHT and consumer.op is Op.CONVOLUTION and not is_flipped:
            axes = tuple(consumer.settings.get("weight_axes", axes))[: own.ndim]
        elif role is Role.WEIGHT and own.ndim == 3 and consumer.op is Op.PRODUCT:
            # Attention's projections, with an axis for the heads on one side.
            joins_heads = consumer.inputs[0].value.shape[-2:] == own.shape[:2]
            inputs = own.shape[0] * (own.shape[1] if joins_heads else 1)
            view, axes = (inputs, own.size // inputs), (1, 0)
        elif role is Role.WEIGHT and own.ndim <= 2:
            outputs_first = own.ndim < 2 or (consumer.op is Op.DENSE) != is_flipped
            if consumer.op in PRODUCTS:
                outputs_first, rows, come_last = _orientation(own, consumer, outputs_first)
            view = own.shape if own.ndim == 2 else (1, own.size)
            axes = (0, 1) if outputs_first else (1, 0)
        shape = tuple(view[axis] for axis in axes)
        image = consumer.inputs[0].image
        if rows is not None and image and rows.shape[1] == np.prod(image):
            view, axes = _unflattened(shape[0], image, outputs_first=axes == (0, 1))
            rows = consumer.inputs[0].value.reshape(len(rows), -1)
        layout = Layout(own.shape, view, axes)
        value, gradient = layout.shared(own), layout.shared(self.at.gradients[place])
        return Parameter(name, use, consumer, role, shape, layout, value, gradient, rows, come_last)


def _role(own: Host, consumer: Entry, position: int) -> Role:
    if consumer.op is Op.NORMALIZATION:
        return Role.SHIFT if position else Role.SCALE
    if consumer.op is Op.ADDITION:
        return Role.SHIFT
    if consumer.op is Op.MULTIPLICATION:
        return Role.SCALE
    is_layer = consumer.op in (*PRODUCTS, Op.CONVOLUTION, Op.LOOKUP)
    is_alone = len(consumer.parents) - len(consumer.inputs) == 1
    if own.squeeze().ndim > 1 or (is_layer and (own.ndim > 1 or is_alone)):
        return Role.WEIGHT
    return Role.SHIFT


def _orientation(own: Host, consumer: Entry, likely: bool) -> tuple[bool, Host | None, bool]:
    """Whether the weight has its outputs first, the layer's rows, and whether they came last."""
    x, y = consumer.inputs[0].raw, consumer.raw
    assert x is not None and y is not None
    fitting = []
    for outputs_first in (likely, not likely)[: own.ndim]:
        weight = np.atleast_2d(own) if outputs_first else own.T
        forms = [(x.reshape(-1, x.shape[-1]), False), (x.reshape(len(x), -1), False), (x.T, True)]
        for rows, come_last in forms:
            if rows.shape[1:] == weight.shape[1:] and len(rows) * len(weight) == y.size:
                fitting.append((outputs_first, rows, come_last, weight))
    if len({each[0] for each in fitting}) == 1 and x.shape[0] != x.shape[-1]:
        return fitting[0][:3]
    for outputs_first, rows, come_last, weight in fitting:  # shapes do not tell, so values must
        product = rows @ weight.T
        for result in (y.reshape(product.shape), y.reshape(product.shape[::-1]).T):
            rest = result - product  # a bias, at most
            if np.linalg.norm(rest - rest[0]) <= 1e-2 * np.linalg.norm(product - product[0]):
                return outputs_first, rows, come_last
    return fitting[0][:3] if fitting else (likely, None, False)


def _unflattened(
    outputs: int, image: tuple[int, ...], outputs_first: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The view and axes of a dense weight that follows images flattened with channels last."""
    count = len(image)
    if outputs_first:
        return (outputs, *image), (0, count, *range(1, count))
    return (*image, outputs), (count, count - 1, *range(count - 1))


def _note_image(entry: Entry) -> None:
    if entry.raw is None or not entry.inputs:
        return
    main: Any = max(entry.inputs, key=lambda parent: (parent.value_count, bool(parent.image)))
    if entry.op is Op.CONVOLUTION:
        if entry.settings.get("channels_last"):
            entry.image, main.image = entry.raw.shape[1:], main.raw.shape[1:]
    elif entry.raw.ndim == main.raw.ndim == 4 or (
        main.image and entry.raw.ndim == main.raw.ndim > 2
    ):
        if bool(main.image) != (entry.op is Op.TRANSPOSITION):
            entry.image = entry.raw.shape[1:]
    elif entry.raw.ndim == 2 and entry.raw.size == main.raw.size and entry.op not in PRODUCTS:
        entry.image = main.image

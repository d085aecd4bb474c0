"""What a framework's recorder must do, and the taping that they all share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from linbench.arrays import Host
from linbench.ports.recording.files import Shadow
from linbench.ports.recording.stream import Stream
from linbench.ports.recording.tape import Node, Op

MOST_CHANNELS, MOST_ASIDES = 8192, 1024
KEEPS_NO_STATISTICS = "keeps no running statistics in its batch normalization"
DISCARDS_STATISTICS = "computes new running statistics for its batch normalization, but drops them"


@dataclass
class Gradient:
    """Of one parameter, in the framework's arrays."""

    total: Any  # what the script's update will see; None if there is none
    held: Host | None = None  # the part that was there before this backward pass


class Listener(Protocol):
    stream: Stream
    shadow: Shadow
    lost: str  # why the tape cannot be trusted
    remarks: set[str]  # on what the script does between its steps

    def meet(self, recorder: Recorder, parameter: Any) -> Node: ...

    def backward(
        self, recorder: Recorder, losses: Sequence[Any], run: Callable[[list[Any]], list[Gradient]]
    ) -> list[tuple[Any, Host]]: ...


class Recorder(ABC):
    """Hooks into a framework when it is made. It reports each backward pass to its listener."""

    ops: ClassVar[dict[str, Op]]  # by the framework's name; the rest are Op.OTHER
    adds_up_gradients: ClassVar[bool] = True  # a backward pass can add to the last one's
    adds_epsilon_early: ClassVar[bool] = False  # its stock Adam does, before correcting for bias

    def __init__(self, listener: Listener) -> None:
        self.listener, self.stream = listener, listener.stream
        self.nodes: dict[int, Node] = {}  # by the identity of the script's array
        # Small products that the loss does not need: a running mean's share of the batch's.
        self.asides: deque[Node] = deque(maxlen=MOST_ASIDES)
        # Sums of such a product and a constant, which in a running mean is what it held before.
        self._averages: deque[Node] = deque(maxlen=MOST_ASIDES)
        self._first_held: list[Host] = []
        self._watched: list[Any] = []

    @abstractmethod
    def to_host(self, array: Any) -> Host: ...

    @abstractmethod
    def write(self, parameter: Any, values: Host) -> None:
        """Change the script's own array."""

    @abstractmethod
    def is_parameter(self, array: Any) -> bool: ...

    def name_of(self, parameter: Any) -> str:
        return ""

    def updated(self, parameter: Any, stays: bool) -> Any:
        """What became of it by the script's end, if known. `stays`: it was updated in place."""
        return parameter if stays else None

    def node_of(self, array: Any) -> Node | None:
        return self.nodes.get(id(array))

    def keep(self, array: Any, node: Node) -> None:
        self.nodes[id(array)] = node
        self._watched.append(array)  # or another array could take its identity

    def held(self, array: Any) -> Any:
        """What a node holds of an array."""
        return array

    def forget(self) -> None:
        self.nodes.clear()
        self.asides.clear()
        self._averages.clear()
        self._watched.clear()

    def is_taped(self, operands: Sequence[Any]) -> bool:
        return any(id(each) in self.nodes or self.is_parameter(each) for each in operands)

    def parents(self, operands: Sequence[Any]) -> list[Node]:
        """Call it before the operation runs, as a parameter may now be given its start."""
        return [self._parent(each) for each in operands]

    def note(self, name: str, parents: list[Node], results: Sequence[Any], **settings: Any) -> None:
        op = self.ops.get(name, Op.OTHER)
        for result in results:
            node = Node(op, self.held(result), parents, name, settings)
            self.keep(result, node)
            if self.stream.passes > 1 or not _is_by_channel(result.shape):
                continue
            if op is Op.MULTIPLICATION and not self.stream.passes:
                self.asides.append(node)
            if op is Op.ADDITION and any(parent.op is Op.CONSTANT for parent in parents):
                self._averages.append(node)

    def check_averages(self, needed: Collection[Node]) -> None:
        """A script that passes its statistics around itself may begin its second pass without the
        first one's. `needed` is what the loss depends on."""
        parents = [p for node in self._averages if node not in needed for p in node.parents]
        held = [self.to_host(parent.value) for parent in parents if parent.op is Op.CONSTANT]
        if not self.stream.passes:
            self._first_held = held
        elif held and all(map(np.array_equal, held, self._first_held)) and self._first_held:
            self.listener.remarks.add(DISCARDS_STATISTICS)

    def note_running_mean(self, running: Any, share: float) -> None:
        """Before a fused batch normalization, which will move `running` by `share`."""
        if running is None or not share:
            self.listener.remarks.add(KEEPS_NO_STATISTICS)
        elif not self.stream.passes:
            kept = (1 - share) * self.to_host(running)
            self.asides.append(Node(Op.NORMALIZATION, running, settings={"kept": kept}))

    def _parent(self, array: Any) -> Node:
        if self.is_parameter(array):
            return self.listener.meet(self, array)
        return self.node_of(array) or Node(Op.CONSTANT, self.held(array))


def _is_by_channel(shape: Sequence[int]) -> bool:
    return max(shape, default=1) <= MOST_CHANNELS and sum(n > 1 for n in shape) <= 1

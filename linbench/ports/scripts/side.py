"""One script's steps, as flat tensors in the order and layout that it shares with the other."""

from __future__ import annotations

from collections.abc import Sequence

from linbench.arrays import Host
from linbench.ports.scripts.graph import Graph, Pass
from linbench.ports.scripts.process import Process, Unaligned


class Side:
    """It rests at the last backward pass of a step, before the update."""

    def __init__(self, process: Process, first: Graph, places: list[int]) -> None:
        self.process, self.first, self.places = process, first, places
        self.name = process.script.name
        self.layouts = [first.parameters[place].layout for place in places]
        self.rows_per_value = len(first.batch) / first.at.input_size
        self.has_ended = False
        self._graph: Graph | None = first
        self._arrive(first.at)

    def _arrive(self, at: Pass) -> None:
        self.at, self.loss, self.passes = at, at.loss, 1
        self.rows = max(1, round(at.input_size * self.rows_per_value))
        self.values = self._shared(at.values)
        self.gradients = self._last_gradients = self._shared(at.gradients)

    @property
    def graph(self) -> Graph:
        if self._graph is None:
            self._graph = self.process.graph(self.at)
        return self._graph

    def count_rows_as(self, rows: int) -> None:
        self.rows, self.rows_per_value = rows, rows / self.at.input_size

    def go(
        self, values: Sequence[Host] = (), gradients: Sequence[Host] = (), lent: Sequence[Host] = ()
    ) -> None:
        """Let it update, from these values and by these gradients if they are given."""
        if values:
            self.values = list(values)
        own = gradients
        if gradients and self.passes > 1:  # only the last pass's can still be changed
            parts = zip(gradients, self.gradients, self._last_gradients, strict=True)
            own = [wanted - (total - last) for wanted, total, last in parts]
        self.gradients = list(gradients) or self.gradients
        self.process.go(self._restored(values), self._restored(own), self._restored(lent))

    def wait(self) -> list[Host] | None:
        """The step that it took, or None if it ended without showing its last."""
        before, self._graph = self.values, None
        at = self.process.next_pass()
        if at is None:
            self.has_ended = True
            if not self.process.final:
                return None
            self.values = self._shared(self.process.final)
        elif len(at.values) != len(self.first.at.values):
            raise Unaligned(f"{self.name} goes on to train parameters that its first step did not")
        else:
            self._arrive(at)
        return [after - start for after, start in zip(self.values, before, strict=True)]

    def take_in(self, gradients: list[Host], rows: int, loss: float, passes: int) -> None:
        """Count earlier passes, after which nothing moved, as part of this step."""
        self.gradients = [a + b for a, b in zip(self.gradients, gradients, strict=True)]
        self.loss = (self.loss + loss * passes) / (passes + 1)
        self.rows, self.passes = self.rows + rows, passes + 1

    def _shared(self, arrays: Sequence[Host]) -> list[Host]:
        pairs = zip(self.layouts, self.places, strict=True)
        return [layout.shared(arrays[place]) for layout, place in pairs]

    def _restored(self, tensors: Sequence[Host]) -> dict[int, Host]:
        parts = zip(self.places, self.layouts, tensors, strict=False)
        return {place: layout.restored(tensor) for place, layout, tensor in parts}

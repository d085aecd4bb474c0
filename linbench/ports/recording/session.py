"""Stops a script at each backward pass, until the diff has looked at it."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.recording.files import Shadow
from linbench.ports.recording.loan import Loan
from linbench.ports.recording.recorder import Gradient, Recorder
from linbench.ports.recording.stream import Sharing, Stream
from linbench.ports.recording.tape import Node, Op, ancestry, read_arrays, write_arrays

ARRAYS = "arrays.npy"  # in the script's folder: those of the latest message, in either direction
Message = dict[str, Any]


class Session:
    def __init__(self, request: Message, exchange: Callable[[Message], Message]) -> None:
        self.exchange, self.file = exchange, Path(request["folder"], ARRAYS)
        self.stream = Stream(Sharing(**request["sharing"]))
        self.shadow = Shadow(request["folder"])
        self.lost, self.remarks = "", set[str]()
        self.recorder: Recorder | None = None
        self.parameters: list[Any] = []  # in their order of use
        self.stays: list[bool] = []  # whether each was the same array in the last two passes
        self._uses = 0
        # A use's number is the same in every run of a script, unlike an array's identity.
        self._start: dict[int, Host] | None = None
        self._loan: Loan | None = None

    def meet(self, recorder: Recorder, parameter: Any) -> Node:
        if self._start is None:
            uses = self.exchange({"event": "waiting"})["uses"]
            self._start = dict(zip(uses, read_arrays(self.file) if uses else [], strict=True))
        if self._loan and any(parameter is each for each in self._loan.parameters):
            self._loan.offer()
        self._uses += 1
        self.stream.has_model = True
        start = self._start.pop(self._uses, None)
        if start is not None and start.shape == tuple(parameter.shape):
            recorder.write(parameter, start)
        return Node(Op.PARAMETER, parameter, settings={"use": self._uses})

    def backward(
        self, recorder: Recorder, losses: Sequence[Any], run: Callable[[list[Any]], list[Gradient]]
    ) -> list[tuple[Any, Host]]:
        """`run` does the pass. Returns parameters, each with the gradient that it is to have."""
        ends = [node for node in map(recorder.node_of, losses) if node]
        nodes = ancestry(ends)
        uses = [each for node in nodes for each in node.parents if each.op is Op.PARAMETER]
        self.recorder = recorder
        recorder.check_averages(set(nodes))
        self._place({id(use.value): use.value for use in uses})
        loss = sum(float(np.mean(recorder.to_host(node.value))) for node in ends)
        gradients = run(self.parameters)
        was_led = self._settle()
        values = [recorder.to_host(each) for each in self.parameters]
        fresh = [self._fresh(recorder, *pair) for pair in zip(gradients, values, strict=True)]
        write_arrays(self.file, [*values, *fresh])
        inputs = [node for node in nodes if node.op is Op.CONSTANT and node.value.shape]
        reply = self.exchange(
            {
                "event": "pass",
                "loss": loss,
                "loss_is_vector": any(math.prod(node.value.shape) > 1 for node in ends),
                "input_size": math.prod(inputs[0].value.shape) if inputs else 1,
                "holds": any(each.held is not None for each in gradients),
                "was_led": was_led,
                "shuffled": self.stream.shuffled,
                "repeats": self.stream.repeats,
                "unshared": sorted(self.stream.unshared),
                "lost": self.lost,
                "remarks": sorted(self.remarks),
            }
        )
        while reply["op"] == "tape":
            reply = self.exchange(self._tape(recorder, nodes))
        recorder.forget()
        self.stream.next_pass()
        return self._take_over(recorder, reply, gradients)

    def ending(self) -> Message:
        """With the parameters that the last step led to, if all are known."""
        recorder, final = self.recorder, []
        self._settle()
        if recorder:
            pairs = zip(self.parameters, self.stays, strict=True)
            updated = [recorder.updated(parameter, stays) for parameter, stays in pairs]
            if all(each is not None for each in updated):
                final = [recorder.to_host(each) for each in updated]
        write_arrays(self.file, final)
        return {"event": "end", "remarks": sorted(self.remarks)}

    def _settle(self) -> bool:
        loan, self._loan = self._loan, None
        return bool(loan and loan.settle())

    def _place(self, used: dict[int, Any]) -> None:
        """An array that replaces a parameter takes its place, by order and shape."""
        known = {id(each) for each in self.parameters}
        free = [i for i, each in enumerate(self.parameters) if id(each) not in used]
        self.stays = [True] * len(self.parameters)
        for array in [array for identity, array in used.items() if identity not in known]:
            place = next((i for i in free if self.parameters[i].shape == array.shape), None)
            if place is None:
                self.parameters.append(array)
                self.stays.append(True)
            else:
                free.remove(place)
                self.parameters[place], self.stays[place] = array, False

    def _fresh(self, recorder: Recorder, gradient: Gradient, value: Host) -> Host:
        if gradient.total is None:
            return np.zeros_like(value)
        total = recorder.to_host(gradient.total)
        return total if gradient.held is None else total - gradient.held

    def _take_over(
        self, recorder: Recorder, reply: Message, gradients: list[Gradient]
    ) -> list[tuple[Any, Host]]:
        """The other script's values, which differ from ours by rounding alone."""
        given = iter(read_arrays(self.file) if reply["values"] else [])
        parameters = [self.parameters[place] for place in reply["values"]]
        values = list(islice(given, len(parameters)))
        for parameter, value in zip(parameters, values, strict=True):
            recorder.write(parameter, value)
        if reply["leads"]:
            self._loan = Loan(recorder, parameters, values, list(islice(given, len(parameters))))
        new = []
        for place, fresh in zip(reply["gradients"], given, strict=True):
            gradient = gradients[place]
            if gradient.total is not None:
                total = fresh if gradient.held is None else fresh + gradient.held
                new.append((self.parameters[place], total))
        return new

    def _tape(self, recorder: Recorder, nodes: list[Node]) -> Message:
        index = {node: i for i, node in enumerate(nodes)}
        places = {id(each): place for place, each in enumerate(self.parameters)}
        entries, arrays, holds_data = [], [], set[Node]()
        for node in nodes:
            is_input = node.op is Op.CONSTANT and len(node.value.shape) > 0
            if is_input or holds_data.intersection(node.parents):
                holds_data.add(node)
                arrays.append(recorder.to_host(node.value))
            entries.append(
                {
                    "op": node.op,
                    "name": node.name,
                    "parents": [index[parent] for parent in node.parents],
                    "place": places[id(node.value)] if node.op is Op.PARAMETER else None,
                    "holds_data": node in holds_data,
                    "settings": node.settings,
                }
            )
        for aside in recorder.asides:
            if aside not in index:
                arrays.append(recorder.to_host(aside.value) - aside.settings.get("kept", 0))
        write_arrays(self.file, arrays)
        return {
            "entries": entries,
            "names": [recorder.name_of(each) or _variable(each) for each in self.parameters],
            "adds_up_gradients": recorder.adds_up_gradients,
            "adds_epsilon_early": recorder.adds_epsilon_early,
        }


def _variable(array: Any) -> str:
    """What the script calls it."""
    frame: Any = sys._getframe()
    name = ""
    while frame:
        if frame.f_globals.get("__name__") == "__main__":
            variables = [*frame.f_globals.items(), *frame.f_locals.items()]
            name = next((name for name, value in variables if value is array), name)
        frame = frame.f_back
    return name

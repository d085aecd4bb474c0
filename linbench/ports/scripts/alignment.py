"""Which parameter of one script is which of the other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from linbench.ports.scripts.graph import Graph, Parameter, Role


@dataclass(frozen=True)
class Alignment:
    old: list[int]  # places, paired by position with `new`
    new: list[int]

    def pairs(self, old: Graph, new: Graph) -> list[tuple[Parameter, Parameter]]:
        places = zip(self.old, self.new, strict=True)
        return [
            (old.parameters[a], new.parameters[b])
            for a, b in places
            if a in old.parameters and b in new.parameters
        ]

    def unpaired(self, old: Graph, new: Graph) -> list[tuple[Graph, Parameter]]:
        return [
            (graph, parameter)
            for graph, places in ((old, self.old), (new, self.new))
            for place, parameter in graph.parameters.items()
            if place not in places
        ]


def align(old: Graph, new: Graph) -> Alignment:
    """By order of use and shape; first within each layer, so that a missing bias shifts nothing."""
    paired: dict[int, int] = {}
    for keys in (_keys_by_layer, _keys_by_shape):
        free = {place: key for place, key in keys(new).items() if place not in paired.values()}
        for place, key in keys(old).items():
            partner = next((other for other in free if free[other] == key), None)
            if place not in paired and partner is not None:
                paired[place] = partner
                del free[partner]
    places = [place for place in old.parameters if place in paired]
    return Alignment(places, [paired[place] for place in places])


def has_twins(graph: Graph) -> bool:
    """Whether two weights of one shape take one input, so that their order says nothing."""
    weights = [p for p in graph.parameters.values() if p.role is Role.WEIGHT]
    keys = [(p.shape, p.consumer.inputs[0].value.tobytes()) for p in weights]
    return len(set(keys)) < len(keys)


def _keys_by_shape(graph: Graph) -> dict[int, Hashable]:
    keys: dict[int, Hashable] = {}
    for place, parameter in graph.parameters.items():
        shape = parameter.shape if parameter.role is Role.WEIGHT else (parameter.value.size,)
        keys[place] = tuple(size for size in shape if size > 1)
    return keys


def _keys_by_layer(graph: Graph) -> dict[int, Hashable]:
    keys: dict[int, Hashable] = {}
    seen: Counter[Hashable] = Counter()
    layer: Hashable = None
    scales = 0  # since the layer's weight: a shift before any is its bias
    sharing = Counter(p.consumer for p in graph.parameters.values() if p.role is Role.WEIGHT)
    for place, shape in _keys_by_shape(graph).items():
        parameter = graph.parameters[place]
        if parameter.role is Role.WEIGHT:
            seen[shape] += 1
            layer, scales = (shape, seen[shape]), 0
        scales += parameter.role is Role.SCALE
        is_recurrent = sharing[parameter.consumer] > 1  # frameworks list its biases differently
        keys[place] = shape if is_recurrent else (layer, scales, parameter.role, shape)
    return keys

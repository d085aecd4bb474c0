"""How the frameworks' own optimizers and clipping depart slightly from the stated rules."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

from linbench.ports.causes.rules import Place
from linbench.solvers.methods import SGD


@dataclass(frozen=True)
class Way:
    note: str
    behaviour: dict[str, Any]  # how a replay does the same


ROUNDINGS = (
    Way(
        "the settings are rounded to float32, as gluon's Trainer does",
        {"rounds_rate": True, "rounds_decays": True},
    ),
    Way("the rate is rounded to float32", {"rounds_rate": True}),
)
CLIPPINGS = (
    Way("it adds 1e-6 to the norm, as clip_grad_norm_ does", {"norm_epsilon": 1e-6}),
    Way("it adds 1e-8 to the norm, as clip_global_norm does", {"norm_epsilon": 1e-8}),
)
STOCK_EPSILONS = {"adagrad": 1e-7, "rmsprop": 1e-8}


def _epsilon_ways(method: SGD) -> list[Way]:
    if method.optimizer == "adam":
        return [
            Way("it adds epsilon before correcting for bias, as gluon does", {"place": Place.EARLY})
        ]
    if method.optimizer in STOCK_EPSILONS:
        epsilon = method.eps or STOCK_EPSILONS[method.optimizer]
        note = f"it adds {epsilon:g} inside the square root, as optax and gluon do"
        return [Way(note, {"epsilon": epsilon, "place": Place.INSIDE})]
    return []


def stock_ways(method: SGD) -> list[Way]:
    """Every combination that can apply to this method, the simplest first."""
    kinds = ROUNDINGS, CLIPPINGS if method.clip else (), _epsilon_ways(method)
    choices = product(*([None, *kind] for kind in kinds))
    chosen = sorted(([way for way in ways if way] for ways in choices), key=len)
    return [
        Way(
            "; ".join(way.note for way in ways),
            {name: value for way in ways for name, value in way.behaviour.items()},
        )
        for ways in chosen[1:]
    ]

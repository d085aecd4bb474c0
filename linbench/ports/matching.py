"""Find the fewest known mistakes whose replay reproduces a solver's numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause
from linbench.ports.causes.fitting import refine
from linbench.ports.problems import Problem

# An explanation must come this much closer than a simpler one, and than any rival.
DECISIVE = 30
STOCK_ERROR = 1e-4  # the most that a framework's stock ways change on a probe


@dataclass(frozen=True)
class Mistake:
    """A cause, with what makes a replay commit it."""

    cause: Cause  # its text may hold {value}
    behaviour: dict[str, Any] = field(default_factory=dict)  # how a replay makes it
    free: str = ""  # a trait whose value is fitted, starting from `value`
    value: float = 0.0
    # Another fix, and from `value` the behaviour that add it. It is offered if its replay agrees.
    alternative: tuple[str, Callable[[float], dict[str, Any]]] | None = None

    @property
    def name(self) -> str:
        return self.cause.name

    @property
    def measured(self) -> Cause:
        return replace(self.cause, text=self.cause.text.format(value=self.value))

    @property
    def setting(self) -> dict[str, Any]:
        return self.behaviour | ({self.free: self.value} if self.free else {})


@dataclass(frozen=True)
class Trial:
    problem: Problem
    parameters: Host  # what the solver returned


@dataclass(frozen=True)
class Match:
    mistakes: tuple[Mistake, ...]
    error: float = math.inf
    extra: dict[str, Any] = field(default_factory=dict)  # behaviour that are not mistakes

    @property
    def behaviour(self) -> dict[str, Any]:
        return {k: v for each in self.mistakes for k, v in each.setting.items()} | self.extra


@dataclass
class Search:
    replay: Callable[[Problem, dict[str, Any]], Host]
    trials: Sequence[Trial]
    tolerance: float
    stock_behaviours: Sequence[dict[str, Any]] = ()  # tried on a near miss

    def explain(self, known: Sequence[Mistake], most: int = 2) -> Match | None:
        """The one simplest match, if any. Sets with fewer fitted values count as simpler."""
        sets = [each for size in range(most + 1) for each in combinations(known, size)]
        sets = [each for each in sets if _compatible(each)]
        bar = self.tolerance
        for level in sorted(set(map(_complexity, sets))):
            matches = [self.match(each) for each in sets if _complexity(each) == level]
            best = min(matches, key=lambda match: match.error)
            if best.error <= bar:
                close = min(bar, DECISIVE * max(best.error, self.tolerance / 1000))
                rivals = {_names(match) for match in matches if match.error <= close}
                return best if len(rivals) == 1 else None
            bar = min(bar, best.error / DECISIVE)
        return None

    def match(self, mistakes: tuple[Mistake, ...]) -> Match:
        best = self._fitted(Match(mistakes))
        if self.tolerance < best.error < STOCK_ERROR:
            stock = [self._fitted(replace(best, extra=extra)) for extra in self.stock_behaviours]
            best = min([best, *stock], key=lambda match: match.error)
        return best

    def _fitted(self, match: Match) -> Match:
        def misfit(values: Host) -> Host:
            return self._misfit(_with_values(match, values))

        start = np.array([each.value for each in match.mistakes if each.free])
        values, error = refine(misfit, start, self.tolerance / 100)
        return replace(_with_values(match, values), error=error)

    def _misfit(self, match: Match) -> Host:
        behaviour = match.behaviour
        return np.concatenate(
            [
                (self.replay(trial.problem, behaviour) - trial.parameters)
                / (np.linalg.norm(trial.parameters) or 1)
                for trial in self.trials
            ]
        )


def _with_values(match: Match, values: Host) -> Match:
    given = iter(values.tolist())
    mistakes = (replace(each, value=next(given)) if each.free else each for each in match.mistakes)
    return replace(match, mistakes=tuple(mistakes))


def _compatible(mistakes: Sequence[Mistake]) -> bool:
    behaviour = [trait for each in mistakes for trait in each.setting]
    return len(set(behaviour)) == len(behaviour)


def _complexity(mistakes: Sequence[Mistake]) -> float:
    """A fitted value can mimic two exact mistakes, so it counts for more than a further one."""
    return sum(2.5 if each.free else 1 for each in mistakes)


def _names(match: Match) -> frozenset[str]:
    return frozenset(each.name for each in match.mistakes)

"""Say why an SGD solver disagrees, by replays that reproduce its numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from linbench.ports.causes.cause import Cause
from linbench.ports.diagnosis import Diagnosis, reproduced, tolerance_of, uses_float32
from linbench.ports.matching import Match, Mistake, Search, Trial
from linbench.ports.problems import BATCH, Problem, probe, start_of
from linbench.ports.sgd_mistakes import (
    CONSTANT_DIVISOR,
    MSE,
    RATE_FACTOR,
    known_mistakes,
    own_order,
    own_start,
)
from linbench.ports.sgd_replay import Behaviour, replay
from linbench.ports.solver import Solver
from linbench.ports.solver_steps import diff_steps
from linbench.ports.stock import stock_ways

# A target this large leaves no trace of any ordinary start, and still fits in float32.
HUGE_TARGET = 2.0**48
ORDER_ROWS, ORDER_EPOCHS, ORDER_TRIALS = 3, 2, 3


def _with_working_fixes(mistake: Mistake, problem: Problem) -> Mistake:
    """Taking a mistake out gives the reference. Making up for it may not, as under Adam."""
    if mistake.alternative is None:
        return mistake
    fix, behaviour = mistake.alternative
    problem = replace(problem, dtype="float64")
    fixed = _replay(problem, mistake.setting | behaviour(mistake.value))
    if problem.judge.error(fixed, problem.expected.answer.parameters) > problem.expected.tolerance:
        return mistake
    return replace(mistake, cause=replace(mistake.cause, fix=f"{mistake.cause.fix}, or {fix}"))


def _reproduced(match: Match, trials: Sequence[Trial], single: bool) -> Diagnosis:
    mistakes = tuple(_with_working_fixes(each, trials[0].problem) for each in match.mistakes)
    return reproduced(replace(match, mistakes=mistakes), trials, single)


def diagnose(solver: Solver, failed: Trial, probed: bool) -> Diagnosis:
    """`probed` says that `failed` is the probe. If not, the probe showed nothing wrong."""
    known = known_mistakes(failed.problem)
    if not probed:
        single = uses_float32(solver, failed)
        match = _search([failed], single).explain([*known, RATE_FACTOR], most=1)
        found = _reproduced(match, [failed], single) if match else None
        return found if found and found.causes else diff_steps(solver, failed)

    start = _own_start(solver, failed.problem)
    probes = _Probes(solver, failed.problem, HUGE_TARGET if start else 1.0)
    found = probes.explain(known)
    if found and (start or found.causes):
        return replace(found, causes=(*start, *found.causes))
    if start:
        return Diagnosis(start, "That may not be all: check again once it is fixed.")
    return diff_steps(solver, failed)


class _Probes:
    """Runs the solver on further probes, whose targets are multiplied by `scale`."""

    def __init__(self, solver: Solver, first: Problem, scale: float) -> None:
        self.solver, self.first, self.scale = solver, first, scale

    def trial(self, problem: Problem) -> Trial:
        problem = problem.with_data(y=problem.data.y * self.scale)
        return Trial(problem, self.solver.parameters(problem))

    def explain(self, known: list[Mistake]) -> Diagnosis | None:
        # Other sizes and another rate, so that what merely coincides on one probe fails on this.
        second = probe(self.first, rows=11, batch_size=4, seed=1)
        trials = [self.trial(self.first), self.trial(second.slower(2))]
        single = uses_float32(self.solver, trials[0])
        factor = self._rough_factor()
        known = [*known, replace(RATE_FACTOR, value=factor)]
        known.append(replace(CONSTANT_DIVISOR, value=BATCH / (factor or 1)))
        if match := _search(trials, single).explain(known):
            return _reproduced(match, trials, single)
        return self._explain_shuffled(known, single) if self.first.sgd.batch_size else None

    def _rough_factor(self) -> float:
        """At a tiny rate, the distance travelled is proportional to the rate."""
        gentle = self.trial(self.first.slower(2**16))
        start = start_of(gentle.problem.sgd, gentle.problem.features)
        ours = replay(gentle.problem, Behaviour()) - start
        factor = float((gentle.parameters - start) @ ours / (ours @ ours))
        return factor if math.isfinite(factor) else 1.0

    def _explain_shuffled(self, known: list[Mistake], single: bool) -> Diagnosis | None:
        """Explain it on full batches, where order is idle; then find the order that it took."""
        trials = [self.trial(probe(self.first, rows, rows).slower(8 // rows)) for rows in (8, 4)]
        match = _search(trials, single).explain(known)
        # Rows drawn with replacement upset even a full batch.
        others = [match] if match else [Match(()), Match((MSE,))]
        for seed in range(ORDER_TRIALS):  # its order may be ours by chance
            problem = probe(self.first, ORDER_ROWS, 1, seed).for_epochs(ORDER_EPOCHS)
            given = tuple(int(row) for (row,) in problem.sgd.batches(ORDER_ROWS))
            trial = self.trial(problem)
            error, visited, rest = min(
                ((*_closest_order(trial, each), each) for each in others), key=lambda x: x[0]
            )
            if not error <= tolerance_of([trial], single):
                return None
            if visited != given:
                mistakes = (own_order(list(visited), list(given)), *rest.mistakes)
                return _reproduced(Match(mistakes, error), [trial], single)
        return None


def _own_start(solver: Solver, problem: Problem) -> tuple[Cause, ...]:
    """With a zero target and no rate to speak of, a solver returns its starting point."""
    idle = problem.slower(2**60).with_data(y=np.zeros(len(problem.data.y)))
    returned, start = solver.parameters(idle), start_of(problem.sgd, problem.features)
    if not np.isfinite(returned).all() or np.allclose(returned, start, rtol=1e-6, atol=1e-12):
        return ()
    if start.any() and returned.any():
        at_full_rate = solver.parameters(idle.with_method(lr=problem.sgd.lr))
        if np.array_equal(returned, at_full_rate):  # it ignores the rate, so has left its start
            return ()
    shown = np.array2string(returned, precision=3, threshold=6, separator=", ")
    return (own_start(shown),)


def _closest_order(trial: Trial, match: Match) -> tuple[float, tuple[int, ...]]:
    """Of all sequences of rows, drawn with replacement or without, the one that fits best."""

    def error(rows: tuple[int, ...]) -> float:
        behaviour = match.behaviour | {"batches": tuple((row,) for row in rows)}
        misfit = _replay(trial.problem, behaviour) - trial.parameters
        return float(np.linalg.norm(misfit) / (np.linalg.norm(trial.parameters) or 1))

    rows = min(product(range(ORDER_ROWS), repeat=ORDER_ROWS * ORDER_EPOCHS), key=error)
    return error(rows), rows


def _search(trials: Sequence[Trial], single: bool) -> Search:
    stock = [way.behaviour for way in stock_ways(trials[0].problem.sgd)]
    return Search(_replay, trials, tolerance_of(trials, single), stock)


def _replay(problem: Problem, behaviour: dict[str, Any]) -> Any:
    return replay(problem, Behaviour.of(behaviour))

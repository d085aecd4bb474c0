"""A solver's diff against the reference: it is stopped after each step, to see its parameters."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from linbench.arrays import Host
from linbench.ports.calling import STOPPED
from linbench.ports.causes.cause import Cause
from linbench.ports.causes.factors import Scales, scaled_causes
from linbench.ports.causes.fitting import refine
from linbench.ports.causes.history import History
from linbench.ports.causes.identify import identify
from linbench.ports.causes.losses import Form, Loss, known_losses, loss_causes
from linbench.ports.causes.rules import Rule
from linbench.ports.causes.updates import Updates
from linbench.ports.diagnosis import Diagnosis, named, side_by_side, tolerance_of, uses_float32
from linbench.ports.matching import Trial
from linbench.ports.problems import Problem, probe, start_of
from linbench.ports.sgd_mistakes import REFERENCE
from linbench.ports.sgd_replay import Behaviour, coordinates_of, path
from linbench.ports.solver import Solver, SolverError, parameters_of
from linbench.ports.stock import STOCK_EPSILONS, stock_ways

NONE_FITS = "None of the known mistakes reproduces its numbers."
MOST_STEPS = 40  # that are replayed: each one is a call of the solver
WHOLE_BATCH_STEPS = 10


class Steps:
    """A solver's parameters on one problem: at each step if it can be stopped, else each epoch."""

    def __init__(self, solver: Solver, problem: Problem) -> None:
        self.solver, self.problem, self.seen = solver, problem, dict[int, Host]()
        rows, method = len(problem.data.y), problem.sgd
        self.per_epoch = math.ceil(rows / method.rows_per_batch(rows))
        self.count, self.stride = self.per_epoch * method.epoch_count(rows), self.per_epoch
        with suppress(SolverError):  # one that counts on whole epochs cannot stop within one
            self.stride = 1 if solver.fit(problem, 1).status == STOPPED else self.per_epoch

    def after(self, step: int) -> Host:
        if step not in self.seen:
            if step % self.per_epoch or self.stride < self.per_epoch:
                fit = self.solver.fit(self.problem, step)
            else:
                fit = self.solver.fit(self.problem.for_epochs(step // self.per_epoch))
            self.seen[step] = parameters_of(fit)
        return self.seen[step]


def diff_steps(solver: Solver, trial: Trial) -> Diagnosis:
    problem, single = trial.problem, uses_float32(solver, trial)
    steps = Steps(solver, problem)
    # Rounding to float32 would else be blamed, from the first step on.
    step, place = _first_difference(steps, trial, tolerance_of([trial], single))
    repeated = problem.judge.error(solver.parameters(problem), trial.parameters)
    if problem.expected.tolerance < repeated < math.inf:
        random = "Two identical calls give different results, so something in it is random."
        return Diagnosis((), f"{NONE_FITS}\n{place}\n{random}")
    if steps.stride > 1:  # with the whole data in each batch, an epoch is a step
        whole = probe(problem, rows=8, batch_size=8)
        whole = whole.with_method(lr=whole.sgd.rates(8)[0], epochs=WHOLE_BATCH_STEPS)
        steps, step = Steps(solver, whole), 0
    causes = _causes(steps, step, single or problem.dtype == "float32") if step < MOST_STEPS else []
    replayed = "Replaying that reproduces its steps." if causes else NONE_FITS
    return Diagnosis(tuple(causes), f"{replayed}\n{place}")


def _first_difference(steps: Steps, trial: Trial, tolerance: float) -> tuple[int, str]:
    """The step after which the two differ, though they agreed one before, and that in words."""
    problem, method, rows = trial.problem, trial.problem.sgd, len(trial.problem.data.y)
    ways = [{}, *(way.behaviour for way in stock_ways(method))]
    paths = [list(path(problem, Behaviour.of(way))) for way in ways]

    def error(step: int) -> float:
        return min(problem.judge.error(steps.after(step), each[step - 1]) for each in paths)

    seen = range(steps.stride, steps.count + 1, steps.stride)
    index = bisect_left(seen, True, key=lambda step: error(step) > tolerance)
    step, contrast = seen[min(index, len(seen) - 1)], "it does so only at times"
    if index < len(seen):
        contrast = side_by_side(trial, steps.after(step), paths[0][step - 1])
        contrast += f" (a relative error of {error(step):.1e})"
    epoch, position = divmod(step - 1, steps.per_epoch)
    where = f"in epoch {epoch + 1}"
    if steps.stride == 1:
        batch = np.array2string(next(islice(method.batches(rows), step - 1, None)), threshold=8)
        where = f"at step {step} (batch {position + 1} of {steps.per_epoch} {where}; rows {batch})"
    return step, (
        f"On {named(trial)} ({rows} rows, batches of {method.rows_per_batch(rows)}, "
        f"rate {method.rates(rows)[0]:g}) the two first part {where}: {contrast}."
    )


def _causes(steps: Steps, parted: int, is_single: bool) -> list[Cause]:
    problem, count = steps.problem, min(steps.count, max(12, parted + 4))
    rule = Rule.of(problem.sgd)
    rates = np.repeat(problem.sgd.rates(len(problem.data.y)), steps.per_epoch)[:count]
    points = [steps.after(step) for step in range(1, count + 1)]
    if not np.isfinite(points).all():
        return []
    reference = _history(
        problem, list(islice(path(problem, Behaviour()), count)), Loss(), is_single
    )
    old = Updates(rule, rates, reference)
    for loss in _other_losses(problem, points, old):
        history = _history(problem, points, loss, is_single)
        replay = history.replay(rule)
        if history.is_within(
            replay.misfit(rates * _factor(replay.wanted, replay.directions, rates))
        ):
            return loss_causes(Loss(), loss, REFERENCE)
    history = _history(problem, points, Loss(), is_single)
    found = identify(history, [steps.per_epoch] * (steps.per_epoch > 1), [rule])
    # A rate for each step could fit anything to two parameters; a step of zero is a skipped batch.
    if not found or (found.is_scheduled and (problem.features < 2 or not found.rates[1:].all())):
        return []
    new, rows = Updates(found.rule, found.rates, history), int(history.rows[0])
    accounts = [
        scaled_causes(old, new.over(1 / factor), Scales(factor, rows, is_squared=True), REFERENCE)
        for factor in (2, 1)  # its gradient is not seen, and may be that of the whole MSE
    ]
    causes = min(accounts, key=len)
    is_stock = found.rule.epsilon <= max(STOCK_EPSILONS.values()) and len(causes) > 1
    return [cause for cause in causes if not (is_stock and cause.name == "epsilon")]


def _other_losses(problem: Problem, points: list[Host], old: Updates) -> Iterator[Loss]:
    forms = Form.ABSOLUTE, Form.HUBER, Form.ROOT
    yield from (loss for loss in known_losses(1, 1) if loss.form in forms and not loss.link)

    def misfit(values: Host) -> Host:
        history = _history(problem, points, Loss(Form.HUBER, setting=values[0]), False)
        replay = history.replay(old.rule)
        factor = _factor(replay.wanted, replay.directions, old.rates)
        return replay.misfit(old.rates * factor).ravel()

    delta = refine(misfit, np.array([1.0]), 0.01)[0][0]
    if abs(delta) < np.abs(problem.judge.y).max():  # a larger one is the squared error
        yield Loss(Form.HUBER, setting=abs(delta))


def _factor(wanted: Host, directions: Host, rates: Host) -> float:
    steps = rates[:, None] * directions
    return float(np.vdot(wanted, steps) / np.vdot(steps, steps))


def _history(problem: Problem, points: Sequence[Host], loss: Loss, is_single: bool) -> History:
    """With the gradients that `loss` has at those points, on the method's batches."""
    design = np.column_stack([problem.judge.X, np.full(len(problem.judge.y), problem.intercept)])
    values = np.array([start_of(problem.sgd, problem.features), *points])
    batches = list(islice(problem.sgd.batches(len(design)), len(points)))
    gradients = np.array(
        [
            loss.at(design[rows] @ w[:, None], problem.judge.y[rows, None])[1][:, 0] @ design[rows]
            for w, rows in zip(values, batches, strict=False)
        ]
    )
    norms = np.column_stack([np.linalg.norm(gradients[:, :-1], axis=1), abs(gradients[:, -1])])
    # In float64, room is left for gluon's rounding of its settings to float32.
    tolerance, eps = (1e-4, 2.0**-21) if is_single else (2e-6, 2.0**-50)
    rows, coordinates = np.array([len(each) for each in batches]), coordinates_of(problem.features)
    moves = np.diff(values, axis=0)
    return History(values[:-1], gradients, moves, norms, rows, coordinates, tolerance, eps)

"""Where a solver and the reference first part, for when no known mistake fits."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice

import numpy as np

from linbench.arrays import Host
from linbench.ports.calling import STOPPED
from linbench.ports.diagnosis import named, side_by_side, tolerance_of, uses_float32
from linbench.ports.matching import Trial
from linbench.ports.sgd_replay import Behaviour, path
from linbench.ports.solver import Solver, SolverError, parameters_of
from linbench.ports.stock import stock_ways

NONE_FITS = "None of the known mistakes reproduces its numbers."


def first_difference(solver: Solver, trial: Trial) -> str:
    problem, method = trial.problem, trial.problem.sgd
    rows = len(problem.data.y)
    size, epochs = method.rows_per_batch(rows), method.epoch_count(rows)
    per_epoch = math.ceil(rows / size)

    @cache
    def after_step(step: int) -> Host:
        fit = solver.fit(problem, step)
        if fit.status != STOPPED:
            raise SolverError("it does not take its rows from method.batches")
        return parameters_of(fit)

    @cache
    def after_epoch(step: int) -> Host:
        return solver.parameters(problem.for_epochs(step // per_epoch))

    # Rounding to float32 would else be blamed, from the first step on.
    found, tolerance = None, tolerance_of([trial], uses_float32(solver, trial))
    with suppress(SolverError):  # nor can one that counts on whole epochs stop within one
        found = _bisect(trial, range(1, epochs * per_epoch + 1), after_step, tolerance)
    if found:
        step, contrast = found
        batch = next(islice(method.batches(rows), step - 1, None))
        where = (
            f"at step {step} (batch {(step - 1) % per_epoch + 1} of {per_epoch} in epoch "
            f"{(step - 1) // per_epoch + 1}; rows {np.array2string(batch, threshold=8)})"
        )
    else:
        ends = range(per_epoch, epochs * per_epoch + 1, per_epoch)
        found = _bisect(trial, ends, after_epoch, tolerance)
        step, contrast = found or (ends[-1], "it does so only at times")
        where = f"in epoch {step // per_epoch}"
    text = (
        f"{NONE_FITS}\nOn {named(trial)} ({rows} rows, batches of {size}, "
        f"rate {method.rates(rows)[0]:g}) the two first part {where}: {contrast}."
    )
    repeated = problem.judge.error(solver.parameters(problem), trial.parameters)
    if problem.expected.tolerance < repeated < math.inf:
        text += "\nTwo identical calls give different results, so something in it is random."
    return text


@np.errstate(all="ignore")
def _bisect(
    trial: Trial, steps: range, after: Callable[[int], Host], tolerance: float
) -> tuple[int, str] | None:
    """The step after which the two differ, though they agreed one before, and by how much."""
    problem = trial.problem
    behaviour = [Behaviour(), *(Behaviour(**way.behaviour) for way in stock_ways(problem.sgd))]
    paths = [list(path(problem, each)) for each in behaviour]

    def error(step: int) -> float:
        return min(problem.judge.error(after(step), each[step - 1]) for each in paths)

    index = bisect_left(steps, True, key=lambda step: error(step) > tolerance)
    if index == len(steps):
        return None
    step = steps[index]
    contrast = side_by_side(trial, after(step), paths[0][step - 1])
    return step, f"{contrast} (a relative error of {error(step):.1e})"

"""What the frameworks' peers share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from linbench.solvers.inputs import to_host
from linbench.solvers.result import Deviation, Fit
from linbench.workers.jobs import Call, Job, transfer


def with_ones(solve: Callable[[Any, Any], Any], job: Job, widens: bool = False) -> Call:
    """A `lstsq` is given its column of ones beforehand, so that making it is not charged to it."""
    ops = job.ops
    if job.from_host:
        order = "C" if np.asarray(job.X).flags.c_contiguous else "F"
        design = np.ones((len(job.y), job.X.shape[1] + 1), ops.dtype, order)  # type: ignore[call-overload]
        design[:, :-1], seconds = job.X, None
    else:
        problem, seconds = transfer(job)
        with ops.settings():
            placed = ops.join([problem.X, problem.X[:, :1] * 0 + 1]), problem.y
    note = ""
    if widens and ops.dtype == "float32":
        note = f"{job.name} computes in float64, whatever the dtype."

    def fit() -> Fit:
        with ops.settings():
            A, y = (ops.array(design), ops.array(job.y)) if job.from_host else placed
            solution = to_host(solve(A, y)).ravel()
        return Fit.linear(solution[:-1], solution[-1], deviation=Deviation(note))

    return Call(fit, fit, seconds)

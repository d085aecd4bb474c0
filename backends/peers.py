"""What the frameworks' peers share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from linbench.solvers.inputs import to_host
from linbench.solvers.result import Deviation, Fit
from linbench.workers.jobs import Call, Job, transfer


def with_ones(solve: Callable[[Any, Any], Any], job: Job, widens: bool = False) -> Call:
    """A `lstsq` is given its column of ones beforehand, so that making it is not charged to it."""
    ops, order = job.ops, "C" if np.asarray(job.X).flags.c_contiguous else "F"
    design = np.ones((len(job.y), job.X.shape[1] + 1), ops.dtype, order)  # type: ignore[call-overload]
    design[:, :-1] = job.X
    placed, seconds = (None, None) if job.from_host else transfer(replace(job, X=design))
    note = ""
    if widens and ops.dtype == "float32":
        note = f"{job.name} computes in float64, whatever the dtype."

    def fit() -> Fit:
        with ops.settings():
            A, y = (placed.X, placed.y) if placed else (ops.array(design), ops.array(job.y))
            solution = to_host(solve(A, y)).ravel()
        return Fit.linear(solution[:-1], solution[-1], deviation=Deviation(note))

    return Call(fit, fit, seconds)

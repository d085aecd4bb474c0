"""Turn a case's description into a call that a worker can check and time."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linbench.datasets.frames import read_frame
from linbench.solvers.backend import Backend, Host
from linbench.solvers.fitting import add_vectors, fit_on, solve
from linbench.solvers.inputs import as_problem
from linbench.solvers.methods import VectorAdd, Work
from linbench.solvers.result import Fit


@dataclass(frozen=True)
class Job:
    ops: Backend
    X: Any  # on the host, in the case's layout. Other jobs share it, so it must not be changed
    y: Host
    method: Work
    intercept: bool
    name: str
    style: str
    from_host: bool
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class Call:
    timed: Callable[[], Any]  # returns only when its result exists
    checked: Callable[[], Fit]  # the result to hold against the reference
    transfer_seconds: float | None = None


def own_solver(job: Job) -> Call:
    ops, method = job.ops, job.method
    if job.from_host and not isinstance(method, VectorAdd):

        def through_api() -> Fit:
            X = read_frame(job.X, job.y, ops.dtype.name, job.intercept)[0]
            return fit_on(ops, X, job.y, method, job.style, job.intercept)

        return Call(through_api, through_api)

    X, y, transfer_seconds = transfer(job)
    if isinstance(method, VectorAdd):
        return replace(_vector_sum(job, y), transfer_seconds=transfer_seconds)

    def on_device() -> Fit:
        with ops.settings():
            return solve(ops, X, y, method, job.style, job.intercept)

    return Call(on_device, on_device, transfer_seconds)


def transfer(job: Job) -> tuple[Any, Any, float]:
    """The job's data on its device, and how long that took."""
    start = time.perf_counter()
    with job.ops.settings():
        X, y = as_problem(job.X, job.y, job.ops.dtype, job.ops)
        job.ops.wait(X)
        job.ops.wait(y)
    return X, y, time.perf_counter() - start


def _vector_sum(job: Job, b: Any) -> Call:
    ops = job.ops
    with ops.settings():
        a = ops.floats(job.X[:, 0])

    def add() -> list[Any]:
        with ops.settings():
            return add_vectors(ops, a, b, job.style)

    return Call(add, lambda: Fit(np.concatenate([ops.numpy(p).ravel() for p in add()]), 0.0))

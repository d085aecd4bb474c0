"""Turn a case's description into a call that a worker can check and time."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from linbench import api
from linbench.arrays import Array, Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Backend
from linbench.solvers.fitting import solve
from linbench.solvers.problem import Problem, place
from linbench.solvers.result import Fit
from linbench.workers.work import VectorAdd, Work


@dataclass(frozen=True)
class Job:
    ops: Backend
    X: Any  # on the host, in the case's layout. Other jobs share it, so it must not be changed
    y: Host
    weights: Host | None
    objective: Objective
    method: Work
    name: str
    style: str
    from_host: bool
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class Call:
    timed: Callable[[], Any]  # returns only when its result exists
    checked: Callable[[], Fit | Host]  # the fit or the sum to hold against the reference
    transfer_seconds: float | None = None


def own_solver(job: Job) -> Call:
    ops, method = job.ops, job.method
    if isinstance(method, VectorAdd):
        return _vector_sum(job)
    if job.from_host:
        objective = job.objective
        terms = objective.model, objective.loss.name, objective.l2, job.weights
        where = {"backend": job.name, "style": job.style, "device": ops.device}
        options: Any = where | {"dtype": ops.dtype.name, "intercept": objective.intercept}
        through_api = partial(api.fit, job.X, job.y, method, *terms, **options)
        return Call(through_api, through_api)

    problem, transfer_seconds = transfer(job)

    def on_device() -> Fit:
        with ops.settings():
            return solve(ops, problem, job.objective, method, job.style)

    return Call(on_device, on_device, transfer_seconds)


def transfer(job: Job) -> tuple[Problem, float]:
    """The job's data on its device, and how long that took."""
    start = time.perf_counter()
    with job.ops.settings():
        problem = place(job.ops, job.X, job.y, job.weights, job.objective)
        job.ops.wait(problem.X)
        job.ops.wait(problem.y)
    return problem, time.perf_counter() - start


def _vector_sum(job: Job) -> Call:
    ops, (problem, transfer_seconds) = job.ops, transfer(job)
    with ops.settings():
        a, b = ops.floats(job.X[:, 0]), problem.y

    def add() -> list[Array]:
        with ops.settings():
            pieces = [a[i] + b[i] for i in range(len(a))] if job.style == "loop" else [a + b]
            for piece in pieces:
                ops.wait(piece)
        return pieces

    def total() -> Host:
        return np.concatenate([ops.numpy(piece).ravel() for piece in add()])

    return Call(add, total, transfer_seconds)

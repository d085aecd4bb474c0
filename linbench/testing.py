"""Assertions for your own test suite."""

from __future__ import annotations

import os
from typing import Any

from linbench import api
from linbench.datasets.dataset import Dataset
from linbench.harness.settings import SOLVER_TIME_LIMIT, Settings
from linbench.models.objective import Objective
from linbench.ports.calling import Train
from linbench.ports.checking import check_solver
from linbench.solvers.methods import SGD, Method


def assert_agrees(
    solver: Train | str,
    X: Any = None,
    y: Any = None,
    method: Method | str = "sgd",
    *,
    dtype: str = "float64",
    intercept: bool = True,
    solver_env: str | None = None,
    time_limit: float = SOLVER_TIME_LIMIT,
) -> None:
    """Raise AssertionError, with the diagnosis, unless `solver` gives the reference's parameters.

    `solver` is a `train(X, y, method)` or "FILE:FUNCTION". It is checked on a probe problem, and
    on X and y if they are given. A check that decides nothing fails too.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if (X is None) != (y is None):
        raise ValueError("give both X and y, or neither")
    objective = Objective(intercept=intercept)
    data = None if X is None else Dataset.from_arrays(X, y, objective)
    settings = Settings(
        objective=objective,
        sgd=method if isinstance(method, SGD) else None,
        dtype=dtype,
        solver_env=solver_env,
        time_limit=time_limit,
        timed=False,
    )
    for record in check_solver(solver, data, getattr(method, "name", str(method)), settings):
        if record.verdict != "agree":
            raise AssertionError(
                f"{record.backend} on the {record.dataset}: {record.verdict}: {record.reason}"
            )


def assert_same_steps(
    old: str | os.PathLike[str], new: str | os.PathLike[str], **options: Any
) -> None:
    """Raise AssertionError, with the cause, unless `linbench.diff(old, new, **options)` agrees."""
    __tracebackhide__ = True
    found = api.diff(old, new, **options)
    if found.verdict != "agree":
        raise AssertionError(repr(found))

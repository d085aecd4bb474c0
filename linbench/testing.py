"""Assertions for your own test suite."""

from __future__ import annotations

import os
from typing import Any

from linbench import api
from linbench.datasets.builtin import generate
from linbench.datasets.dataset import Dataset
from linbench.harness.settings import SOLVER_TIME_LIMIT, Settings
from linbench.models.objective import Objective
from linbench.ports.calling import Train
from linbench.ports.checking import TIMED_ROWS, check_solver, time_solver
from linbench.solvers.methods import SGD, Method


def assert_agrees(
    solver: Train | str, X: Any = None, y: Any = None, method: Method | str = "sgd", **options: Any
) -> None:
    """Raise AssertionError, with the diagnosis, unless `solver` gives the reference's parameters.

    `solver` is a `train(X, y, method)` or "FILE:FUNCTION". It is checked on a probe problem, and
    on X and y if they are given. A check that decides nothing fails too. The options are `dtype`,
    `intercept`, `env`, `solver_env` and `time_limit`, as for `linbench.check`.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    agreeing_times(0, solver, X, y, method, **options)


def agreeing_times(
    rounds: int,
    solver: Train | str,
    X: Any = None,
    y: Any = None,
    method: Method | str = "sgd",
    *,
    dtype: str = "float64",
    intercept: bool = True,
    env: api.Environments = (),
    solver_env: str | None = None,
    time_limit: float = SOLVER_TIME_LIMIT,
) -> list[float]:
    """As `assert_agrees`; then the seconds of this many further calls."""
    __tracebackhide__ = True
    objective, name = Objective(intercept=intercept), getattr(method, "name", str(method))
    data = Dataset.if_given(X, y, objective)
    settings = Settings(
        objective=objective,
        sgd=method if isinstance(method, SGD) else None,
        dtype=dtype,
        envs=api.env_options(env),
        solver_env=solver_env,
        time_limit=time_limit,
        timed=False,
    )
    if rounds and data is None:
        data = generate(rows=TIMED_ROWS)
    for record in check_solver(solver, data, name, settings):
        if record.verdict != "agree":
            raise AssertionError(
                f"{record.backend} on the {record.dataset}: {record.verdict}: {record.reason}"
            )
    return time_solver(solver, data, name, settings, rounds) if data and rounds else []


def assert_same_steps(
    old: str | os.PathLike[str], new: str | os.PathLike[str], **options: Any
) -> None:
    """Raise AssertionError, with the cause, unless `linbench.diff(old, new, **options)` agrees."""
    __tracebackhide__ = True
    found = api.diff(old, new, **options)
    if found.verdict != "agree":
        raise AssertionError(repr(found))

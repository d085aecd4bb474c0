"""An assertion for your own test suite."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.datasets.dataset import Dataset
from linbench.harness.settings import Settings
from linbench.ports.calling import Train
from linbench.ports.checking import check_solver
from linbench.solvers.inputs import as_problem, require_finite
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
    time_limit: float = 30.0,
) -> None:
    """Raise AssertionError, with the diagnosis, unless `solver` gives the reference's parameters.

    `solver` is a `train(X, y, method)` or "FILE:FUNCTION". It is checked on a probe problem, and
    on X and y if they are given. A check that decides nothing fails too.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if (X is None) != (y is None):
        raise ValueError("give both X and y, or neither")
    data = None
    if X is not None:
        X, y = as_problem(X, y, np.dtype("float64"))
        require_finite(X, "X")
        require_finite(y, "y")
        data = Dataset("data", X, y, tuple(f"x{j + 1}" for j in range(X.shape[1])))
    settings = Settings(dtype=dtype, solver_env=solver_env, time_limit=time_limit, timed=False)
    name, sgd = getattr(method, "name", str(method)), method if isinstance(method, SGD) else None
    for record in check_solver(solver, data, name, settings, sgd, intercept):
        if record.verdict != "agree":
            raise AssertionError(
                f"{record.backend} on the {record.dataset}: {record.verdict}: {record.reason}"
            )

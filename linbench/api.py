"""The Python interface."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linbench.datasets.frames import read_frame
from linbench.solvers.fitting import check_request, fit_on
from linbench.solvers.methods import SGD, ClosedForm, Method
from linbench.solvers.registry import check_placement, open_backend, registration
from linbench.solvers.result import Fit, FitWarning

if TYPE_CHECKING:
    import pandas as pd


def fit(
    X: Any,
    y: Any,
    method: Method = ClosedForm(),  # noqa: B008
    *,
    backend: str = "numpy",
    style: str = "tuned",
    device: str = "cpu",
    dtype: Any = "float64",
    intercept: bool = True,
) -> Fit:
    """Fit y = X @ coef + intercept.

    X and y may be arrays, lists or DataFrames; they are never changed. Bad input raises
    ValueError, divergence DivergenceError, and a missing backend or GPU Unavailable.
    """
    dtype = _dtype_name(dtype)
    check_request(method, backend, style)
    check_placement(device, dtype)
    X, encoder = read_frame(X, y, dtype, bool(intercept))
    if _runs_here(backend):
        result = fit_on(open_backend(backend, device, dtype), X, y, method, style, bool(intercept))
    else:
        from linbench.workers.remote import fit_in_worker

        result = fit_in_worker(X, y, method, backend, style, device, dtype, bool(intercept))
    if encoder:
        result.features, result.encoder = encoder.features, encoder
        result.warnings += encoder.warnings
    for message in result.warnings:
        warnings.warn(message, FitWarning, stacklevel=2)
    return result


def check(
    X: Any,
    y: Any,
    method: Method | str | None = None,
    *,
    solver: Callable[..., Any] | str | None = None,
    backend: str | Sequence[str] = (),
    device: str = "cpu",
    dtype: Any = "float64",
    intercept: bool = True,
) -> pd.DataFrame:
    """Hold every backend and style, or your own `solver`, against the reference: a row per case.

    `method` is an instance, "closed_form" or "sgd". By default backends are checked on both
    methods, and a solver on SGD.
    """
    from linbench.datasets.dataset import Dataset
    from linbench.harness.checking import check_backends
    from linbench.harness.plan import checking_sgd
    from linbench.harness.settings import SOLVER_TIME_LIMIT, Settings
    from linbench.runs.store import as_frame

    names = (backend,) if isinstance(backend, str) else tuple(backend)
    settings = Settings(backends=names, device=device, dtype=_dtype_name(dtype), timed=False)
    data = Dataset.from_arrays(X, y, intercept)
    methods: list[Method] = []
    if isinstance(method, ClosedForm) or method == "closed_form" or method is solver is None:
        methods.append(ClosedForm())
    if isinstance(method, SGD):
        methods.append(method)
    elif method in ("sgd", None):
        methods.append(checking_sgd(data))
    if not methods:
        raise ValueError(
            f"method must be ClosedForm(), SGD(), 'closed_form' or 'sgd', not {method!r}"
        )
    if solver is None:
        return as_frame(check_backends(data, methods, settings, intercept))
    from linbench.ports.checking import check_solver

    settings = replace(settings, time_limit=SOLVER_TIME_LIMIT)
    given = method if isinstance(method, SGD) else None
    return as_frame(check_solver(solver, data, methods[0].name, settings, given, intercept))


def load(run_folder: str | os.PathLike[str]) -> pd.DataFrame:
    """A saved run, a row per case. `attrs` holds its settings, machines and versions."""
    from linbench.runs.store import as_frame, open_run

    run = open_run(Path(run_folder))
    frame = as_frame(run.records)
    frame.attrs = asdict(run.info)
    return frame


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str):
        return dtype
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")


@cache
def _runs_here(backend: str) -> bool:
    if not registration(backend).isolated:
        return True
    from linbench.workers.environments import imports_here

    return imports_here(backend)

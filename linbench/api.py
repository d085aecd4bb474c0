"""The Python interface."""

from __future__ import annotations

import os
import shlex
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linbench.datasets.frames import read_frame
from linbench.models.objective import Model, Objective
from linbench.solvers.fitting import choose_method, fit_on, require_style
from linbench.solvers.methods import SGD, ClosedForm, Method
from linbench.solvers.registry import DEFAULT_BACKEND, check_placement, open_backend, registration
from linbench.solvers.result import Fit, FitWarning

if TYPE_CHECKING:
    import pandas as pd

    from linbench.ports.diff_result import Diff

Environments = Mapping[str, Any] | Sequence[str] | str  # {"old": "torch==2.9"}, or "old=torch==2.9"


def fit(
    X: Any,
    y: Any,
    method: Method | None = None,
    model: Model | None = None,
    loss: str = "squared",
    l2: float = 0.0,
    weights: Any = None,
    *,
    backend: str = DEFAULT_BACKEND,
    style: str = "tuned",
    device: str = "cpu",
    dtype: Any = "float64",
    intercept: bool = True,
) -> Fit:
    """Minimize the weighted mean of the rows' losses, plus `l2 / 2` times the squared weights.

    X and y may be arrays, lists or DataFrames; they are never changed. Bad input raises
    ValueError, divergence DivergenceError, and a missing backend or GPU Unavailable.
    """
    dtype, objective = _dtype_name(dtype), Objective.of(model, loss, l2, intercept)
    method = choose_method(method, objective)
    require_style(backend, method, style)
    check_placement(device, dtype)
    X, encoder = read_frame(X, [y, weights], dtype, objective.intercept)
    if _runs_here(backend):
        result = fit_on(
            open_backend(backend, device, dtype), X, y, weights, objective, method, style
        )
    else:
        from linbench.workers.remote import fit_in_worker

        result = fit_in_worker(X, y, weights, objective, method, backend, style, device, dtype)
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
    model: Model | None = None,
    loss: str = "squared",
    l2: float = 0.0,
    weights: Any = None,
    *,
    solver: Callable[..., Any] | str | None = None,
    backend: str | Sequence[str] = (),
    device: str = "cpu",
    dtype: Any = "float64",
    intercept: bool = True,
) -> pd.DataFrame:
    """Hold every backend and style, or your own `solver`, against the reference: a row per case.

    `method` is an instance, "closed_form" or "sgd". By default backends are checked on every
    method that the objective has, and a solver on SGD.
    """
    from linbench.datasets.dataset import Dataset
    from linbench.harness.settings import METHODS, SOLVER_TIME_LIMIT, Settings
    from linbench.orchestration import Request, execute
    from linbench.runs.store import as_frame

    name = method.name if isinstance(method, ClosedForm | SGD) else method
    if name not in (None, *METHODS):
        raise ValueError(
            f"method must be ClosedForm(), SGD(), 'closed_form' or 'sgd', not {method!r}"
        )
    settings = Settings(
        backends=(backend,) if isinstance(backend, str) else tuple(backend),
        methods=(name,) if name else (),
        objective=Objective.of(model, loss, l2, intercept),
        sgd=method if isinstance(method, SGD) else None,
        device=device,
        dtype=_dtype_name(dtype),
        solvers=(solver,) if isinstance(solver, str) else (),
        timed=False,
    )
    if solver is not None:
        settings = replace(settings, time_limit=SOLVER_TIME_LIMIT)
    functions = [] if solver is None or isinstance(solver, str) else [solver]
    data = Dataset.from_arrays(X, y, settings.objective, weights)
    return as_frame(execute(Request(settings, data, functions)).records)


def diff(
    old: str | os.PathLike[str],
    new: str | os.PathLike[str],
    *,
    old_args: str | Sequence[str] = (),
    new_args: str | Sequence[str] = (),
    env: Environments = (),
    steps: int | None = None,
    time_limit: float = 120,
) -> Diff:
    """Run two training scripts as they are: do they take the same steps, and if not, why?

    `env` gives "old" or "new" a Python or requirements. `time_limit` is for the whole run.
    """
    from linbench.ports.diff import diff_scripts
    from linbench.workers.environments import Environment

    parsed = [Environment.parse(option) for option in _env_options(env)]
    environments = {environment.label: environment for environment in parsed}
    if len(environments) < len(parsed):
        raise ValueError("each script takes one environment, but a label was given twice")
    return diff_scripts(
        (old, new), (_words(old_args), _words(new_args)), environments, steps, time_limit
    )


def load(run_folder: str | os.PathLike[str]) -> pd.DataFrame:
    """A saved run, a row per case. `attrs` holds its settings, machines and versions."""
    from linbench.runs.store import as_frame, open_run

    run = open_run(Path(run_folder))
    frame = as_frame(run.records)
    frame.attrs = asdict(run.info)
    return frame


def _env_options(env: Environments) -> tuple[str, ...]:
    """As the command line has them."""
    if isinstance(env, Mapping):
        return tuple(f"{label}={value}" for label, value in env.items())
    return (env,) if isinstance(env, str) else tuple(env)


def _words(arguments: str | Sequence[str]) -> Sequence[str]:
    return shlex.split(arguments) if isinstance(arguments, str) else arguments


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str):
        return dtype
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")


@cache
def _runs_here(backend: str) -> bool:
    entry = registration(backend)
    if not entry.isolated or entry.packages[0] in sys.modules:
        return True
    from linbench.workers.environments import imports_here

    return imports_here(backend)

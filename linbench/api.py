"""The Python interface."""

from __future__ import annotations

import os
import shlex
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from linbench.datasets.frames import read_frame
from linbench.fitted import Fit
from linbench.models.objective import Model, Objective
from linbench.solvers.fitting import choose_method, fit_on, require_style
from linbench.solvers.methods import METHODS, SGD, Method
from linbench.solvers.registry import DEFAULT_BACKEND, check_placement, open_backend, registration
from linbench.solvers.result import FitWarning

if TYPE_CHECKING:
    import pandas as pd

    from linbench.shown import Diff, Study

Solver = Callable[..., Any] | str  # train(X, y, method), or "FILE:FUNCTION"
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
    targets = _names_of(y)
    X, encoder = read_frame(X, [y, weights], dtype, objective.intercept)
    if _runs_here(backend):
        solved = fit_on(
            open_backend(backend, device, dtype), X, y, weights, objective, method, style
        )
    else:
        from linbench.workers.remote import fit_in_worker

        solved = fit_in_worker(X, y, weights, objective, method, backend, style, device, dtype)
    result = Fit(**vars(solved), targets=targets)
    if encoder:
        result.features, result.encoder = encoder.features, encoder
        result.warnings += encoder.warnings
    for message in result.warnings:
        warnings.warn(message, FitWarning, stacklevel=2)
    return result


def check(
    X: Any = None,
    y: Any = None,
    method: Method | str | None = None,
    model: Model | None = None,
    loss: str = "squared",
    l2: float = 0.0,
    weights: Any = None,
    *,
    solver: Solver | Sequence[Solver] | None = None,
    backend: str | Sequence[str] = (),
    device: str = "cpu",
    dtype: Any = "float64",
    intercept: bool = True,
    env: Environments = (),
    solver_env: str | None = None,
    time_limit: float | None = None,
    out: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Hold every backend and style, or your own `solver`, against the reference: a row per case.

    `method` is an instance, "closed_form", "newton" or "sgd". By default backends are checked on
    SGD and any closed form, and a solver on SGD. Without data, the built-in sets are used.
    """
    from linbench.datasets.dataset import Dataset
    from linbench.harness.bench import TIME_LIMIT
    from linbench.harness.settings import SOLVER_TIME_LIMIT, Settings
    from linbench.orchestration import Request, execute
    from linbench.runs.store import as_frame
    from linbench.shown import Verdicts

    name = method.name if isinstance(method, Method) else method
    if name not in (None, *METHODS):
        raise ValueError(f"method must be a method, or one of {', '.join(METHODS)}, not {method!r}")
    solvers = [] if solver is None else solver if isinstance(solver, list | tuple) else [solver]
    if solver_env and not solvers:
        raise ValueError("solver_env needs a solver")
    if time_limit is None:
        time_limit = SOLVER_TIME_LIMIT if solvers else TIME_LIMIT
    settings = Settings(
        backends=_names(backend),
        methods=(name,) if name else (),
        objective=Objective.of(model, loss, l2, intercept),
        sgd=method if isinstance(method, SGD) else None,
        device=device,
        dtype=_dtype_name(dtype),
        envs=env_options(env),
        solvers=tuple(each for each in solvers if isinstance(each, str)),
        solver_env=solver_env,
        time_limit=time_limit,
        timed=False,
    )
    functions: list[Any] = [each for each in solvers if not isinstance(each, str)]
    data = Dataset.if_given(X, y, settings.objective, weights)
    run = execute(Request(settings, data, functions), out=None if out is None else Path(out))
    return Verdicts(as_frame(run.records))


def study(
    name: str | int,
    X: Any = None,
    y: Any = None,
    *,
    backend: str | Sequence[str] = (),
    dtype: Any = "float64",
    env: Environments = (),
    out: str | os.PathLike[str] | None = None,
) -> Study:
    """Run one of the textbook's experiments, on its own data or yours. Only `out` saves it."""
    from linbench.datasets.dataset import Dataset
    from linbench.harness.settings import Settings
    from linbench.orchestration import Request, execute
    from linbench.report.study_charts import study_sections
    from linbench.runs.store import as_frame
    from linbench.shown import Study, Verdicts
    from linbench.studies.catalog import find_study

    settings = Settings(
        backends=_names(backend),
        dtype=_dtype_name(dtype),
        envs=env_options(env),
        study=find_study(str(name)),
    )
    run = execute(Request(settings, Dataset.if_given(X, y)), out=None if out is None else Path(out))
    return Study(study_sections(run)[0], Verdicts(as_frame(run.records)))


class Data(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame


def dataset(name: str | os.PathLike[str], **options: Any) -> Data:
    """A built-in set, a generated one or a file, as `--data` reads it, with its options by name."""
    import pandas as pd

    from linbench.datasets.source import Source

    if unusable := sorted(options.keys() & {"weights", "test_size"}):
        raise ValueError(f"dataset gives only X and y, so it takes no {unusable[0]}")
    lists: dict[str, Any] = {
        key: _names(options[key]) for key in options.keys() & {"features", "drop", "categorical"}
    }
    data = Source(os.fspath(name), **options | lists).load()
    X = pd.DataFrame(data.X, columns=list(data.features))
    if data.y.ndim > 1:
        return Data(X, pd.DataFrame(data.y, columns=list(data.targets)))
    y = data.labels[data.y.astype(int)] if data.classes else data.y
    return Data(X, pd.Series(y, name=data.target))


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """What `fit.save` or `linbench fit --out` wrote, in this version or an earlier one."""
    from linbench.fits.saving import read_fields

    return Fit(**read_fields(Path(path)))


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
    from linbench.shown import Diff
    from linbench.workers.environments import Environment

    parsed = [Environment.parse(option) for option in env_options(env)]
    environments = {environment.label: environment for environment in parsed}
    if len(environments) < len(parsed):
        raise ValueError("each script takes one environment, but a label was given twice")
    found = diff_scripts(
        (old, new), (_words(old_args), _words(new_args)), environments, steps, time_limit
    )
    return Diff(**vars(found))


def load(run_folder: str | os.PathLike[str]) -> pd.DataFrame:
    """A saved run, a row per case. `attrs` holds its settings, machines and versions."""
    from linbench.runs.store import as_frame, open_run

    run = open_run(Path(run_folder))
    frame = as_frame(run.records)
    frame.attrs = asdict(run.info)
    return frame


def env_options(env: Environments) -> tuple[str, ...]:
    """As the command line has them."""
    if isinstance(env, Mapping):
        return tuple(f"{label}={value}" for label, value in env.items())
    return _names(env)


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _words(arguments: str | Sequence[str]) -> Sequence[str]:
    return shlex.split(arguments) if isinstance(arguments, str) else arguments


def _names_of(y: Any) -> tuple[str, ...]:
    names = y.columns if hasattr(y, "columns") else [getattr(y, "name", None)]
    return tuple(str(name) for name in names if name not in (None, ""))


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

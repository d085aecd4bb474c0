"""A user's solver, in this process or in a worker, behind one way of running it."""

from __future__ import annotations

import os
import re
import symtable
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from linbench.arrays import Host
from linbench.harness.cases import Contender
from linbench.harness.record import Role
from linbench.harness.settings import Settings
from linbench.ports.calling import Train, call
from linbench.ports.problems import Problem
from linbench.solvers.registry import DEFAULT_BACKEND, isolated_backends, registrations
from linbench.solvers.result import Fit
from linbench.workers.messages import WorkerError, decode_fit
from linbench.workers.pool import Pool
from linbench.workers.work import to_json


class SolverError(Exception):
    """The solver raised, hung, exited, or returned something other than parameters."""


@dataclass
class Solver:
    contender: Contender
    run: Callable[[Problem, int | None], tuple[Fit, float]]
    seconds: float | None = None  # of its latest call

    def fit(self, problem: Problem, steps: int | None = None) -> Fit:
        try:
            fit, self.seconds = self.run(problem, steps)
        except (ValueError, WorkerError) as error:
            raise SolverError(str(error)) from None
        return fit

    def parameters(self, problem: Problem) -> Host:
        return parameters_of(self.fit(problem))


def parameters_of(fit: Fit) -> Host:
    return np.append(fit.coef, fit.intercept)


@contextmanager
def open_solver(solver: Train | str, settings: Settings) -> Iterator[Solver]:
    if isinstance(solver, str):
        contender = contender_for(solver, settings)
        with closing(Pool(settings.environments)) as pool:
            yield _in_worker(contender, pool, settings.time_limit)
    elif not callable(solver):
        raise ValueError(f"solver must be a function or 'FILE:FUNCTION', not {solver!r}")
    elif settings.solver_env:
        raise ValueError("only a solver given as 'FILE:FUNCTION' can run in another environment")
    else:
        yield _in_process(solver)


def contenders_for(settings: Settings) -> list[Contender]:
    """Behind a gate, each solver runs in every environment."""
    return [
        contender_for(spec, each)
        for each in solver_placements(settings)
        for spec in settings.solvers
    ]


def solver_placements(settings: Settings) -> list[Settings]:
    if not settings.baseline:
        return [settings]
    return [replace(settings, baseline=None, solver_env=label or None) for label in settings.gated]


def contender_for(spec: str, settings: Settings) -> Contender:
    """The solver that FILE:FUNCTION names, placed as `settings.solver_env` asks."""
    file, _, function = spec.rpartition(":")
    if not file or not function.isidentifier():
        raise ValueError(f"a solver is named as FILE:FUNCTION, like port.py:train, not {spec!r}")
    path = Path(file).expanduser().absolute()
    if not path.is_file():
        raise ValueError(f"the solver's file {file} does not exist")
    if path.suffix.lower() == ".ipynb":
        raise ValueError(
            f"{path.name} is a notebook; call linbench.check(X, y, solver={function}) in it, "
            "or move the function to a .py file"
        )
    _require_function(path, function)
    namesakes = [each for each in settings.solvers if Path(each).name == Path(spec).name]
    shown = os.path.relpath(path, os.path.commonpath(namesakes)) if namesakes[1:] else path.name
    worker, env = _placement(settings)
    return Contender(
        f"{shown}:{function}",
        Role.USER.value,
        env,
        worker=worker,
        caller="linbench.ports.calling:prepare",
        options={"file": str(path), "function": function},
    )


def _require_function(path: Path, function: str) -> None:
    """Look without running the file, whose imports may exist only in its worker."""
    try:
        source = path.read_bytes()
        table = symtable.symtable(source, str(path), "exec")  # type: ignore[arg-type,unused-ignore]
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (SyntaxError, ValueError):  # the worker's Python decides, and reports it
        return
    if function not in table.get_identifiers() and not re.search(rb"import\s*\*", source):
        functions = [s.get_name() for s in table.get_symbols() if s.is_namespace()]
        raise ValueError(
            f"{path.name} has no function {function!r}; it defines {', '.join(functions) or 'none'}"
        )


def _placement(settings: Settings) -> tuple[str, str]:
    """The backend whose worker hosts the solver, and the label of its environment."""
    name = settings.solver_env or DEFAULT_BACKEND
    for environment in settings.environments:
        if settings.solver_env == environment.label:
            return [DEFAULT_BACKEND, *environment.backends()][-1], name
    if name not in registrations():
        choices = [
            *isolated_backends(),
            *(environment.label for environment in settings.environments),
        ]
        raise ValueError(
            f"--solver-env takes {' or '.join(choices)}, or the label of an --env, not {name!r}"
        )
    return name, ""


def _in_process(train: Train) -> Solver:
    def run(problem: Problem, steps: int | None) -> tuple[Fit, float]:
        X, y = (values.copy() for values in problem.arrays)
        start = time.perf_counter()
        return call(train, X, y, problem.method, steps), time.perf_counter() - start

    return Solver(Contender(getattr(train, "__name__", type(train).__name__), Role.USER.value), run)


def _in_worker(contender: Contender, pool: Pool, time_limit: float) -> Solver:
    def run(problem: Problem, steps: int | None) -> tuple[Fit, float]:
        worker = pool.worker(contender.worker, env=contender.env)
        folder = pool.share(*problem.arrays)
        try:
            reply = worker.request(
                "check",
                time_limit,
                key="",
                caller=contender.caller,
                data=str(folder),
                layout="C",
                dtype=problem.dtype,
                method=to_json(problem.method),
                objective=problem.objective.to_json(),
                name=contender.backend,
                style=contender.style,
                from_host=True,
                options=contender.options | {"steps": steps},
            )
        finally:
            pool.unshare(folder)
        return decode_fit(reply["result"]), reply["first_seconds"]

    return Solver(contender, run)

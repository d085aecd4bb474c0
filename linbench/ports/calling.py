"""Load and call a user's `train(X, y, method)`. Workers import this, so it needs only NumPy."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.solvers.inputs import to_host
from linbench.solvers.methods import SGD
from linbench.solvers.registry import isolated_backends
from linbench.solvers.result import Deviation, Fit
from linbench.workers.jobs import Call, Job
from linbench.workers.work import Work

Train = Callable[[Host, Host, Any], Any]
STOPPED = "stopped"
COPY_NOTE = "it changes its input, so its time includes a copy of the data"


@dataclass(frozen=True)
class Stopping(SGD):
    """Hands out only its first batches, which shows a solver's parameters after any step."""

    steps: int = 0
    requests: list[int] = field(default_factory=list, compare=False)

    def batches(self, n_rows: int, n_features: int = 0) -> Iterator[Host]:
        self.requests.append(n_rows)
        return islice(super().batches(n_rows, n_features), self.steps)


def call(train: Train, X: Host, y: Host, method: Work, steps: int | None = None) -> Fit:
    """The solver's result. Its status is STOPPED if it took its batches from the first `steps`.

    Whatever goes wrong is a ValueError that shows the solver's own traceback.
    """
    if steps is not None:
        method = Stopping(**asdict(method), steps=steps)
    with _reported():
        returned = train(X, y, method)
    parameters = _parameters(returned, X.shape[1])
    fit = Fit.linear(parameters[:-1], parameters[-1])
    if isinstance(method, Stopping) and method.requests:
        fit.status = STOPPED
    elif isinstance(method, SGD):
        fit.status, fit.epochs = "epochs", method.epoch_count(len(y))
    return fit


def prepare(job: Job) -> Call:
    """A file's solver as a worker's call, on data of its own that is copied off the clock."""
    train = _load(job.options["file"], job.options["function"])
    X, y = job.X.copy(), job.y.copy()
    changes_input = False

    def timed() -> Fit:
        if changes_input:
            return call(train, job.X.copy(), job.y.copy(), job.method)
        return call(train, X, y, job.method)

    def checked() -> Fit:
        nonlocal changes_input
        fit = call(train, X, y, job.method, job.options.get("steps"))
        changes_input = not (np.array_equal(X, job.X) and np.array_equal(y, job.y))
        return replace(fit, deviation=Deviation(COPY_NOTE)) if changes_input else fit

    return Call(timed, checked)


@cache
def _load(file: str, function: str) -> Train:
    """Import the file as Python would run it: beside its siblings, or within its package."""
    folder, package = Path(file).parent, list[str]()
    sys.path.insert(0, str(folder))
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder, package = folder.parent, [folder.name, *package]
    if package:
        sys.path.insert(1, str(folder))
    sys.argv = [file]
    sys.dont_write_bytecode = True  # a cache can miss an edit made within the same second
    name = ".".join([*package, "linbench_solver"])
    loader = SourceFileLoader(name, file)
    spec = spec_from_loader(name, loader, is_package=False)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    with _reported():
        loader.exec_module(module)
        train: Train = getattr(module, function)
    return train


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        own = [f for f in report.stack if f.filename != __file__ and f.filename[:7] != "<frozen"]
        frames = [frame for frame in own if "contextlib" not in frame.filename]
        where = traceback.format_list(frames if len(frames) <= 5 else frames[:3] + frames[-2:])
        what = "".join(report.format_exception_only()).strip()[-1500:]
        if isinstance(error, ModuleNotFoundError) and error.name in isolated_backends():
            what += f"; pass --solver-env {error.name} to run a file in that environment"
        raise ValueError(f"the solver raised {what}\n{''.join(where)}".rstrip()) from None


def _parameters(returned: Any, features: int) -> Host:
    """The coefficients, then the intercept. Reading them waits for a lazy framework."""
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        count = f" of {len(returned)}" if isinstance(returned, tuple | list) else ""
        raise ValueError(
            f"a solver must return (coef, intercept), not {type(returned).__name__}{count}"
        )
    try:
        coef, intercept = _numbers(returned[0]), _numbers(0 if returned[1] is None else returned[1])
    except Exception as error:  # each framework has its own, and MXNet defers them until now
        raise ValueError(f"cannot read the solver's (coef, intercept): {error}") from None
    if coef.squeeze().shape != np.empty(features).squeeze().shape or intercept.size != 1:
        raise ValueError(
            f"a solver must return (coef, intercept): {features} values, then one. "
            f"It returned shapes {coef.shape} and {intercept.shape}"
        )
    return np.append(coef, intercept)


def _numbers(value: Any) -> Host:
    if isinstance(value, tuple | list):
        return np.array([_numbers(item) for item in value])
    if value is None:
        raise TypeError("None is not a number")
    if callable(getattr(value, "data", None)):  # a gluon Parameter
        value = value.data()
    # Lists also carry what NumPy cannot take directly: a GPU's arrays, and bfloat16.
    values = np.asarray(value.tolist()) if hasattr(value, "tolist") else to_host(value)
    return values.astype(float, casting="same_kind")

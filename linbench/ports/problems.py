"""The problems that a solver is given: the user's data, and our probes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.datasets.dataset import Dataset
from linbench.harness.plan import checking_sgd
from linbench.models.objective import Objective
from linbench.reference.tolerances import Expected
from linbench.reference.units import standardize
from linbench.reference.verdicts import Judge
from linbench.solvers.inputs import as_problem, require_finite
from linbench.solvers.methods import SGD, ClosedForm, Method

FEATURES = 4
# Few steps, so that the fit is far from converged, and a short last batch that does not
# divide the others, so that no way of padding it leaves its mean unchanged.
ROWS, BATCH, EPOCHS = 27, 8, 3
PROBE_CLIP = 3.0  # the first gradients are longer, and later ones shorter


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    method: Method
    dtype: str = "float64"
    intercept: bool = True
    unprepared: Dataset | None = None  # for a closed form: `data` before it was standardized

    @property
    def as_given(self) -> Problem:
        """What a check hands over. A closed form must centre and scale for itself, if at all."""
        return replace(self, data=self.unprepared, unprepared=None) if self.unprepared else self

    @property
    def objective(self) -> Objective:
        return Objective(intercept=self.intercept)

    @property
    def sgd(self) -> SGD:
        assert isinstance(self.method, SGD)
        return self.method

    @property
    def features(self) -> int:
        return len(self.data.features)

    @cached_property
    def arrays(self) -> tuple[Host, Host]:
        X, y = as_problem(self.data.X, self.data.y, np.dtype(self.dtype))
        require_finite(X, "X")
        require_finite(y, "y")
        return np.ascontiguousarray(X), y

    @cached_property
    def judge(self) -> Judge:
        return Judge(*self.arrays, self.objective)

    @property
    def expected(self) -> Expected:
        expected = self.judge.expected(self.method)
        if isinstance(self.method, ClosedForm):
            return replace(expected, tolerance=self.judge.stable_tolerance)
        return expected

    def with_data(self, **changes: Any) -> Problem:
        return replace(self, data=replace(self.data, **changes))

    def slower(self, times: float) -> Problem:
        return self.with_method(lr=(np.array(self.sgd.lr) / times).tolist())

    def for_epochs(self, count: int) -> Problem:
        rates = self.sgd.lr
        return self.with_method(
            epochs=count, lr=rates[:count] if isinstance(rates, tuple) else rates
        )

    def with_method(self, **changes: Any) -> Problem:
        return replace(self, method=replace(self.sgd, **changes))


def own_problem(
    data: Dataset, method_name: str, dtype: str, sgd: SGD | None = None, intercept: bool = True
) -> Problem:
    """The user's data as their solver gets it, with whatever `sgd` leaves open filled in."""
    if method_name not in (ClosedForm.name, SGD.name):
        raise ValueError(f"a solver's method is 'sgd' or 'closed_form', not {method_name!r}")
    Z, means, scales = standardize(data.X, intercept)
    prepared = replace(data, X=Z, held_out=None)
    if method_name == ClosedForm.name:
        return Problem(prepared, ClosedForm(), dtype, intercept, data)
    method = checking_sgd(data, sgd)
    if not (sgd and sgd.lr):
        method = replace(method, lr=power_of_two(method.rates(1)[0]))
    if not method.standardize:
        prepared = data
    elif method.init is not None and len(method.init) in (len(scales), len(scales) + intercept):
        start = start_of(method, len(scales))
        start = np.append(start[:-1] * scales, start[-1] + means @ start[:-1])
        method = replace(method, init=start[: len(scales) + intercept].tolist())
    return Problem(prepared, replace(method, standardize=False, history=False), dtype, intercept)


def first_probe(method_name: str, dtype: str, sgd: SGD | None, intercept: bool) -> Problem:
    """The probe for a user who brings no data."""
    features = len(sgd.init) - intercept if sgd and sgd.init and len(sgd.init) > 1 else FEATURES
    data = _probe_data(ROWS, features, intercept, seed=0)
    return probe(own_problem(data, method_name, dtype, sgd, intercept))


def probe(like: Problem, rows: int = ROWS, batch_size: int = BATCH, seed: int = 0) -> Problem:
    """A small problem on which each known mistake changes the answer in a way of its own.

    It keeps what a solver may have built in: the feature count, the optimizer, a full batch.
    """
    features, method = like.features, like.method
    if isinstance(method, SGD):
        rate = power_of_two(0.5 / (max(features, FEATURES) + 1))
        method = replace(
            method,
            lr=[rate, rate / 2, rate / 4] if isinstance(method.lr, tuple) else rate,
            clip=method.clip and PROBE_CLIP,
            batch_size=method.batch_size and batch_size,
            epochs=EPOCHS,
            seed=method.seed + seed,
            tol=None,
            loss_tol=None,
        )
    else:
        features = features if features < len(like.data.y) or features <= 500 else FEATURES
        rows += 2 * features
    data = _probe_data(rows, features, like.intercept, seed)
    unprepared = None if isinstance(method, SGD) else _in_other_units(data)
    return replace(like, data=data, method=method, unprepared=unprepared)


def start_of(method: SGD, features: int) -> Host:
    """The coefficients, then the intercept, before the first step."""
    start = np.zeros(features + 1)
    start[: len(method.init or ())] = method.init or ()
    return start


def power_of_two(limit: float) -> float:
    """The largest up to `limit`. Rounding it, or its reciprocal, to float32 changes nothing."""
    return math.ldexp(0.5, math.frexp(limit)[1])


def _in_other_units(data: Dataset) -> Dataset:
    """Offsets and scales that no solver can overlook, yet mild enough for float32."""
    columns = np.arange(len(data.features))
    offsets, scales = np.array([2, -1, 1.5])[columns % 3], np.array([3, 0.6])[columns % 2]
    return replace(data, X=(data.X + offsets / math.sqrt(1 + len(columns) / FEATURES)) * scales)


def _probe_data(rows: int, features: int, intercept: bool, seed: int) -> Dataset:
    """Correlated features, and a noisy target well away from zero."""
    random = np.random.default_rng([rows, features, seed])
    X = random.normal(size=(rows, features)) + 0.6 * random.normal(size=(rows, 1))
    X = standardize(X, intercept)[0]
    coef = random.uniform(2, 4, features) * (-1) ** np.arange(features) / math.sqrt(features)
    y = X @ coef + 3 + random.normal(size=rows)
    return Dataset("probe", X, y, tuple(f"x{j + 1}" for j in range(features)))

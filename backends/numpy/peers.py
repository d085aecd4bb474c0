"""What a user of NumPy would call instead of linbench, as its own documentation shows it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from linbench.solvers.methods import SGD
from linbench.solvers.result import Deviation, Fit
from linbench.workers.jobs import Call, Job

from ..peers import with_ones


def numpy_lstsq(job: Job) -> Call:
    return with_ones(lambda A, y: np.linalg.lstsq(A, y, rcond=None)[0], job, widens=True)


def inverse(job: Job) -> Call:
    return with_ones(lambda A, y: np.linalg.inv(A.T @ A) @ (A.T @ y), job)


def scipy_lstsq(job: Job) -> Call:
    from scipy.linalg import lstsq

    return with_ones(lambda A, y: lstsq(A, y)[0], job)


def ols(job: Job) -> Call:
    from statsmodels.regression.linear_model import OLS

    return with_ones(lambda A, y: OLS(y, A).fit().params, job, widens=True)


def linear_regression(job: Job) -> Call:
    fit = _estimator(job, "LinearRegression")
    return Call(fit, fit)


def ridge(job: Job) -> Call:
    fit = _estimator(job, "Ridge", alpha=0, solver="cholesky")
    return Call(fit, fit)


def sgd_regressor(job: Job) -> Call:
    assert isinstance(job.method, SGD)
    steps = {"learning_rate": "constant", "eta0": job.method.lr, "max_iter": job.method.epochs}
    regressor = partial(_estimator, job, "SGDRegressor", penalty=None, tol=None, **steps)
    note = "SGDRegressor steps a row at a time. It is checked in row order and timed shuffling."
    in_order = regressor(shuffle=False)
    return Call(regressor(random_state=0), lambda: replace(in_order(), deviation=Deviation(note)))


def _estimator(job: Job, name: str, **options: Any) -> Callable[[], Fit]:
    from sklearn import linear_model

    def fit() -> Fit:
        model = getattr(linear_model, name)(**options).fit(job.X, job.y)
        return Fit.linear(model.coef_, float(np.ravel(model.intercept_)[0]))

    return fit

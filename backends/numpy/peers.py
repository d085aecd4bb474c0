"""What a user of NumPy would call instead of linbench, as its own documentation shows it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from linbench.models.network import MLP
from linbench.solvers.backend import Unavailable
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
    from sklearn.linear_model import LinearRegression

    fit = _estimator(job, LinearRegression)
    return Call(fit, fit)


def ridge(job: Job) -> Call:
    from sklearn.linear_model import Ridge

    fit = _estimator(job, Ridge, alpha=_alpha(job), solver="cholesky")
    return Call(fit, fit)


def onedal(job: Job) -> Call:
    """Intel's. What it does not support, such as row weights, it hands back to scikit-learn."""
    if not find_spec("sklearnex"):
        raise Unavailable(
            "oneDAL is not installed; on x86-64 Linux or Windows, "
            "run `pip install '.[onedal]'` in the linbench checkout"
        )
    from sklearnex.linear_model import LinearRegression, Ridge

    fit = _estimator(job, partial(Ridge, _alpha(job)) if job.objective.l2 else LinearRegression)
    return Call(fit, fit)


def sgd_estimator(job: Job) -> Call:
    from sklearn.linear_model import SGDClassifier, SGDRegressor

    assert isinstance(job.method, SGD)
    kind = partial(SGDClassifier, "log_loss") if job.objective.classifies else SGDRegressor
    steps = {"learning_rate": "constant", "eta0": job.method.lr, "max_iter": job.method.epochs}
    estimator = partial(_estimator, job, kind, penalty=None, tol=None, **steps)
    note = f"{job.name} steps a row at a time. It is checked in row order and timed shuffling."
    in_order = estimator(shuffle=False)
    return Call(estimator(random_state=0), lambda: replace(in_order(), deviation=Deviation(note)))


def mlp_classifier(job: Job) -> Call:
    from sklearn.neural_network import MLPClassifier

    method, model = job.method, job.objective.model
    assert isinstance(method, SGD) and isinstance(model, MLP) and method.optimizer == "sgd"
    steps = {"batch_size": method.batch_size, "learning_rate_init": method.lr, "momentum": 0}
    epochs = {"max_iter": method.epochs, "n_iter_no_change": method.epochs}
    network = partial(
        MLPClassifier, model.hidden, model.activation, solver="sgd", alpha=0, **steps, **epochs
    )

    def from_our_start() -> Fit:
        classes, fitted = np.unique(job.y), network(shuffle=False)
        fitted.partial_fit(job.X[:1], job.y[:1], classes=classes)  # which makes its layers
        start = model.init(job.X.shape[1], len(classes))
        fitted.coefs_ = [weight.T.astype(job.X.dtype) for weight, _ in start]
        fitted.intercepts_ = [np.asarray(bias, job.X.dtype) for _, bias in start]
        fitted.set_params(warm_start=True).fit(job.X, job.y)
        layers = list(zip([each.T for each in fitted.coefs_], fitted.intercepts_, strict=True))
        note = f"{job.name} is checked in row order from our start, and timed with its own."
        return Fit(layers, job.objective, deviation=Deviation(note))

    return Call(lambda: network(random_state=0).fit(job.X, job.y), from_our_start)


def _alpha(job: Job) -> float:
    return job.objective.l2 * (len(job.y) if job.weights is None else float(job.weights.sum()))


def _estimator(job: Job, kind: Callable[..., Any], **options: Any) -> Callable[[], Fit]:
    def fit() -> Fit:
        model = kind(**options).fit(job.X, job.y, sample_weight=job.weights)
        return Fit.linear(model.coef_, np.ravel(model.intercept_))

    return fit

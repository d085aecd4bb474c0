"""What a user would call instead of linbench, each written as its own documentation shows.

A `lstsq` is given its column of ones beforehand, so that making it is not charged to the peer.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from linbench.solvers.backend import Unavailable
from linbench.solvers.inputs import to_host
from linbench.solvers.methods import SGD
from linbench.solvers.result import Deviation, Fit
from linbench.workers.jobs import Call, Job, transfer


def prepare(job: Job) -> Call:
    warnings.simplefilter("ignore")  # a peer's complaints about hard data show in its digits
    try:
        return PEERS[job.name](job)
    except ImportError as error:
        raise Unavailable(f"{job.name} needs {error.name}; install it with pip") from error


def _with_ones(
    solver: Callable[[], Callable[[Any, Any], Any]], job: Job, widens: bool = False
) -> Call:
    solve, ops = solver(), job.ops
    design = np.ones(
        (len(job.y), job.X.shape[1] + 1),
        ops.dtype,
        order="C" if np.asarray(job.X).flags.c_contiguous else "F",
    )
    design[:, :-1] = job.X
    placed = None if job.from_host else transfer(replace(job, X=design))
    note = f"{job.name} computes in float64, whatever the dtype." * (
        widens and ops.dtype == "float32"
    )

    def fit() -> Fit:
        with ops.settings():
            A, y = placed[:2] if placed else (ops.array(design), ops.array(job.y))
            solution = to_host(solve(A, y)).ravel()
        return Fit(solution[:-1], float(solution[-1]), deviation=Deviation(note))

    return Call(fit, fit, placed and placed[2])


def _numpy_lstsq() -> Callable[[Any, Any], Any]:
    return lambda A, y: np.linalg.lstsq(A, y, rcond=None)[0]


def _inverse() -> Callable[[Any, Any], Any]:
    return lambda A, y: np.linalg.inv(A.T @ A) @ (A.T @ y)


def _scipy_lstsq() -> Callable[[Any, Any], Any]:
    from scipy.linalg import lstsq

    return lambda A, y: lstsq(A, y)[0]


def _torch_lstsq() -> Callable[[Any, Any], Any]:
    import torch

    return lambda A, y: torch.linalg.lstsq(A, y[:, None]).solution


def _jax_lstsq() -> Callable[[Any, Any], Any]:
    import jax.numpy as jnp

    return lambda A, y: jnp.linalg.lstsq(A, y)[0]


def _statsmodels() -> Callable[[Any, Any], Any]:
    from statsmodels.regression.linear_model import OLS

    return lambda A, y: OLS(y, A).fit().params


def _estimator(job: Job, name: str, **options: Any) -> Callable[[], Fit]:
    from sklearn import linear_model

    def fit() -> Fit:
        model = getattr(linear_model, name)(**options).fit(job.X, job.y)
        return Fit(model.coef_, float(np.ravel(model.intercept_)[0]))

    return fit


def _scikit_learn(job: Job, name: str, **options: Any) -> Call:
    fit = _estimator(job, name, **options)
    return Call(fit, fit)


def _sgd_regressor(job: Job) -> Call:
    assert isinstance(job.method, SGD)
    steps = {"learning_rate": "constant", "eta0": job.method.lr, "max_iter": job.method.epochs}
    regressor = partial(_estimator, job, "SGDRegressor", penalty=None, tol=None, **steps)
    note = "SGDRegressor steps a row at a time. It is checked in row order and timed shuffling."
    in_order = regressor(shuffle=False)
    return Call(regressor(random_state=0), lambda: replace(in_order(), deviation=Deviation(note)))


def _data_loader(job: Job) -> Call:
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    method = job.method
    assert isinstance(method, SGD) and method.lr

    def fit() -> Fit:
        data = TensorDataset(job.ops.array(np.asarray(job.X)), job.ops.array(job.y)[:, None])
        model = torch.nn.Linear(job.X.shape[1], 1).to(data.tensors[0])
        for parameter in model.parameters():
            torch.nn.init.zeros_(parameter)
        optimizer = torch.optim.SGD(model.parameters(), lr=method.lr / 2)  # type: ignore[operator]
        criterion = torch.nn.MSELoss()
        for order in method.orders(len(data)):
            for X, y in DataLoader(data, method.batch_size, sampler=order.tolist()):
                optimizer.zero_grad()
                criterion(model(X), y).backward()
                optimizer.step()
        return Fit(to_host(model.weight)[0], model.bias.item())

    return Call(fit, fit)


def _plain_scan(job: Job) -> Call:
    import jax
    import jax.numpy as jnp

    method, (X, y, seconds) = job.method, transfer(job)
    assert isinstance(method, SGD)
    size = method.rows_per_batch(len(y))
    whole = len(y) - len(y) % size

    @jax.jit
    def steps(weights: Any, X: Any, y: Any, batches: Any) -> Any:
        def step(weights: Any, rows: Any) -> Any:
            slopes = jax.grad(lambda w: jnp.mean((X[rows] @ w[0] + w[1] - y[rows]) ** 2) / 2)(
                weights
            )
            return jax.tree.map(lambda w, slope: w - method.lr * slope, weights, slopes), None

        return jax.lax.scan(step, weights, batches)[0]

    def fit() -> Fit:
        with job.ops.settings():
            weights = jnp.zeros(X.shape[1], X.dtype), jnp.zeros((), X.dtype)
            for order in method.orders(len(y)):
                weights = steps(weights, X, y, order[:whole].reshape(-1, size))
                if whole < len(y):
                    weights = steps(weights, X, y, order[None, whole:])
            return Fit(np.asarray(weights[0]), float(weights[1]))

    return Call(fit, fit, seconds)


PEERS: dict[str, Callable[[Job], Call]] = {
    "np.linalg.lstsq": partial(_with_ones, _numpy_lstsq, widens=True),
    "scipy.linalg.lstsq": partial(_with_ones, _scipy_lstsq),
    "torch.linalg.lstsq": partial(_with_ones, _torch_lstsq),
    "jnp.linalg.lstsq": partial(_with_ones, _jax_lstsq),
    "inv(X'X)X'y": partial(_with_ones, _inverse),
    "statsmodels.OLS": partial(_with_ones, _statsmodels, widens=True),
    "LinearRegression": partial(_scikit_learn, name="LinearRegression"),
    "Ridge(cholesky)": partial(_scikit_learn, name="Ridge", alpha=0, solver="cholesky"),
    "SGDRegressor": _sgd_regressor,
    "DataLoader loop": _data_loader,
    "lax.scan": _plain_scan,
}

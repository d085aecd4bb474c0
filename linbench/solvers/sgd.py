"""An SGD fit: its rates, stopping, history and divergence, for every backend and style."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import NoReturn

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.epochs import Descent
from linbench.solvers.inputs import require_finite_problem
from linbench.solvers.methods import SGD
from linbench.solvers.prepared import Prepared
from linbench.solvers.rates import default_first_rate, falling_rates, stable_rate
from linbench.solvers.result import DivergenceError, Fit
from linbench.solvers.rounds import to_the_optimum
from linbench.solvers.rules import Rule

DIVERGED_LOSS_RATIO = 100


def solve(ops: Backend, X: Array, y: Array, method: SGD, intercept: bool, style: str) -> Fit:
    data = Prepared(ops, X, y, intercept, method.standardize or method.seeks_optimum)
    if not math.isfinite(data.loss_at_zero + (data.trace if method.lr is None else 0)):
        require_finite_problem(ops, X, y)
        raise ValueError(f"the squares of the data overflow {ops.dtype}; rescale it")
    start = data.start(method.init)
    start_loss = data.loss_at_zero if method.init is None else data.losses([start])[0]
    descent = Descent(style)

    iterates = _iterates(descent, data, start, method)
    path, losses, epochs, status = _follow(iterates, data, method, start_loss)
    losses += data.losses(path[len(losses) :])
    user_path = data.in_user_units(path)
    limit = DIVERGED_LOSS_RATIO * max(start_loss, data.loss_at_zero)
    if not (losses[-1] <= limit and np.isfinite(losses).all() and np.isfinite(user_path).all()):
        require_finite_problem(ops, X, y)
        _raise_divergence(data, method, epochs, np.array(losses), user_path, limit)

    final = user_path[-1]
    fit = Fit(final[: data.features].copy(), float(final[-1]) if intercept else 0.0, status)
    fit.epochs, fit.deviation = epochs, descent.deviation
    fit.techniques, fit.warnings = tuple(descent.techniques), tuple(descent.warnings)
    if method.history:
        fit.losses, fit.path = np.array(losses), user_path
    return fit


def _iterates(descent: Descent, data: Prepared, start: Host, method: SGD) -> Iterator[Host]:
    if method.seeks_optimum:
        if not method.standardize:
            descent.uses("standardizing")
        return to_the_optimum(descent, data, start, method)
    epochs = method.epoch_count(data.rows, data.features)
    rates: Iterable[float]
    if method.lr:
        rates = repeat(method.lr)
    else:
        rates = falling_rates(Rule[method.optimizer], default_first_rate(data, method), epochs)
    return descent.epochs(data, start, replace(method, epochs=epochs), rates)


def _follow(
    iterates: Iterator[Host], data: Prepared, method: SGD, loss: float
) -> tuple[list[Host], list[float], int, str]:
    """The path (only its end without history), the losses known so far, epochs run and status."""
    path: list[Host] = []
    losses: list[float] = []
    for epoch, parameters in enumerate(iterates, 1):
        if not method.history:
            path, losses = [], []
        path.append(parameters)
        if not np.isfinite(parameters).all():
            return path, losses, epoch, "diverged"
        if method.tol is not None and np.linalg.norm(data.gradient(parameters)) <= method.tol:
            return path, losses, epoch, "tol"
        if method.loss_tol is not None:
            previous, loss = loss, data.losses([parameters])[0]
            losses.append(loss)
            if abs(previous - loss) <= method.loss_tol:
                return path, losses, epoch, "loss_tol"
    return path, losses, epoch, "epochs"


def _raise_divergence(
    data: Prepared, method: SGD, epoch: int, losses: Host, path: Host, limit: float
) -> NoReturn:
    if method.history:  # name the epoch after which the loss stayed past the limit
        within = np.flatnonzero(losses[:-1] <= limit)
        epoch = int(within[-1]) + 2 if len(within) else 1
    else:
        losses, path = losses[:0], path[:0]
    rate = stable_rate(
        data, Rule[method.optimizer], method.rows_per_batch(data.rows), limit / DIVERGED_LOSS_RATIO
    )
    remedies = [f"lr={rate:.2g} would be stable"] * (rate > 0)
    remedies += ["standardize=True usually allows a higher rate"] * (not method.standardize)
    at = "the default rate" if method.lr is None else f"a learning rate of {method.lr:g}"
    message = "; ".join([f"SGD diverged by epoch {epoch} at {at}", *remedies])
    raise DivergenceError(message, epoch, losses, path)

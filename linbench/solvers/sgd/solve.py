"""An SGD fit: its rates, stopping, history and divergence, for every backend and style."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NoReturn

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.models.parameters import flatten, unflatten
from linbench.solvers.backend import Backend
from linbench.solvers.inputs import require_finite_problem, require_finite_squares
from linbench.solvers.methods import SGD
from linbench.solvers.outliers import fit_around_outliers
from linbench.solvers.problem import Problem
from linbench.solvers.result import DivergenceError, Fit
from linbench.solvers.sgd.convex import minimize_convex
from linbench.solvers.sgd.epochs import Descent
from linbench.solvers.sgd.least_squares import minimize_squares
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.rates import NETWORK_CLIP, default_first_rate, falling_rates, stable_rate
from linbench.solvers.sgd.scaling import Scaling, prepare
from linbench.solvers.sgd.separation import separation_warnings

DIVERGED_LOSS_RATIO = 100
FAR_FROM = 1000  # typical distances, from which an outlier can hide over 1% of the loss


def solve(ops: Backend, problem: Problem, objective: Objective, method: SGD, style: str) -> Fit:
    fit = partial(_fit, method=method, style=style)
    if method.seeks_optimum and objective.is_linear and objective.classifies:
        return fit_around_outliers(ops, problem, objective, method, FAR_FROM, fit)
    return fit(*prepare(ops, problem, objective, method), problem)


def _fit(data: Prepared, scaling: Scaling, problem: Problem, method: SGD, style: str) -> Fit:
    ops, objective = data.ops, data.objective
    # A saturating function could hide an infinity that least squares would show.
    squares = data.trace if method.lr is None or not objective.is_least_squares else 0
    require_finite_squares(ops, problem.X, problem.y, data.loss_at_zero + squares)
    start = scaling.start(data, method.init)
    start_loss = data.losses([start])[0] if start.any() else data.loss_at_zero
    descent, loss_unit = Descent(style), scaling.target_scale**2
    if scaling.table and not method.standardize:
        descent.uses("standardizing")

    iterates = _iterates(descent, data, scaling, start, method)
    path, losses, epochs, status = _follow(iterates, data, method, start_loss, loss_unit)
    history = loss_unit * np.array(losses + data.losses(path[len(losses) :]))
    user_path = scaling.to_user(data, path)
    limit = DIVERGED_LOSS_RATIO * loss_unit * max(start_loss, data.loss_at_zero)
    if not (history[-1] <= limit and np.isfinite(history).all() and np.isfinite(user_path).all()):
        require_finite_problem(ops, problem.X, problem.y)
        _raise_divergence(data, method, epochs, history, user_path, limit)

    layers = data.as_layers(user_path[-1])
    fit = Fit(layers, objective, status or descent.status, epochs=epochs, classes=problem.classes)
    fit.techniques, fit.deviation = tuple(descent.techniques), descent.deviation
    unused = [f"{method.optimizer} does not use {name}" for name in method.unused_settings()]
    fit.warnings = (*descent.warnings, *unused)
    if not method.weight_decay:
        fit.warnings += separation_warnings(data, path[-1])
    if method.history:
        fit.losses, fit.path = history, user_path
    return fit


def _iterates(
    descent: Descent, data: Prepared, scaling: Scaling, start: Host, method: SGD
) -> Iterator[Host]:
    """The parameters after each epoch."""
    objective = data.objective
    if method.lr is None and objective.is_least_squares and data.outputs > 1:
        return _target_by_target(descent, data, scaling, start, method)
    if method.seeks_optimum and objective.is_linear:
        minimize = (
            minimize_squares if objective.is_least_squares and not objective.l2 else minimize_convex
        )
        return minimize(descent, data, scaling, start, method)
    if method.epochs is None:
        method = replace(method, epochs=method.epoch_count(data.rows, data.features))
    if method.lr is not None:
        return descent.epochs(data, start, method, method.rates(data.rows))
    rates = falling_rates(method, default_first_rate(data, method), method.epoch_count(data.rows))
    if not objective.is_linear and method.clip is None:
        descent.uses("clipping")
        method = replace(method, clip=NETWORK_CLIP)
    return descent.epochs(data, start, method, rates)


def _target_by_target(
    descent: Descent, data: Prepared, scaling: Scaling, start: Host, method: SGD
) -> Iterator[Host]:
    """A default rate follows its target, so each takes the steps that it would take alone."""
    ((weight, bias),) = unflatten(start, data.start)
    fits = []
    for index in range(data.outputs):
        own = flatten([(weight[index], None if bias is None else bias[index])])
        single = replace(data, y=data.y[:, index] * 1)  # a copy, in one piece of memory
        fits.append(_iterates(descent, single, scaling, own, method))
    latest = np.empty((data.outputs, data.features + data.intercept))
    for epoch in zip_longest(*fits):
        for index, parameters in enumerate(epoch):
            if parameters is not None:
                latest[index] = parameters
        yield np.append(latest[:, : data.features], latest[:, data.features :])


def _follow(
    iterates: Iterator[Host], data: Prepared, method: SGD, loss: float, loss_unit: float
) -> tuple[list[Host], list[float], int, str | None]:
    """The path (only its end without history), the losses known so far, epochs run, any stop."""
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
            if abs(previous - loss) * loss_unit <= method.loss_tol:
                return path, losses, epoch, "loss_tol"
    return path, losses, epoch, None


def _raise_divergence(
    data: Prepared, method: SGD, epoch: int, losses: Host, path: Host, limit: float
) -> NoReturn:
    if method.history:  # name the epoch after which the loss stayed past the limit
        within = np.flatnonzero(losses[:-1] <= limit)
        epoch = int(within[-1]) + 2 if len(within) else 1
    else:
        losses, path = losses[:0], path[:0]
    remedies = []
    if rate := stable_rate(data, method, limit / DIVERGED_LOSS_RATIO):
        remedies.append(f"lr={rate:.2g} would be stable")
    elif not data.objective.is_linear:
        remedies.append("lower lr, set clip, or leave lr out")
    if not method.standardize:
        remedies.append("standardize=True usually allows a higher rate")
    at = "the default rate"
    if method.lr is not None:
        at = f"a learning rate of {method.rates(data.rows, data.features)[epoch - 1]:g}"
    message = "; ".join([f"SGD diverged by epoch {epoch} at {at}", *remedies])
    raise DivergenceError(message, epoch, losses, path)

"""The epoch loop: batch order, rates, stopping and divergence, for every backend and style."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NoReturn

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.inputs import require_finite_problem
from linbench.solvers.methods import SGD
from linbench.solvers.prepared import Prepared
from linbench.solvers.rates import avoidable_share, default_rate, planned_epochs, stable_rate
from linbench.solvers.result import DivergenceError, Fit
from linbench.solvers.rules import Rule
from linbench.solvers.runners import LoopRunner, Runner, Runners, Training, VectorizedRunner
from linbench.solvers.threads import ahead
from linbench.solvers.tuned import ComposedRunner, GatheredRunner, composing_pays

DIVERGED_LOSS_RATIO = 100
ACCEPTED_EXCESS_LOSS = 0.01
BACKGROUND_SHUFFLE_ROWS = 20_000  # from here a shuffle takes longer than waking a thread


def solve(ops: Backend, X: Array, y: Array, method: SGD, intercept: bool, style: str) -> Fit:
    data = Prepared(ops, X, y, intercept, method.standardize)
    if not math.isfinite(data.loss_at_zero + (data.trace if method.lr is None else 0)):
        require_finite_problem(ops, X, y)
        raise ValueError(f"the squares of the data overflow {ops.dtype}; rescale it")
    start = data.start(method.init)
    start_loss = data.loss_at_zero if method.init is None else data.losses([start])[0]
    training = Training(ops, data.X, y, start, Rule[method.optimizer], method.clip)
    runner = open_runner(training, style, method.rows_per_batch(data.rows))

    path, losses, epochs, status = _descend(data, method, runner, start_loss)
    losses += data.losses(path[len(losses) :])
    user_path = data.in_user_units(np.array(path)).astype(ops.dtype)
    limit = DIVERGED_LOSS_RATIO * max(start_loss, data.loss_at_zero)
    if not (losses[-1] <= limit and np.isfinite(losses).all() and np.isfinite(user_path).all()):
        require_finite_problem(ops, X, y)
        _raise_divergence(data, method, epochs, np.array(losses), user_path, limit)

    final = user_path[-1]
    fit = Fit(final[: data.features].copy(), float(final[-1]) if intercept else 0.0, status)
    fit.epochs, fit.techniques, fit.deviation = epochs, runner.techniques, runner.deviation
    if method.history:
        fit.losses, fit.path = np.array(losses), user_path
    by_default = method.lr is None and method.epochs is None and status == "epochs"
    if by_default and avoidable_share(data, path[-1], losses[-1]) > ACCEPTED_EXCESS_LOSS:
        fit.warnings = (
            "SGD did not converge: its loss is more than 1% above the optimum, as happens on "
            "ill-conditioned data; the closed form solves it exactly "
            "(linbench.ClosedForm(), or --method closed_form)",
        )
    return fit


def open_runner(training: Training, style: str, batch_size: int) -> Runner:
    if style == "tuned" and composing_pays(training, batch_size, len(training.X) // batch_size):
        return ComposedRunner(training)
    shared: Runners = {"loop": LoopRunner, "vectorized": VectorizedRunner, "tuned": GatheredRunner}
    return training.ops.runner(style, training) or shared[style](training)


def _descend(
    data: Prepared, method: SGD, runner: Runner, loss: float
) -> tuple[list[Host], list[float], int, str]:
    """The path (only its end without history), the losses known so far, epochs run and status."""
    size = method.rows_per_batch(data.rows)
    whole = data.rows - data.rows % size
    epochs = planned_epochs(data, method)
    ordering = replace(method, epochs=epochs, shuffle=method.shuffle and size < data.rows)
    orders = data.ops.orders(ordering, data.rows)
    if ordering.shuffle and epochs > 1 and data.rows >= BACKGROUND_SHUFFLE_ROWS:
        orders = ahead(orders)
    path: list[Host] = []
    losses: list[float] = []
    for epoch, order in enumerate(orders, 1):
        rate = method.lr or default_rate(data, method, (epoch - 0.5) / epochs)
        runner.run(order[:whole].reshape(-1, size), rate)
        if whole < data.rows:
            # At the default rate a row counts the same in a short batch, which could else undo
            # the epoch's work.
            share = 1.0 if method.lr else (data.rows - whole) / size
            runner.run(order[None, whole:], rate * share)
        if not method.history:
            path, losses = [], []
        path.append(runner.parameters())
        if not np.isfinite(path[-1]).all():
            return path, losses, epoch, "diverged"
        if method.tol is not None and np.linalg.norm(data.gradient(path[-1])) <= method.tol:
            return path, losses, epoch, "tol"
        if method.loss_tol is not None:
            previous, loss = loss, data.losses(path[-1:])[0]
            losses.append(loss)
            if abs(previous - loss) <= method.loss_tol:
                return path, losses, epoch, "loss_tol"
    return path, losses, epochs, "epochs"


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

"""SGD in float64, with a switch for each known mistake. With none set it is the reference."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.ports.problems import Problem, start_of
from linbench.solvers.methods import Rule
from linbench.solvers.sgd.rules import RMSPROP_DECAY, Recipe, recipe_of

ONE_BY_ONE_FEATURES = 32  # a gradient per coefficient is too slow to replay beyond this


@dataclass(frozen=True)
class Behaviour:
    factor: float = 1.0  # on the rate
    rate: float | None = None  # in place of the method's
    loss_factor: float = 1.0
    divisor: str = "length"
    constant: float = 1.0  # what the divisor "constant" is
    last_batch: str = "kept"
    order: str = "given"
    batches: tuple[tuple[int, ...], ...] | None = None  # in place of the method's
    repeat_epochs: bool = False
    all_rows: str = ""  # "per epoch" or "per step": how often it steps on the whole data instead
    zeroed: str = "every step"
    update: str = "together"
    broadcast: bool = False
    flip_intercept: bool = False
    intercept_from_mean: bool = False
    decay: float = 0.0
    decayed: str = "coefficients"
    momentum: bool = False
    rounded: str = ""  # "rate" or "all": the settings that pass through float32, as in gluon
    norm_epsilon: float = 0.0  # added to the gradient's norm when clipping
    root_epsilon: float = 0.0  # inside Adagrad's or RMSProp's square root, and none outside
    early_epsilon: bool = False  # Adam's, before the correction for bias


def path(problem: Problem, behaviour: Behaviour) -> Iterator[Host]:
    """The coefficients, then the intercept, after each step."""
    X, y, method = problem.judge.X, problem.judge.y, problem.sgd
    (rows, features), size = X.shape, method.batch_size or len(y)
    fits_intercept = problem.intercept != behaviour.flip_intercept
    rates, epoch, recipe = method.rates(rows), -1, recipe_of(method)
    if behaviour.momentum and recipe.rule == Rule.sgd:
        recipe = recipe._replace(rule=Rule.momentum, momentum=0.9)
    decay = behaviour.decay * np.append(np.ones(features), behaviour.decayed == "all")
    w, (first, second, held) = start_of(method, features), np.zeros((3, features + 1))
    if behaviour.intercept_from_mean:
        w[-1] = y.mean()

    for step, (batch, opens_epoch) in enumerate(_batches(problem, behaviour), 1):
        epoch += opens_epoch
        rate = (
            rates[epoch % len(rates)] * behaviour.factor
            if behaviour.rate is None
            else behaviour.rate
        )
        blank = size - len(batch) if behaviour.last_batch == "zeros" else 0
        chosen, targets, length = X[batch], y[batch], len(batch) + blank
        if behaviour.broadcast:  # each prediction meets every target
            targets = targets.mean()
        inner, outer = _divisors(behaviour, length, size, rows)
        scale = _single(1 / outer) if behaviour.rounded == "all" else 1 / outer
        if behaviour.zeroed == "every step" or behaviour.zeroed == "every epoch" and opens_epoch:
            held = np.zeros(features + 1)
        # gluon accumulates sums, and divides the total; PyTorch accumulates means.
        early, late = (1, scale) if behaviour.zeroed == "never, as sums" else (scale, 1)
        for part in _parts(behaviour.update, features):
            residuals = (chosen @ w[:-1] + w[-1] - targets) / inner
            level = (residuals.sum() + blank * w[-1] / inner) * fits_intercept
            held[part] += np.append(residuals @ chosen, level)[part] * early * behaviour.loss_factor
            gradient = held * late + decay * w / (length if behaviour.decayed == "per row" else 1)
            if method.clip:
                norm = float(np.linalg.norm(gradient)) + behaviour.norm_epsilon
                gradient *= method.clip / max(method.clip, norm)
            moments = first[part], second[part]
            weight_decay = (
                _single(recipe.weight_decay) if behaviour.rounded == "all" else recipe.weight_decay
            )
            if recipe.rule == Rule.adamw:
                w[part] *= 1 - rate * weight_decay
            else:
                gradient += weight_decay * w
            w[part] -= _move(recipe, behaviour, rate, gradient[part], moments, step)
        yield w.copy()


def _move(
    recipe: Recipe,
    behaviour: Behaviour,
    rate: float,
    gradient: Host,
    moments: tuple[Host, Host],
    step: int,
) -> Host:
    """What a step subtracts. The moments are updated in place."""
    rule, (first, second) = recipe.rule, moments
    setting = _single if behaviour.rounded == "all" else float
    rounded_rate = _single if behaviour.rounded else float
    if rule == Rule.sgd:
        return rounded_rate(rate) * gradient
    if rule in (Rule.momentum, Rule.nesterov):
        first[:] = setting(recipe.momentum) * first + gradient
        ahead = gradient + setting(recipe.momentum) * first
        return rounded_rate(rate) * (first if rule == Rule.momentum else ahead)
    if rule in (Rule.adam, Rule.adamw):
        decay1, decay2 = setting(recipe.beta1), setting(recipe.beta2)
        first[:] = decay1 * first + (1 - decay1) * gradient
        second[:] = decay2 * second + (1 - decay2) * gradient**2
        bias1, bias2 = 1 - recipe.beta1**step, math.sqrt(1 - recipe.beta2**step)
        epsilon = setting(recipe.epsilon) * (1 if behaviour.early_epsilon else bias2)
        return np.asarray(rounded_rate(rate * bias2 / bias1) * first / (second**0.5 + epsilon))
    if rule == Rule.adagrad:
        second += gradient**2
    else:
        second[:] = setting(RMSPROP_DECAY) * second + (1 - setting(RMSPROP_DECAY)) * gradient**2
    spread = second**0.5 + recipe.epsilon
    if behaviour.root_epsilon:
        spread = (second + behaviour.root_epsilon) ** 0.5
    return np.asarray(rounded_rate(rate) * gradient / spread)


@np.errstate(all="ignore")
def replay(problem: Problem, behaviour: Behaviour) -> Host:
    w = start_of(problem.sgd, problem.features)
    for w in path(problem, behaviour):  # noqa: B007
        pass
    return w


def _batches(problem: Problem, behaviour: Behaviour) -> Iterator[tuple[Host, bool]]:
    """Each step's rows, and whether it is the first of an epoch."""
    if behaviour.batches is not None:
        yield from (
            (np.array(rows), at % len(problem.data.y) == 0)
            for at, rows in enumerate(behaviour.batches)
        )
        return
    method, rows = problem.sgd, len(problem.data.y)
    size = rows if behaviour.all_rows == "per epoch" else method.batch_size or rows
    orders = list(
        (replace(method, shuffle=False) if behaviour.order == "file" else method).orders(rows)
    )
    if behaviour.order == "first":
        orders = orders[:1] * len(orders)
    for order in orders * (len(orders) if behaviour.repeat_epochs else 1):
        for start in range(0, rows, size):
            batch = order[start : start + size]
            missing = size - len(batch)
            if missing and behaviour.last_batch == "dropped":
                continue
            if missing and behaviour.last_batch not in ("kept", "zeros"):
                fillers = {
                    "wrapped": order,
                    "shifted": order[max(0, rows - size) : max(start, 1)],
                    "repeated": batch[-1:],
                    "cycled": batch,
                    "first rows": np.arange(rows),
                    "row 0": np.zeros(1, int),
                }
                batch = np.append(batch, np.resize(fillers[behaviour.last_batch], missing))
            yield order if behaviour.all_rows else batch, start == 0


def _divisors(behaviour: Behaviour, length: int, size: int, rows: int) -> tuple[int, float]:
    """What the loss divides its sum by, and what the optimizer then divides the gradient by."""
    return {
        "length": (1, length),
        "none": (1, 1),
        "nominal": (1, size),
        "rows": (1, rows),
        "constant": (1, behaviour.constant or np.nan),
        "twice": (length, length),
        "length and nominal": (length, size),
    }[behaviour.divisor]


def _parts(trait: str, features: int) -> list[slice]:
    """The groups of parameters that share one gradient, in the order of their updates."""
    coefficients, intercept = slice(features), slice(features, None)
    if trait == "one by one" and features <= ONE_BY_ONE_FEATURES:
        return [slice(j, j + 1) for j in range(features + 1)]
    if trait == "one by one from the intercept" and features <= ONE_BY_ONE_FEATURES:
        return [intercept, *(slice(j, j + 1) for j in range(features))]
    if trait == "coefficients first":
        return [coefficients, intercept]
    return [intercept, coefficients] if trait == "intercept first" else [slice(None)]


def _single(value: float) -> float:
    return float(np.float32(value))

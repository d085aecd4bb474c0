"""A whole run of SGD on a probe, with a switch for each mistake. With none it is the reference."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.rules import Coordinates, Optimizer, Rule, single
from linbench.ports.problems import Problem, start_of

ONE_BY_ONE_FEATURES = 32  # a gradient per coefficient is too slow to replay beyond this
RULE_SETTINGS = {each.name for each in fields(Rule)}
ONCE_AN_EPOCH = -1  # for `zeroed_every`, as the probes' epochs differ in length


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
    accumulates_sums: bool = False  # as gluon does, to divide the total; PyTorch adds up means
    update: str = "together"
    broadcast: bool = False
    flip_intercept: bool = False
    intercept_from_mean: bool = False
    penalty: float = 0.0
    penalized: str = "coefficients"
    rule: dict[str, Any] = field(default_factory=dict)  # settings that differ from the method's

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Behaviour:
        """From its own settings and a `Rule`'s, mixed."""
        rule = {name: value for name, value in settings.items() if name in RULE_SETTINGS}
        return cls(**{name: settings[name] for name in settings.keys() - rule}, rule=rule)


def coordinates_of(features: int, part: slice = slice(None)) -> Coordinates:
    is_bias = (np.arange(features + 1) == features)[part]
    return Coordinates(is_bias.astype(int), ~is_bias, is_bias)


def path(problem: Problem, behaviour: Behaviour) -> Iterator[Host]:
    """The coefficients, then the intercept, after each step."""
    X, y, method = problem.judge.X, problem.judge.y, problem.sgd
    (rows, features), size = X.shape, method.batch_size or len(y)
    fits_intercept = problem.intercept != behaviour.flip_intercept
    rates, epoch = method.rates(rows), -1
    rule = replace(Rule.of(method), **behaviour.rule)
    if rule.zeroed_every == ONCE_AN_EPOCH:
        rounding = np.floor if behaviour.last_batch == "dropped" else np.ceil
        rule = replace(rule, zeroed_every=int(rounding(rows / size)))
    parts = _parts(behaviour.update, features)
    optimizers = [Optimizer(rule, coordinates_of(features, part)) for part in parts]
    penalty = behaviour.penalty * np.append(np.ones(features), behaviour.penalized == "all")
    w = start_of(method, features)
    if behaviour.intercept_from_mean:
        w[-1] = y.mean()

    for batch, opens_epoch in _batches(problem, behaviour):
        epoch += opens_epoch
        rate = behaviour.rate
        if rate is None:
            rate = rates[epoch % len(rates)] * behaviour.factor
        blank = size - len(batch) if behaviour.last_batch == "zeros" else 0
        chosen, targets, length = X[batch], y[batch], len(batch) + blank
        if behaviour.broadcast:  # each prediction meets every target
            targets = targets.mean()
        inner, outer = _divisors(behaviour, length, size, rows)
        scale = single(1 / outer) if rule.rounds_decays else 1 / outer
        early, late = (1, scale) if behaviour.accumulates_sums else (scale, 1)
        for part, optimizer in zip(parts, optimizers, strict=True):
            residuals = (chosen @ w[:-1] + w[-1] - targets) / inner
            level = (residuals.sum() + blank * w[-1] / inner) * fits_intercept
            gradient = np.append(residuals @ chosen, level) * (early * behaviour.loss_factor)
            if behaviour.penalty:
                gradient += penalty * w / (length if behaviour.penalized == "per row" else 1)
            w[part] -= optimizer.step(w[part], gradient[part], rate, late)
        yield w.copy()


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

"""A plain float64 replay of SGD, which shares no code with the solvers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.reference.optimizers import Optimizer, default_rates
from linbench.reference.problem import Matrices, Problem, flatten, joined, split
from linbench.reference.units import Units
from linbench.solvers.methods import SGD


@dataclass
class Replay:
    path: list[Matrices]  # after each epoch, in the user's units
    losses: Host
    steps: int
    diverged: bool

    @property
    def parameters(self) -> Host:
        """For one target, the coefficients and then the intercept."""
        return flatten(self.path[-1])


@dataclass(frozen=True)
class Variation:
    """Ways in which a replay may depart from the plain one."""

    epsilon_inside_root: bool = False
    kink: float = 0.0  # see Problem.loss_gradient
    rounding: float = 0.0  # of the terms of each gradient
    restarts: tuple[Matrices, ...] = ()  # where the epochs after the first start from


@np.errstate(all="ignore")
def replay(problem: Problem, method: SGD, variation: Variation = Variation()) -> Replay:  # noqa: B008
    """Not for a fit that seeks the optimum, whose steps depend on its own progress."""
    units, rows = Units(problem, method), len(problem.y)
    start = problem.start
    if method.init is not None:
        if len(method.init) not in _init_lengths(problem):
            raise ValueError(f"init has {len(method.init)} values, which do not fit this model")
        start = units.from_user(problem.unflatten(np.array(method.init)))
    epochs = _epochs(units, method, start, variation)
    if method.lr is None and problem.objective.is_least_squares and problem.outputs > 1:
        # A default rate follows its target.
        alone = [Units(each, method) for each in problem.targets()]
        runs = [_epochs(each, method, [start[0][[k]]], variation) for k, each in enumerate(alone)]
        epochs = ([np.vstack([each[0] for each in epoch])] for epoch in zip(*runs, strict=True))

    def objective(layers: Matrices) -> float:
        penalty = units.penalty @ joined(layers) ** 2 / 2 if problem.objective.l2 else 0
        return float((units.problem.value(layers) + penalty) * units.unit**2)

    path, losses = [], [objective(start)]
    for layers in epochs:
        path.append(units.to_user(layers))
        losses.append(objective(layers))
        if not np.isfinite(joined(layers)).all():
            break
        if method.tol is not None and _steepness(units, layers) <= method.tol:
            break
        if method.loss_tol is not None and abs(losses[-1] - losses[-2]) <= method.loss_tol:
            break
    diverged = not losses[-1] <= 100 * max(losses[0], objective([0 * each for each in start]))
    steps = len(path) * -(-rows // (method.batch_size or rows))
    return Replay(path, np.array(losses[1:]), steps, diverged)


def _epochs(units: Units, method: SGD, start: Matrices, variation: Variation) -> Iterator[Matrices]:
    problem, (rows, features) = units.problem, units.problem.X.shape
    if method.lr is None:
        epochs = method.epoch_count(rows, features)
        rates = default_rates(problem, method, epochs, units.penalty.max()).tolist()
        if not problem.objective.is_linear:
            method = replace(method, clip=method.clip or 1.0)
    else:
        rates = method.rates(rows, features)
    random, size = np.random.default_rng(method.seed), min(method.batch_size or rows, rows)
    optimizer, w = Optimizer(method, variation.epsilon_inside_root), joined(start)
    errors = np.random.default_rng(2)
    for epoch, rate in enumerate(rates):
        if 0 < epoch <= len(variation.restarts):
            w = joined(units.from_user(variation.restarts[epoch - 1]))
        order = random.permutation(rows) if method.shuffle else np.arange(rows)
        for first in range(0, rows, size):
            batch = order[first : first + size]
            gradient = _gradient(units, split(w, start), batch, variation.kink)
            if variation.rounding:
                terms = joined(problem.gradient_terms(split(w, start), batch))
                gradient = gradient + variation.rounding * terms * errors.uniform(-1, 1, len(w))
            w = optimizer.step(w, gradient, rate if method.lr else rate * len(batch) / size)
        yield split(w, start)


def _gradient(units: Units, layers: Matrices, rows: Host | slice, kink: float) -> Host:
    gradient = joined(units.problem.loss_gradient(layers, rows, kink))
    return gradient + units.penalty * joined(layers) if units.penalty.any() else gradient


def _steepness(units: Units, layers: Matrices) -> float:
    return float(np.linalg.norm(_gradient(units, layers, slice(None), 0)))


def _init_lengths(problem: Problem) -> set[int]:
    weights = sum(layer[:, :-1].size for layer in problem.start)
    whole = sum(layer.size for layer in problem.start) if problem.objective.intercept else weights
    return {weights, whole} if problem.objective.is_linear else {whole}

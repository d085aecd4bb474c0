"""Default SGD on a linear classifier or with a penalty: rounds, each whitened for where it starts.

A classifier's curvature comes to lie in the few rows near its boundaries, so features that were
well conditioned at the start are not at the end.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from linbench.arrays import Host
from linbench.models.losses import LabelLoss
from linbench.models.parameters import flatten, unflatten
from linbench.solvers.methods import ADAPTIVE, SGD
from linbench.solvers.sgd.epochs import Descent
from linbench.solvers.sgd.least_squares import rounding_of_predictions, starting_at_the_mean
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.rounds import gains, give_up, plan_rates, with_larger_batches
from linbench.solvers.sgd.rules import recipe_of
from linbench.solvers.sgd.scaling import Scaling
from linbench.solvers.sgd.whitening import (
    WELL_CONDITIONED,
    Basis,
    second_moments,
    well_conditioned,
    whitened,
)

# A quadratic promises as little as half of what a classifier's flat tails have left to give.
ACCEPTED_GAIN = 0.002
MOST_ROUNDS, MOST_TRAVEL = 200, 2000
FIRST_TRAVEL = 5
LEAST_PASSES, MOST_PASSES = 10, 200  # of conjugate gradients
DAMPING = 1e-6  # the share of the mean curvature that every direction is taken to have


@dataclass(frozen=True)
class Local:
    """Features (X - means) @ matrix, whose curvature is about the same in every direction."""

    data: Prepared
    basis: Basis  # for planning: there, a row's weight is its share of the curvature
    means: Host
    matrix: Host
    curvature: float  # the rows' mean

    def into(self, parameters: Host) -> Host:
        ((weight, bias),) = unflatten(parameters, self.data.start)
        bias = None if bias is None else bias + weight @ self.means
        return flatten([(np.linalg.solve(self.matrix, weight.T).T, bias)])

    def out_of(self, parameters: Host) -> Host:
        ((weight, bias),) = unflatten(parameters.astype(float), self.data.start)
        weight = weight @ self.matrix.T
        return flatten([(weight, None if bias is None else bias - weight @ self.means)])


def minimize_convex(
    descent: Descent, data: Prepared, scaling: Scaling, start: Host, method: SGD
) -> Iterator[Host]:
    """The parameters after each epoch of every round that helped. `data` is standardized."""
    negligible = 0.0
    if data.objective.is_least_squares:
        start = starting_at_the_mean(data, start, method)
        negligible = rounding_of_predictions(data, start) ** 2 / 2
    basis = well_conditioned(data) or whitened(data, scaling)
    parameters = _projected(basis, start)
    value, gained, travel = basis.data.losses([parameters])[0], math.inf, float(FIRST_TRAVEL)
    moved = False
    for number in range(MOST_ROUNDS):
        if moved and separates(basis.data, parameters):
            descent.status = "separable"
            return
        local = _localize(basis.data, parameters)
        here = local.into(parameters)
        left = _gain_left(local, here, ACCEPTED_GAIN * value + negligible)
        if left == 0:
            if not moved:  # a fit has at least one epoch to show
                yield basis.standardized(parameters)
            return
        if gained <= 0 and method.rows_per_batch(data.rows) == data.rows:
            travel /= 4
        elif gained < left and method.rows_per_batch(data.rows) == data.rows:
            travel = min(2 * travel, MOST_TRAVEL)
        elif gained < left:
            method = with_larger_batches(descent, method, data.rows)
        if basis.matrix is not None or local.data.X is not basis.data.X:
            descent.uses("whitening")

        distance = math.sqrt(2 * min(left, value) / local.curvature)
        noise = math.sqrt(2 * value / local.curvature)
        rates = plan_rates(local.basis, method, travel, distance, noise)
        if method.rule not in ADAPTIVE:
            rates = [rate / local.curvature for rate in rates]
        epsilon = recipe_of(method).epsilon * distance * local.curvature
        plan = replace(method, epochs=len(rates), seed=method.seed + number, weight_decay=0)
        path = list(descent.epochs(local.data, here, replace(plan, eps=epsilon), rates))
        gained = value - basis.data.losses([local.out_of(path[-1])])[0]
        if gained > 0:  # or else it left the region that its features were made for
            parameters, value, moved = local.out_of(path[-1]), value - gained, True
            yield from (basis.standardized(local.out_of(each)) for each in path)
    give_up(descent, method)


def separates(data: Prepared, parameters: Host) -> bool:
    """Whether a linear classifier with no penalty puts every row that counts in its class."""
    loss = data.objective.loss
    if not isinstance(loss, LabelLoss) or not data.objective.is_linear or data.penalties:
        return False
    fn, outputs = data.functions, data.predictions(parameters)
    # A row's class has over half of the probability just where its loss is below log 2.
    losses = loss.terms(fn, outputs, data.y.reshape(data.rows, -1)).sum(1)
    wrong = fn.relu(losses - 0.99 * math.log(2))
    return float((wrong if data.weights is None else wrong * data.weights).sum()) == 0


def _projected(basis: Basis, start: Host) -> Host:
    """The nearest start that these features can express."""
    if basis.matrix is None:
        return start
    weight, bias = np.split(start, [basis.data.outputs * len(basis.matrix)])
    weight = np.linalg.lstsq(basis.matrix, weight.reshape(-1, len(basis.matrix)).T, rcond=None)[0]
    return np.append(weight.T, bias)


def _localize(data: Prepared, parameters: Host) -> Local:
    ops, count = data.ops, data.features
    rows = data.objective.loss.curvature(data.functions, data.predictions(parameters))
    rows = rows if data.weights is None else rows * data.weights
    curvature = max(float(rows.sum()) / data.rows, float(np.finfo(ops.dtype).tiny) ** 0.5)
    rows = rows / curvature
    moments = second_moments(data, data.X, rows, data.intercept)
    penalty = data.penalties[0] / curvature if data.penalties else np.zeros(count)
    moments[range(count), range(count)] += penalty + DAMPING
    least, most = np.linalg.eigvalsh(moments)[[0, -1]].tolist()
    if most <= WELL_CONDITIONED * least:
        basis = Basis(replace(data, weights=rows, known_trace=None), least, most)
        return Local(data, basis, np.zeros(count), np.eye(count), curvature)

    means = moments[:count, -1] if data.intercept else np.zeros(count)
    centred = moments[:count, :count] - np.outer(means, means)
    scales = centred.diagonal() ** -0.5
    curvatures, directions = np.linalg.eigh(centred * scales * scales[:, None])
    matrix = scales[:, None] * directions / np.sqrt(np.maximum(curvatures, DAMPING))
    if data.penalties:  # turn the features so that the penalty keeps them apart
        matrix = matrix @ np.linalg.svd(np.sqrt(penalty)[:, None] * matrix)[2].T
    features = (data.X - ops.floats(means)) @ ops.floats(matrix)
    penalties = [penalty @ matrix**2 for penalty in data.penalties]
    local = replace(data, X=features, penalties=penalties, known_trace=None)
    return Local(local, Basis(replace(local, weights=rows)), means, matrix, curvature)


def _gain_left(local: Local, here: Host, acceptable: float) -> float:
    """What a Newton step would gain; 0 if that is acceptable."""
    gradient = local.data.gradient(here, in_float64=True)
    nudge = 1e-6 * (1 + float(np.linalg.norm(here)))

    def curve(direction: Host) -> Host:
        step = nudge / (float(np.linalg.norm(direction)) or 1.0)
        moved = local.data.gradient(here + step * direction, in_float64=True)
        return np.asarray((moved - gradient) / step)

    for passes, (gain, square) in enumerate(islice(gains(gradient, curve), MOST_PASSES)):
        # No direction is taken to be over a thousand times flatter than the features' mean.
        settled = square / (2 * local.curvature) < 1e-3 * max(gain, acceptable) / 10
        if settled or gain > acceptable and passes >= LEAST_PASSES:
            break
    return gain if gain > acceptable else 0.0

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
from linbench.models.parameters import flatten, unflatten
from linbench.solvers.methods import ADAPTIVE, SGD, Rule
from linbench.solvers.sgd.epochs import Descent
from linbench.solvers.sgd.least_squares import rounding_of_predictions, starting_at_the_mean
from linbench.solvers.sgd.passes import turned
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.rounds import gains, give_up, plan_rates, with_larger_batches
from linbench.solvers.sgd.rules import recipe_of
from linbench.solvers.sgd.scaling import Scaling
from linbench.solvers.sgd.separation import separates
from linbench.solvers.sgd.whitening import (
    WELL_CONDITIONED,
    Basis,
    second_moments,
    well_conditioned,
    whitened,
)

# A quadratic promises as little as half of what a classifier's flat tails have left to give.
ACCEPTED_GAIN = 0.002
# On many rows, that can still be several standard errors. A few rounds of full batches then aim for
# a hundredth of one, which leaves this much of the summed loss.
POLISHING_ROUNDS, POLISHED_GAIN = 3, 0.01**2 / 2
MANY_ROWS = 10**6
MOST_ROUNDS, MOST_TRAVEL = 600, 160
FIRST_TRAVEL, MOST_DOUBLINGS = 5, 10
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
    parameters = earlier = _projected(basis, start)
    value, gained, travel = basis.data.losses([parameters])[0], math.inf, float(FIRST_TRAVEL)
    moved, polishing = False, 0
    if data.objective.classifies and method.rule == Rule.sgd:  # whose rounds are short
        polishing = POLISHING_ROUNDS
    # Full batches stop alike whether a row is weighted or repeated.
    rows = max(data.rows, MANY_ROWS) if method.batch_size is None else data.rows
    for number in range(MOST_ROUNDS):
        if moved and separates(basis.data, parameters):
            descent.status = "separable"
            return
        local = _localize(basis.data, parameters)
        here = local.into(parameters)
        acceptable = ACCEPTED_GAIN * value + negligible
        left = _gain_left(local, here, acceptable)
        if left <= acceptable and (polishing == 0 or left * rows <= POLISHED_GAIN):
            if not moved:  # a fit has at least one epoch to show
                yield basis.standardized(parameters)
            return
        if left <= acceptable:
            polishing, travel = polishing - 1, FIRST_TRAVEL
            if not method.takes_all(data.rows):
                descent.uses("larger batches")
                method = replace(method, batch_size=None)
        elif gained <= 0 and method.takes_all(data.rows):
            travel /= 4
        elif gained < left and method.takes_all(data.rows):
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
        end = local.out_of(path[-1])
        gained = value - basis.data.losses([end])[0]
        if gained > 0:  # or else it left the region that its features were made for
            if method.takes_all(data.rows) and gained < left / 2:
                for since in (parameters, earlier):  # two rounds' moves cancel their zigzag
                    end, further = _extrapolated(descent, basis.data, since, end, value - gained)
                    gained += further
                polishing = 0 if left <= acceptable else polishing
            earlier = parameters
            parameters, value, moved = end, value - gained, True
            yield from (basis.standardized(local.out_of(each)) for each in path[:-1])
            yield basis.standardized(end)
    give_up(descent, method)


def _extrapolated(
    descent: Descent, data: Prepared, start: Host, end: Host, value: float
) -> tuple[Host, float]:
    """A slow round crept along a flat valley. Double its move while that helps; give the gain."""
    least = value
    for _ in range(MOST_DOUBLINGS):
        further = 2 * end - start
        if not (reached := data.losses([further])[0]) < least:
            break
        end, least = further, reached
        descent.uses("extrapolation")
    return end, value - least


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
    features = ops.map_rows(turned, data.X, ops.floats(means), ops.floats(matrix))
    penalties = [penalty @ matrix**2 for penalty in data.penalties]
    local = replace(data, X=features, penalties=penalties, known_trace=None)
    return Local(local, Basis(replace(local, weights=rows)), means, matrix, curvature)


def _gain_left(local: Local, here: Host, acceptable: float) -> float:
    """What a Newton step would gain; only roughly, if that is more than acceptable."""
    gradient = local.data.gradient(here, in_float64=True)
    nudge = 1e-6 * (1 + float(np.linalg.norm(here)))

    def curve(direction: Host) -> Host:
        step = nudge / (float(np.linalg.norm(direction)) or 1.0)
        moved = local.data.gradient(here + step * direction, in_float64=True)
        return np.asarray((moved - gradient) / step)

    # The least share of the mean curvature along any direction. Softmax's classes share one
    # whitening, so a class that is far from the others is much flatter.
    flattest = DAMPING if local.data.objective.classifies and local.data.outputs > 1 else 1e-3
    for passes, (gain, square) in enumerate(islice(gains(gradient, curve), MOST_PASSES)):
        settled = square / (2 * local.curvature) < flattest * max(gain, acceptable) / 10
        if settled or gain > acceptable and passes >= LEAST_PASSES:
            break
    return gain

"""Default SGD on least squares: rounds of descent, until the optimum is shown to be reached.

Each round fits what the rounds before it left unexplained, scaled to unit size. So its rates
suit the distance that remains, however small, and no optimizer's epsilon gets in the way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from linbench.arrays import Host
from linbench.solvers.methods import SGD
from linbench.solvers.sgd.epochs import Descent
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.rounds import gains, give_up, plan_rates, with_larger_batches
from linbench.solvers.sgd.scaling import Scaling
from linbench.solvers.sgd.whitening import well_conditioned, whitened

ACCEPTED_EXCESS = 0.005  # half of the promised 1%; the rest is for rounding the coefficients
MOST_ROUNDS, BOUNDING_PASSES = 30, 12
GOOD_PROGRESS = 0.01  # the share of the excess loss that a round may leave
TRAVEL = 10


def minimize_squares(
    descent: Descent, data: Prepared, scaling: Scaling, start: Host, method: SGD
) -> Iterator[Host]:
    """The parameters after each epoch. `data` is standardized, and has one target."""
    parameters = starting_at_the_mean(data, start, method)
    basis, last_excess = well_conditioned(data) or whitened(data, scaling), math.inf
    for number in range(MOST_ROUNDS):
        residuals = data.y - float(parameters[data.features :].sum())
        if parameters[: data.features].any():
            residuals = data.y - data.predictions(parameters).reshape(-1)
        unit = root_mean_square(replace(data, y=residuals))
        problem = replace(basis.data, y=residuals / (unit or 1.0))
        excess = 0.5  # all of the loss, in the round's units
        if number > 0:
            rounding = rounding_of_predictions(data, parameters) / (unit or math.inf)
            excess = _excess(problem, basis.certain_curvature, rounding**2 / 2)
            if excess == 0:
                return
        if excess * unit**2 > GOOD_PROGRESS * last_excess:
            if basis.matrix is None:  # the sample may have misled
                basis = whitened(data, scaling)
                problem = replace(basis.data, y=problem.y)
            method = with_larger_batches(descent, method, data.rows)
        last_excess = excess * unit**2
        if basis.matrix is not None:
            descent.uses("whitening")

        rates = plan_rates(basis, method, TRAVEL, math.sqrt(2 * min(excess, 0.5)), noise=1)
        clip = method.clip and method.clip / (unit or 1.0)
        plan = replace(
            method, epochs=len(rates), seed=method.seed + number, clip=clip, weight_decay=0
        )
        before, origin = parameters, np.zeros(problem.features + data.intercept)
        for change in descent.epochs(problem, origin, plan, rates):
            parameters = before + unit * basis.standardized(change.astype(float))
            yield parameters
    give_up(descent, method)


def starting_at_the_mean(data: Prepared, start: Host, method: SGD) -> Host:
    if not data.intercept or method.init is not None:
        return start
    weighted = data.y if data.weights is None else data.y * data.weights
    return np.append(start[:-1], float((weighted / data.rows).sum()))


def root_mean_square(data: Prepared) -> float:
    """Of the target, whose squares may be too small for the dtype."""
    mean_size = float(abs(data.y).sum()) / data.rows
    if mean_size == 0:
        return 0.0
    return mean_size * math.sqrt(2 * replace(data, y=data.y / mean_size).loss_at_zero)


def rounding_of_predictions(data: Prepared, parameters: Host) -> float:
    """A perfect fit has no loss to compare with; this is how near to it the dtype can come."""
    size = math.hypot(math.sqrt(2 * data.loss_at_zero), *parameters.tolist())
    return 4 * data.ops.eps * size


def _excess(problem: Prepared, least_curvature: float, negligible: float) -> float:
    """A bound on how far the loss at zero is above the least; 0 if that is acceptable.

    Conjugate gradients find a gain that can be had, and their gradient bounds what else could.
    """
    gradient = problem.gradient(np.zeros(problem.features + problem.intercept))
    curving = replace(problem, y=problem.y * 0)  # its gradient at v is the Hessian times v
    for gain, square in islice(gains(gradient, curving.gradient), BOUNDING_PASSES):
        bound = gain + square / (2 * least_curvature)
        if bound <= ACCEPTED_EXCESS * max(problem.loss_at_zero - bound, 0) + negligible:
            return 0.0
        if bound < 1.1 * gain:
            break
    return bound

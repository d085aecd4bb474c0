"""SGD with no rate or epochs given: rounds of descent, until the optimum is shown to be reached.

Each round fits what the rounds before it left unexplained, scaled to unit size. So its rates
suit the distance that remains, however small, and no optimizer's epsilon gets in the way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbench.solvers.backend import Host
from linbench.solvers.epochs import Descent
from linbench.solvers.methods import SGD
from linbench.solvers.prepared import Prepared
from linbench.solvers.rates import ADAPTIVE_SHARES, falling_rates
from linbench.solvers.rules import MOMENTUM, Rule
from linbench.solvers.whitening import Basis, well_conditioned, whitened

ACCEPTED_EXCESS = 0.005  # half of the promised 1%; the rest is for rounding the coefficients
MOST_ROUNDS = 30
GOOD_PROGRESS = 0.01  # the share of the excess loss that a round may leave
# The sum of a round's rates. Plain descent leaves exp(-TRAVEL) of the distance.
TRAVEL = 10
LEAST_EPOCHS, LEAST_ADAPTIVE_EPOCHS = 5, 20
LEAST_STEPS_WITH_MEMORY = 300  # in which a momentum of 0.9 dies away
BOUNDING_PASSES = 12


def to_the_optimum(descent: Descent, data: Prepared, start: Host, method: SGD) -> Iterator[Host]:
    """The parameters after each epoch. `data` must be standardized."""
    parameters, size = start.copy(), method.rows_per_batch(data.rows)
    if data.intercept and method.init is None:
        parameters[-1] = data.table.columns.means[-1] * data.table.units[-1]
    basis = well_conditioned(data) or whitened(data)
    last_excess = math.inf
    for number in range(MOST_ROUNDS):
        residuals = data.with_target(data.residuals(parameters))
        unit = _root_mean_square(residuals)
        problem = basis.data.with_target(residuals.y / (unit or 1.0))
        if number == 0:
            excess = 0.5  # all of the loss, in the round's units
        else:
            rounding = _rounding_of_predictions(data, parameters) / (unit or math.inf)
            excess = _excess(problem, basis.certain_curvature, rounding**2 / 2)
            if excess == 0:
                return
        if excess * unit**2 > GOOD_PROGRESS * last_excess:
            # The sample misled; or else it is noise, or an adaptive rule's bias against rare,
            # large gradients, both of which fade as batches grow.
            if basis.to_standardized is None:
                basis = whitened(data)
                problem = basis.data.with_target(problem.y)
            if size < data.rows:
                size = min(data.rows, max(8 * size, data.rows // 16))
                descent.uses("larger batches")
        last_excess = excess * unit**2
        if basis.to_standardized is not None:
            descent.uses("whitening")

        rates = _plan(basis, method, size, distance=math.sqrt(2 * min(excess, 0.5)))
        clip = method.clip and method.clip / (unit or 1.0)
        plan = replace(method, batch_size=size, epochs=len(rates), seed=method.seed + number)
        before, origin = parameters, np.zeros(problem.features + data.intercept)
        for change in descent.epochs(problem, origin, replace(plan, clip=clip), rates):
            parameters = before + unit * basis.standardized(change.astype(float))
            yield parameters
    if method.clip is None:
        raise ValueError(f"SGD did not reach the optimum in {data.ops.dtype}; use the closed form")
    descent.warnings.append(f"SGD did not converge: clip={method.clip:g} keeps its steps too short")


def _plan(basis: Basis, method: SGD, size: int, distance: float) -> list[float]:
    """A round's rate for each epoch. The residuals have unit size."""
    rule, data = Rule[method.optimizer], basis.data
    steps, travel = data.rows / size, TRAVEL / basis.least_curvature
    # The last epoch must be slow enough to quiet the noise, which grows with the feature count.
    epochs = max(LEAST_EPOCHS, 16 * math.sqrt(travel * (data.features + 1) / data.rows))
    if rule != Rule.sgd:
        epochs = max(epochs, LEAST_STEPS_WITH_MEMORY / steps)
    if rule in ADAPTIVE_SHARES:
        # Such a rule divides by the gradient's size: the distance, or else the batch's noise.
        count = math.ceil(max(epochs, LEAST_ADAPTIVE_EPOCHS))
        gradient = math.hypot(distance, size**-0.5 if size < data.rows else 0.0)
        total = math.sqrt(count * steps) if rule == Rule.adagrad else count * steps
        return falling_rates(rule, 2 * travel * gradient / total, count)
    curvature = basis.most_curvature + data.longest_row / size
    if not method.shuffle:  # sorted rows may put all that are alike into one batch
        curvature = min(data.longest_row, basis.most_curvature * steps) or 1.0
    count = math.ceil(max(epochs, 2 * travel * curvature / steps))
    first = 2 * travel / (count * steps)
    return falling_rates(rule, first * (1 - MOMENTUM if rule == Rule.momentum else 1), count)


def _excess(problem: Prepared, least_curvature: float, negligible: float) -> float:
    """A bound on how far the loss at zero is above the least; 0 if that is acceptable.

    Conjugate gradients find a gain that can be had, and their gradient bounds what else could.
    """
    gradient = problem.gradient(np.zeros(problem.features + problem.intercept))
    curving = problem.with_target(problem.y * 0)  # its gradient at v is the Hessian times v
    direction, gain = -gradient, 0.0
    for _ in range(BOUNDING_PASSES):
        square = float(gradient @ gradient)
        bound = gain + square / (2 * least_curvature)
        if bound <= ACCEPTED_EXCESS * max(problem.loss_at_zero - bound, 0) + negligible:
            return 0.0
        if bound < 1.1 * gain:
            break
        curved = curving.gradient(direction)
        length = square / float(direction @ curved)
        gain += length * square / 2
        gradient = gradient + length * curved
        direction = direction * float(gradient @ gradient) / square - gradient
    return bound


def _root_mean_square(data: Prepared) -> float:
    """Of the target, whose squares may be too small for the dtype."""
    mean_size = float(abs(data.y).sum()) / data.rows
    if mean_size == 0:
        return 0.0
    return mean_size * math.sqrt(2 * data.with_target(data.y / mean_size).loss_at_zero)


def _rounding_of_predictions(data: Prepared, parameters: Host) -> float:
    """A perfect fit has no loss to compare with; this is how near to it the dtype can come."""
    size = math.hypot(math.sqrt(2 * data.loss_at_zero), *parameters.tolist())
    return 4 * float(np.finfo(data.ops.dtype).eps) * size

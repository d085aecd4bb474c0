"""Keep a value such as 99999999 from hiding the rest of its column.

Such a row sets the column's scale and curvature, though it mostly ends so far on its own side that
it has no loss. The optimum of the other rows is then the optimum of all.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linbench.arrays import Array
from linbench.models.linear import affine
from linbench.models.objective import Objective
from linbench.models.parameters import map_layers
from linbench.solvers.backend import Backend
from linbench.solvers.methods import SGD
from linbench.solvers.problem import Problem
from linbench.solvers.result import Fit
from linbench.solvers.sgd.passes import squared_lengths
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.scaling import Scaling, prepare

SAMPLE_ROWS, MOST_FITS = 64, 8


def fit_around_outliers(
    ops: Backend,
    problem: Problem,
    objective: Objective,
    method: SGD,
    far_from: float,
    solve: Callable[[Prepared, Scaling, Problem], Fit],
) -> Fit:
    """Leave the far rows out, and take back those that the fit then gives any loss."""
    whole = prepare(ops, problem, objective, method)
    raw = Prepared(ops, objective, problem.X, problem.y, problem.placed_weights(ops))
    far = _far_rows(raw, whole[1], far_from)
    for _ in range(MOST_FITS):
        if far is None or not 0 < _weight_of(raw, far) < _weight_of(raw, _others(far)):
            break
        near = _others(far)
        part = replace(problem, weights=near if raw.weights is None else near * raw.weights)
        share = _weight_of(raw, near) / _weight_of(raw, near + far)
        aim = replace(objective, l2=objective.l2 / share)  # as the mean is of fewer rows
        fit = solve(*prepare(ops, part, aim, method), part)
        wrong = far * _above(raw, _row_losses(raw, fit), ops.eps)
        if _weight_of(raw, wrong) == 0:
            techniques = (*fit.techniques, "outliers set aside")
            losses = share * fit.losses
            return replace(fit, objective=objective, techniques=techniques, losses=losses)
        far = far - wrong
    return solve(*whole, problem)


def _row_losses(raw: Prepared, fit: Fit) -> Array:
    (layer,) = map_layers(raw.ops.floats, list(fit.layers))
    outputs, targets = affine(layer, raw.X), raw.y.reshape(raw.rows, -1)
    return raw.objective.loss.terms(raw.functions, outputs, targets).sum(1)


def _far_rows(raw: Prepared, scaling: Scaling, far_from: float) -> Array | None:
    """A 1 for each row that is `far_from` typical distances from its columns' medians."""
    ops = raw.ops
    sample = np.sort(ops.numpy(raw.sample(SAMPLE_ROWS).X), axis=0)
    centres = sample[len(sample) // 2]
    distances = np.sort(abs(sample - centres), axis=0)
    middle = len(sample) - 1 - (distances > 0).sum(axis=0) // 2  # of those that are not zero
    typical = distances[middle, np.arange(raw.features)]
    limits = np.where(typical > 0, typical, np.inf) * far_from
    if (scaling.scales * raw.rows**0.5 < limits).all():  # which bounds every distance
        return None
    squares = ops.map_rows(squared_lengths, raw.X, ops.floats(centres), ops.floats(1 / limits))
    return _above(raw, squares.sum(1), 1)


def _others(chosen: Array) -> Array:
    return chosen * -1 + 1


def _above(raw: Prepared, values: Array, limit: float) -> Array:
    return raw.functions.relu(raw.functions.sign(values - limit))


def _weight_of(raw: Prepared, chosen: Array) -> float:
    return float((chosen if raw.weights is None else chosen * raw.weights).sum())

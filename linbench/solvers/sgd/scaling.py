"""Standardize the data for SGD, and carry parameters between its units and the user's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.models.parameters import flatten, unflatten
from linbench.solvers.backend import Backend
from linbench.solvers.columns import MeasuredData, measure, standardized
from linbench.solvers.methods import SGD
from linbench.solvers.problem import Problem, total_weight
from linbench.solvers.sgd.prepared import Prepared


@dataclass(frozen=True)
class Scaling:
    """Prepared values are the user's, less the means, over the scales."""

    means: Host
    scales: Host
    target_means: Host | float = 0.0
    target_scale: float = 1.0
    table: MeasuredData | None = None  # the sums that those came from

    def to_user(self, data: Prepared, path: Sequence[Host]) -> Host:
        result = np.array(path, float)
        layers = unflatten(result, data.start)
        (first, first_bias), (last, last_bias) = layers[0], layers[-1]
        first /= self.scales
        if first_bias is not None:
            first_bias -= first @ self.means
        if len(layers) > 1:
            last *= self.target_scale
            if last_bias is not None:
                last_bias[:] = last_bias * self.target_scale + self.target_means
        return result.astype(data.ops.dtype, copy=False)

    def start(self, data: Prepared, init: Sequence[float] | None) -> Host:
        """The model's own start, or the user's in the prepared units."""
        start = flatten(data.start)
        if init is None:
            return start
        coefficients = data.start[0][0].size
        if len(init) != len(start) and not (data.objective.is_linear and len(init) == coefficients):
            allowed = f"{len(start)}, in the order of a fit's path"
            if data.objective.is_linear and data.intercept:
                allowed = f"{coefficients} coefficients, then optionally each output's intercept"
            raise ValueError(f"init has {len(init)} values; it must hold {allowed}")
        start[: len(init)] = init
        layers = unflatten(start, data.start)
        (first, first_bias), (last, last_bias) = layers[0], layers[-1]
        last /= self.target_scale
        if first_bias is not None and last_bias is not None:
            last_bias[:] = (last_bias - self.target_means) / self.target_scale
            first_bias += first @ self.means
        first *= self.scales
        return start


def prepare(
    ops: Backend, problem: Problem, objective: Objective, method: SGD
) -> tuple[Prepared, Scaling]:
    (rows, features), weights = problem.X.shape, problem.placed_weights(ops)
    if weights is not None:
        weights = weights / ops.floats([total_weight(ops, problem.weights) / rows])
    data = Prepared(ops, objective, problem.X, problem.y, weights)
    scaling = Scaling(np.zeros(features), np.ones(features))
    seeks_optimum = method.seeks_optimum and objective.is_linear
    # A network's default rates are for data of unit size.
    tends_itself = method.lr is None and not objective.is_linear
    if method.standardize or seeks_optimum or tends_itself:
        # The documented standardizing counts every row alike.
        measured = problem if seeks_optimum else Problem(problem.X, problem.y)
        table = measure(ops, measured, objective.intercept)
        means, units = table.columns.means * table.units, table.units[:features]
        spreads = np.sqrt(table.columns.centred_squares / table.columns.mass) * table.units
        target_means, target_scale, scales = np.zeros(problem.outputs), 1.0, spreads[:features]
        if tends_itself and not objective.classifies:
            target_means = means[features:].astype(ops.dtype)
            target_scale = float(spreads[features:].max()) or 1.0
            data = replace(data, y=(data.y - ops.floats(target_means)) / target_scale)
        if method.lr is None and objective.l2 and not seeks_optimum:
            # Or else the penalty on a column of small units would set the rate for all.
            scales = np.hypot(scales, objective.l2**0.5 / target_scale)
        elif measured.weights is problem.weights:
            data = replace(data, known_trace=float((scales > 0).sum() + objective.intercept))
        scales = np.where(scales > 0, scales, 1.0)
        data = replace(data, X=standardized(ops, table.X, table.columns, scales / units))
        scaling = Scaling(means[:features], scales, target_means, target_scale, table)
    return replace(data, X=ops.row_major(data.X), penalties=_penalties(data, scaling)), scaling


def _penalties(data: Prepared, scaling: Scaling) -> list[Host]:
    """The penalty is on the weights in the user's units, and the prepared loss is scaled too."""
    if not data.objective.l2:
        return []
    l2 = data.objective.l2 / scaling.target_scale**2
    penalties = [np.full(weight.shape[1], l2) for weight, _ in data.start]
    penalties[0] /= scaling.scales**2
    penalties[-1] *= scaling.target_scale**2
    return penalties

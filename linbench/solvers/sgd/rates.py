"""Learning rates when the caller gives none, or gives one that diverges."""

from __future__ import annotations

import math

import numpy as np

from linbench.solvers.methods import ADAPTIVE, SGD, WITH_MOMENTUM, Rule
from linbench.solvers.sgd.prepared import Prepared

# An adaptive rule's step does not shrink with the gradient: its rate is a share of the target's
# size, and must fall further for the parameters to settle.
ADAPTIVE_SHARES = {Rule.adagrad: 0.5, Rule.rmsprop: 0.01, Rule.adam: 0.02, Rule.adamw: 0.02}
ADAPTIVE_FINAL_RATES = {Rule.adagrad: 0.03, Rule.rmsprop: 1e-4, Rule.adam: 1e-4, Rule.adamw: 1e-4}
# No bound holds a network's curvature, so its gradients are clipped instead.
NETWORK_CURVATURE, NETWORK_SIZE, NETWORK_CLIP = 4.0, 0.3, 1.0


def falling_rates(method: SGD, first: float, epochs: int) -> list[float]:
    """From `first` to zero, each epoch taking the value at its midpoint."""
    progress = (np.arange(epochs) + 0.5) / epochs
    final = ADAPTIVE_FINAL_RATES.get(method.rule, 1.0)
    rates: list[float] = (first * final ** (progress**3) * (1 - progress)).tolist()
    return rates


def allowing_for_momentum(method: SGD, rate: float) -> float:
    """Momentum adds each gradient 1 / (1 - momentum) times over."""
    return rate * (1 - method.momentum) if method.rule in WITH_MOMENTUM else rate


def default_first_rate(data: Prepared, method: SGD) -> float:
    """For a fixed number of epochs on the data as it is."""
    if method.rule in ADAPTIVE:
        size = NETWORK_SIZE
        if data.objective.is_linear:
            parameters = data.features + data.intercept
            curvatures = (data.trace or 1.0) + data.most_penalty * parameters
            size = math.sqrt(2 * data.loss_at_zero * parameters / curvatures) or 1.0
        return ADAPTIVE_SHARES[method.rule] * size
    curvature = NETWORK_CURVATURE
    if data.objective.is_linear:
        # A typical batch's, or that of a batch with an outlier or a rare category.
        length = max(data.trace, data.longest_row / method.rows_per_batch(data.rows)) or 1.0
        curvature = length * data.objective.loss.most_curvature
    curvature += data.most_penalty + (method.weight_decay or 0)
    return allowing_for_momentum(method, 1 / curvature)


def stable_rate(data: Prepared, method: SGD, start_loss: float) -> float:
    """A rate at which no batch of these rows can overshoot, rounded down to two digits.

    It is zero for a network, and where the working precision holds no such rate.
    """
    if not data.objective.is_linear:
        return 0.0
    X, size = data.ops.cast(data.X, "float64"), method.rows_per_batch(data.rows)
    lengths = data.ops.numpy((X * X).sum(1)) + data.intercept
    if data.weights is not None:
        lengths *= data.ops.numpy(data.weights)
    # The longest rows, all in the smallest batch, bound any batch's curvature.
    curvature = np.sort(lengths)[-(data.rows % size or size) :].mean()
    curvature += data.most_penalty + (method.weight_decay or 0)
    if method.rule in ADAPTIVE:
        # A step moves each parameter by at most ten times the rate, whatever the gradient.
        # This keeps the predictions' move below the size of the first residuals.
        parameters = (data.features + data.intercept) * data.outputs
        rate = np.sqrt(2 * start_loss / (curvature * parameters)) / 10
        rate = min(rate, 1 / (method.weight_decay or 0.01)) if method.rule == Rule.adamw else rate
    else:
        rate = allowing_for_momentum(method, 1 / curvature)
    if not np.finfo(data.ops.dtype).tiny * size < rate < math.inf:
        return 0.0
    unit: float = 10.0 ** (math.floor(math.log10(rate)) - 1)
    return math.floor(float(rate) / unit) * unit

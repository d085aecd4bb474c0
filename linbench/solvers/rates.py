"""Learning rates when the caller gives none, or gives one that diverges."""

from __future__ import annotations

import math

import numpy as np

from linbench.solvers.methods import SGD
from linbench.solvers.prepared import Prepared
from linbench.solvers.rules import MOMENTUM, Rule

# An adaptive rule's step does not shrink with the gradient: its rate is a share of the target's
# size, and must fall further for the parameters to settle.
ADAPTIVE_SHARES = {Rule.adagrad: 0.5, Rule.rmsprop: 0.01, Rule.adam: 0.02}
ADAPTIVE_FINAL_RATES = {Rule.adagrad: 0.03, Rule.rmsprop: 1e-4, Rule.adam: 1e-4}


def falling_rates(rule: Rule, first: float, epochs: int) -> list[float]:
    """From `first` to zero, each epoch taking the value at its midpoint."""
    progress = (np.arange(epochs) + 0.5) / epochs
    rates: list[float] = (
        first * ADAPTIVE_FINAL_RATES.get(rule, 1.0) ** (progress**3) * (1 - progress)
    ).tolist()
    return rates


def default_first_rate(data: Prepared, method: SGD) -> float:
    """For a given number of epochs on the data as it is."""
    rule = Rule[method.optimizer]
    if rule in ADAPTIVE_SHARES:
        parameters = data.features + data.intercept
        size = math.sqrt(2 * data.loss_at_zero * parameters / (data.trace or 1.0)) or 1.0
        return ADAPTIVE_SHARES[rule] * size
    # A typical batch's curvature, or that of a batch with an outlier or a rare category.
    curvature = max(data.trace, data.longest_row / method.rows_per_batch(data.rows)) or 1.0
    return (1 - MOMENTUM if rule == Rule.momentum else 1) / curvature


def stable_rate(data: Prepared, rule: Rule, batch_size: int, start_loss: float) -> float:
    """A rate at which no batch of these rows can overshoot, rounded down to two digits.

    It is zero where the working precision holds no such rate.
    """
    X = data.ops.cast(data.X, "float64")
    lengths = np.sort(data.ops.numpy((X * X).sum(1))) + data.intercept
    # The longest rows, all in the smallest batch, bound any batch's curvature.
    curvature = lengths[-(data.rows % batch_size or batch_size) :].mean()
    if rule in ADAPTIVE_SHARES:
        # A step moves each parameter by at most ten times the rate, whatever the gradient.
        # This keeps the predictions' move below the size of the first residuals.
        rate = np.sqrt(2 * start_loss / (curvature * (data.features + data.intercept))) / 10
    else:
        rate = (1 - MOMENTUM if rule == Rule.momentum else 1) / curvature
    if not np.finfo(data.ops.dtype).tiny * batch_size < rate < math.inf:
        return 0.0
    unit: float = 10.0 ** (math.floor(math.log10(rate)) - 1)
    return math.floor(float(rate) / unit) * unit

"""Learning rates when the caller gives none, or gives one that diverges."""

from __future__ import annotations

import math

import numpy as np

from linbench.solvers.backend import Host
from linbench.solvers.methods import SGD
from linbench.solvers.prepared import Prepared
from linbench.solvers.rules import MOMENTUM, Rule

# An adaptive rule's step does not shrink with the gradient: its rate is a share of the target's
# size, and must fall further for the parameters to settle.
ADAPTIVE_SHARES = {Rule.adagrad: 0.5, Rule.rmsprop: 0.01, Rule.adam: 0.02}
ADAPTIVE_FINAL_RATES = {Rule.adagrad: 0.03, Rule.rmsprop: 1e-4, Rule.adam: 1e-4}
# Where outlying rows hold the rate down, epochs are added until the steps' rates sum to this.
LEAST_TRAVEL, MOST_EPOCHS = 25, 200
HESSIAN_FEATURES = 2000


def default_rate(data: Prepared, method: SGD, progress: float) -> float:
    """The rate once `progress`, from 0 to 1, of the epochs have run."""
    rule = Rule[method.optimizer]
    if rule in ADAPTIVE_SHARES:
        parameters = data.features + data.intercept
        size = math.sqrt(2 * data.loss_at_zero * parameters / (data.trace or 1.0)) or 1.0
        rate = ADAPTIVE_SHARES[rule] * size * ADAPTIVE_FINAL_RATES[rule] ** (progress**3)
    else:
        rate = (1 - MOMENTUM if rule == Rule.momentum else 1) / _curvature(data, method)
    return float(rate * (1 - progress))


def planned_epochs(data: Prepared, method: SGD) -> int:
    epochs = method.epoch_count(data.rows, data.features)
    if method.lr or method.epochs or Rule[method.optimizer] in ADAPTIVE_SHARES:
        return epochs
    if (curvature := _curvature(data, method)) <= data.trace:
        return epochs
    mean_square = (data.trace or 1.0) / (data.features + data.intercept)
    travel = data.rows / method.rows_per_batch(data.rows) * mean_square / curvature / 2
    return max(epochs, math.ceil(min(MOST_EPOCHS, LEAST_TRAVEL / travel)))


def _curvature(data: Prepared, method: SGD) -> float:
    """A typical batch's, or that of a batch with an outlier or a rare category, if greater."""
    return max(data.trace, data.longest_row / method.rows_per_batch(data.rows)) or 1.0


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


def avoidable_share(data: Prepared, parameters: Host, loss: float) -> float:
    """A lower bound on the loss above the optimum, as a share of the optimum.

    It is the gain from one Newton step, with the Hessian of a sample of rows and an exact
    line search, so it costs two passes and never overstates.
    """
    gradient = step = data.gradient(parameters)
    stride = max(1, data.rows // max(500, 2 * data.features))
    if data.features <= min(HESSIAN_FEATURES, data.rows):
        sample = data.X[::stride]
        if data.intercept:
            sample = data.ops.join([sample, data.ops.floats(np.ones((len(sample), 1)))])
        hessian = data.ops.numpy(sample.T @ sample).astype(float) / len(sample)
        diagonal = hessian.diagonal()
        ridge = np.where(diagonal > 0, diagonal * len(hessian) * np.finfo(data.ops.dtype).eps, 1)
        step = np.linalg.solve(hessian + np.diag(ridge), gradient)
    slope = float(gradient @ step)
    curvature = 2 * (data.losses([parameters - step])[0] - loss + slope)
    gain = min(loss, slope * slope / (2 * curvature)) if curvature > 0 else 0.0
    # A perfect fit has no loss to compare with; a millionth of the target's variance stands in.
    floor = 1e-6 * float(data.ops.numpy(data.y[::stride]).var()) + (
        (100 * float(np.finfo(data.ops.dtype).eps)) ** 2 * data.loss_at_zero
    )
    return gain / max(loss - gain, floor) if gain > 0 else 0.0

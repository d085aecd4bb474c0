"""What default SGD's rounds have in common: their rates, and a measure of what is left to gain."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from linbench.arrays import Host
from linbench.solvers.methods import ADAPTIVE, SGD, Rule
from linbench.solvers.sgd.epochs import Descent
from linbench.solvers.sgd.rates import allowing_for_momentum, falling_rates
from linbench.solvers.sgd.whitening import Basis

LEAST_EPOCHS, LEAST_ADAPTIVE_EPOCHS = 5, 20
MEMORIES = 30  # a round lasts this many times as long as an optimizer remembers a gradient


def plan_rates(
    basis: Basis, method: SGD, travel: float, distance: float, noise: float
) -> list[float]:
    """A round's rate for each epoch, after which plain descent has exp(-travel) of the way left.

    `distance` is about how far the optimum is, and `noise` the size of one row's gradient.
    """
    data, size = basis.data, method.rows_per_batch(basis.data.rows)
    steps, travel = data.rows / size, travel / basis.least_curvature
    # The last epoch must be slow enough to quiet the noise, which grows with the feature count.
    epochs = max(LEAST_EPOCHS, 16 * math.sqrt(travel * (data.features + 1) / data.rows))
    if method.batch_size is None:  # no noise; and a row's weight then equals its repeats
        epochs = LEAST_EPOCHS
    if method.rule != Rule.sgd:
        decay = method.betas[0] if method.rule in ADAPTIVE else method.momentum
        epochs = max(epochs, round(MEMORIES / (1 - max(decay, 0.9))) / steps)
    if method.rule in ADAPTIVE:
        # Such a rule divides by the gradient's size: the distance, or else the batch's noise.
        count = math.ceil(max(epochs, LEAST_ADAPTIVE_EPOCHS))
        gradient = math.hypot(distance, noise / size**0.5 if size < data.rows else 0.0)
        total = math.sqrt(count * steps) if method.rule == Rule.adagrad else count * steps
        return falling_rates(method, 2 * travel * gradient / total, count)
    curvature = basis.most_curvature
    if size < data.rows and method.shuffle:
        curvature += data.longest_row / size
    elif size < data.rows:  # sorted rows may put all that are alike into one batch
        curvature = max(curvature, min(data.longest_row, curvature * steps))
    count = math.ceil(max(epochs, 2 * travel * curvature / steps))
    return falling_rates(method, allowing_for_momentum(method, 2 * travel / (count * steps)), count)


def with_larger_batches(descent: Descent, method: SGD, rows: int) -> SGD:
    """They remove noise, and an adaptive rule's bias against rare, large gradients."""
    size = method.rows_per_batch(rows)
    if size < rows:
        descent.uses("larger batches")
    return replace(method, batch_size=min(rows, max(8 * size, rows // 16)))


def gains(gradient: Host, curve: Callable[[Host], Host]) -> Iterator[tuple[float, float]]:
    """By conjugate gradients, what a quadratic can be lowered by, and the squared gradient there.

    `curve` multiplies a vector by the Hessian.
    """
    direction, gain = -gradient, 0.0
    while True:
        square = float(gradient @ gradient)
        yield gain, square
        curved = curve(direction)
        if not (bend := float(direction @ curved)) > 0:
            return
        gain += square * square / bend / 2
        gradient = gradient + square / bend * curved
        direction = direction * float(gradient @ gradient) / square - gradient


def give_up(descent: Descent, method: SGD) -> None:
    if method.clip is None:
        raise ValueError("SGD did not reach the optimum; try float64, a penalty or the closed form")
    descent.warnings.append(f"SGD did not converge: clip={method.clip:g} keeps its steps too short")

"""The update rules, with PyTorch's formulas and defaults, for any backend's arrays."""

from __future__ import annotations

from enum import IntEnum

from linbench.solvers.backend import Array, Backend

MOMENTUM = 0.9
RMSPROP_DECAY = 0.99
ADAM_DECAYS = (0.9, 0.999)
ADAGRAD_EPSILON = 1e-10
EPSILON = 1e-8


class Rule(IntEnum):
    sgd = 0
    momentum = 1
    adagrad = 2
    rmsprop = 3
    adam = 4


def direction(
    rule: Rule, gradient: Array, first: Array, second: Array, step: int
) -> tuple[Array, Array, Array]:
    """What the rate multiplies at step 1, 2, ..., and the gradient's two updated moments."""
    if rule == Rule.sgd:
        return gradient, first, second
    if rule == Rule.momentum:
        first = MOMENTUM * first + gradient
        return first, first, second
    if rule == Rule.adagrad:
        second = second + gradient * gradient
        return gradient / (second**0.5 + ADAGRAD_EPSILON), first, second
    if rule == Rule.rmsprop:
        second = RMSPROP_DECAY * second + (1 - RMSPROP_DECAY) * gradient * gradient
        return gradient / (second**0.5 + EPSILON), first, second
    decay1, decay2 = ADAM_DECAYS
    first = decay1 * first + (1 - decay1) * gradient
    second = decay2 * second + (1 - decay2) * gradient * gradient
    spread = (second / (1 - decay2**step)) ** 0.5 + EPSILON
    return first / (1 - decay1**step) / spread, first, second


def clipped(ops: Backend, gradients: list[Array], clip: float | None) -> list[Array]:
    """The gradients, shortened together so that their 2-norm is at most `clip`."""
    if clip is None:
        return gradients
    # Measured in a unit near their size: squares that overflowed would stop the descent silently.
    unit = ops.at_least(sum(abs(gradient).sum() for gradient in gradients), clip)
    scaled = [gradient / unit for gradient in gradients]
    norm = unit * sum((part * part).sum() for part in scaled) ** 0.5
    factor = clip / ops.at_least(norm, clip)
    return [gradient * factor for gradient in gradients]

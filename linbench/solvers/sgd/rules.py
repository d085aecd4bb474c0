"""The update rules, with PyTorch's formulas and defaults, for any backend's arrays."""

from __future__ import annotations

from typing import NamedTuple

from linbench.arrays import Array
from linbench.solvers.backend import Backend
from linbench.solvers.methods import SGD, Rule

RMSPROP_DECAY = 0.99
ADAGRAD_EPSILON, EPSILON = 1e-10, 1e-8
ADAMW_DECAY = 0.01

State = tuple[Array, Array]  # the running first and second moments of one array's gradient


class Recipe(NamedTuple):
    """An optimizer with all its settings filled in."""

    rule: Rule
    momentum: float
    beta1: float
    beta2: float
    epsilon: float
    weight_decay: float
    clip: float  # 0 for none


def recipe_of(method: SGD) -> Recipe:
    epsilon = method.eps or (ADAGRAD_EPSILON if method.rule == Rule.adagrad else EPSILON)
    decay = method.weight_decay
    if decay is None:
        decay = ADAMW_DECAY if method.rule == Rule.adamw else 0.0
    beta1, beta2 = method.betas
    return Recipe(method.rule, method.momentum, beta1, beta2, epsilon, decay, method.clip or 0.0)


def initial_state(parameter: Array) -> State:
    return parameter * 0, parameter * 0


def update(
    recipe: Recipe, parameter: Array, gradient: Array, state: State, rate: float, step: float
) -> tuple[Array, State]:
    """The parameter and its state after step 1, 2, ..."""
    rule, (first, second) = recipe.rule, state
    if rule == Rule.adamw:
        parameter = parameter * (1 - rate * recipe.weight_decay)
    elif recipe.weight_decay:
        gradient = gradient + recipe.weight_decay * parameter

    if rule == Rule.sgd:
        direction = gradient
    elif rule == Rule.momentum:
        direction = first = recipe.momentum * first + gradient
    elif rule == Rule.nesterov:
        first = recipe.momentum * first + gradient
        direction = gradient + recipe.momentum * first
    elif rule == Rule.adagrad:
        second = second + gradient * gradient
        direction = gradient / (second**0.5 + recipe.epsilon)
    elif rule == Rule.rmsprop:
        second = RMSPROP_DECAY * second + (1 - RMSPROP_DECAY) * gradient * gradient
        direction = gradient / (second**0.5 + recipe.epsilon)
    else:  # Adam and AdamW
        first = recipe.beta1 * first + (1 - recipe.beta1) * gradient
        second = recipe.beta2 * second + (1 - recipe.beta2) * gradient * gradient
        spread = (second / (1 - recipe.beta2**step)) ** 0.5 + recipe.epsilon
        direction = first / (1 - recipe.beta1**step) / spread
    return parameter - rate * direction, (first, second)


def clipped(ops: Backend, gradients: list[Array], clip: float) -> list[Array]:
    """The gradients, shortened together so that their 2-norm is at most any `clip`."""
    if not clip:
        return gradients
    # Measured in a unit near their size: squares that overflowed would stop the descent silently.
    unit = ops.at_least(sum(abs(gradient).sum() for gradient in gradients), clip)
    scaled = [gradient / unit for gradient in gradients]
    norm = unit * sum((part * part).sum() for part in scaled) ** 0.5
    factor = clip / ops.at_least(norm, clip)
    return [gradient * factor for gradient in gradients]

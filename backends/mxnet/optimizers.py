"""MXNet's own optimizers, set up to follow PyTorch's rules and to work in float64."""

from __future__ import annotations

from typing import Any

import numpy as np
from mxnet import nd, optimizer

from linbench.solvers.backend import Unavailable
from linbench.solvers.methods import Rule
from linbench.solvers.sgd.rules import RMSPROP_DECAY, Recipe

# Adagrad's own weight decay stays out of its history, and NAG's reads the weights after the step.
DECAYED_BY_HAND = (Rule.adagrad, Rule.nesterov)


class RescaledVelocity(optimizer.Optimizer):  # type: ignore[misc]
    """MXNet keeps the rate inside the velocity, so a new rate has to rescale that."""

    velocities: tuple[Any, ...] = ()

    def create_state(self, index: int, weight: Any) -> Any:
        velocity = super().create_state(index, weight)
        if velocity is not None:
            self.velocities += (velocity,)
        return velocity

    def set_learning_rate(self, rate: float) -> None:
        for velocity in self.velocities:
            velocity *= rate / self.learning_rate
        super().set_learning_rate(rate)


class Momentum(RescaledVelocity, optimizer.SGD):  # type: ignore[misc]
    pass


class Nesterov(RescaledVelocity, optimizer.NAG):  # type: ignore[misc]
    pass


class AdaGrad(optimizer.AdaGrad):  # type: ignore[misc]
    """MXNet's own keeps its history in float32, and then fails on float64 weights."""

    def create_state(self, index: int, weight: Any) -> Any:
        return nd.zeros_like(weight)


class RMSProp(optimizer.RMSProp):  # type: ignore[misc]
    """As with AdaGrad."""

    def create_state(self, index: int, weight: Any) -> Any:
        return (nd.zeros_like(weight),)


def make_optimizer(recipe: Recipe) -> Any:
    rule, decay = recipe.rule, recipe.weight_decay
    if rule == Rule.adamw:
        raise Unavailable("gluon has no AdamW; use another style")
    # Rounded here, so that Adam's bias correction uses the decays that its float32 kernel does.
    beta1, beta2 = np.array([recipe.beta1, recipe.beta2], "float32").tolist()
    optimizers = {
        Rule.sgd: optimizer.SGD(wd=decay),
        Rule.momentum: Momentum(momentum=recipe.momentum, wd=decay),
        Rule.nesterov: Nesterov(momentum=recipe.momentum),
        Rule.adagrad: AdaGrad(eps=recipe.epsilon**2),
        Rule.rmsprop: RMSProp(gamma1=RMSPROP_DECAY, epsilon=recipe.epsilon**2, wd=decay),
        Rule.adam: optimizer.Adam(beta1=beta1, beta2=beta2, wd=decay),
    }
    return optimizers[rule]

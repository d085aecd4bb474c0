"""Every update rule that can be replayed, as one optimizer with a setting for each difference."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from linbench.arrays import Host
from linbench.solvers import methods
from linbench.solvers.sgd.rules import RMSPROP_DECAY, recipe_of


class Kind(StrEnum):
    SGD = "SGD"
    ADAGRAD = "Adagrad"
    RMSPROP = "RMSProp"
    ADAM = "Adam"
    ADADELTA = "Adadelta"


class Place(StrEnum):
    """Of epsilon."""

    OUTSIDE = "after the square root"
    INSIDE = "inside the square root"
    EARLY = "before the correction for bias"


class Decayed(StrEnum):
    ALL = "every parameter"
    WEIGHTS = "the weights only"
    NOT_BIASES = "all but the biases"


class Clip(StrEnum):
    NONE = ""
    NORM = "the gradient's whole norm"
    TENSOR = "each tensor's norm"
    VALUE = "each value"


@dataclass(frozen=True)
class Rule:
    kind: Kind = Kind.SGD
    momentum: float = 0.0  # or Adam's first beta
    nesterov: bool = False
    rate_inside: bool = False  # of the velocity, as in gluon
    dampening: float = 0.0  # from the second step on, as in PyTorch
    square_decay: float = 0.999  # of the mean square
    first_square: float = 0.0
    epsilon: float = 1e-8
    place: Place = Place.OUTSIDE
    corrects_bias: bool = True
    decay: float = 0.0
    decoupled: bool = False
    decayed: Decayed = Decayed.ALL
    clip: Clip = Clip.NONE
    limit: float = 1.0
    norm_epsilon: float = 0.0
    zeroed_every: int = 1  # steps; 0 for never
    rebuilt_every: int = 0
    divides_by_rows: bool = False  # so that a short batch's gradient counts for more
    rounds_rate: bool = False  # to float32, after the correction for bias
    rounds_decays: bool = False  # and epsilon, but not in the correction for bias

    @classmethod
    def of(cls, method: methods.SGD) -> Rule:
        """The reference's."""
        recipe = recipe_of(method)
        rule = cls(epsilon=recipe.epsilon, decay=recipe.weight_decay)
        if recipe.clip:
            rule = replace(rule, clip=Clip.NORM, limit=recipe.clip)
        match recipe.rule:
            case methods.Rule.momentum | methods.Rule.nesterov:
                is_nesterov = recipe.rule == methods.Rule.nesterov
                return replace(rule, momentum=recipe.momentum, nesterov=is_nesterov)
            case methods.Rule.adagrad:
                return replace(rule, kind=Kind.ADAGRAD)
            case methods.Rule.rmsprop:
                return replace(rule, kind=Kind.RMSPROP, square_decay=RMSPROP_DECAY)
            case methods.Rule.adam | methods.Rule.adamw:
                rule = replace(rule, decoupled=recipe.rule == methods.Rule.adamw)
                return replace(
                    rule, kind=Kind.ADAM, momentum=recipe.beta1, square_decay=recipe.beta2
                )
        return rule

    def for_gradients_over(self, divisor: float) -> Rule:
        """The same steps from gradients that many times smaller, but for SGD's rate."""
        size = abs(divisor)
        is_scaled = not self.decoupled or self.kind is Kind.SGD
        return replace(
            self,
            epsilon=self.epsilon / size ** (2 if self.place is Place.INSIDE else 1),
            first_square=self.first_square / size**2,
            decay=self.decay / divisor if is_scaled else self.decay,
            limit=self.limit / size,
        )


@dataclass(frozen=True)
class Coordinates:
    """What each number in a vector of parameters belongs to."""

    tensors: Host
    is_weight: Host
    is_bias: Host

    def decayed(self, which: Decayed) -> Host | float:
        if which is Decayed.ALL:
            return 1.0
        return self.is_weight if which is Decayed.WEIGHTS else ~self.is_bias


def single(value: float) -> float:
    return float(np.float32(value))


class Optimizer:
    """A step subtracts `carried + rate * direction`, so that its rate can be measured."""

    def __init__(self, rule: Rule, coordinates: Coordinates) -> None:
        self.betas, self.tensors = (rule.momentum, rule.square_decay), coordinates.tensors
        if rule.rounds_decays:
            names = "momentum", "square_decay", "epsilon", "decay"
            rule = replace(rule, **{name: single(getattr(rule, name)) for name in names})  # type: ignore[arg-type]
        self.rule = rule
        self.decay = rule.decay * coordinates.decayed(rule.decayed)
        self.steps = 0
        self.held: Host | float = 0.0
        self.first: Host | float = 0.0
        self.squares: Host | float = rule.first_square
        self.age = 0  # steps since it was built

    def step(self, values: Host, gradient: Host, rate: float, scale: float = 1.0) -> Host:
        carried, direction = self.propose(values, gradient, scale)
        self.commit(rate)
        if self.rule.rounds_rate:
            rate = single(rate * self.correction) / self.correction
        return carried + rate * direction

    def propose(
        self, values: Host, gradient: Host, scale: float = 1.0, norms: Host | None = None
    ) -> tuple[Host | float, Host]:
        """`norms` are those of the whole tensors, where `gradient` is a sample."""
        rule = self.rule
        if rule.rebuilt_every and self.steps % rule.rebuilt_every == 0:
            self.first, self.squares, self.age = 0.0, rule.first_square, 0
        is_zeroed = rule.zeroed_every and self.steps % rule.zeroed_every == 0
        self.held = gradient = gradient if is_zeroed else self.held + gradient
        self.steps, self.age = self.steps + 1, self.age + 1
        if scale != 1:
            gradient, norms = gradient * scale, None if norms is None else norms * scale
        if rule.clip:
            gradient = self._clipped(gradient, norms)
        if rule.decay and not rule.decoupled:
            gradient = gradient + self.decay * values
        self.gradient, self.correction = gradient, 1.0
        carried, direction = self._with_momentum(self._adapted(gradient))
        if rule.decay and rule.decoupled:
            direction = direction + self.decay * values
        return carried, direction

    def commit(self, rate: float) -> None:
        if self.rule.rate_inside:
            self.first = self.rule.momentum * self.first + rate * self.gradient

    def _clipped(self, gradient: Host, norms: Host | None) -> Host:
        rule = self.rule
        if rule.clip is Clip.VALUE:
            return np.clip(gradient, -rule.limit, rule.limit)
        if norms is None:
            norms = np.sqrt(np.bincount(self.tensors, gradient**2))
        lengths = norms[self.tensors] if rule.clip is Clip.TENSOR else math.hypot(*norms)
        shortened: Host = gradient * (
            rule.limit / np.maximum(rule.limit, lengths + rule.norm_epsilon)
        )
        return shortened

    def _adapted(self, gradient: Host) -> Host:
        rule, decay = self.rule, self.rule.square_decay
        if rule.kind is Kind.SGD:
            return gradient
        if rule.kind is Kind.ADAGRAD:
            self.squares = self.squares + gradient**2
        else:
            self.squares = decay * self.squares + (1 - decay) * gradient**2
        root_bias = 1.0
        if rule.kind is Kind.ADAM:
            self.first = gradient = rule.momentum * self.first + (1 - rule.momentum) * gradient
            if rule.corrects_bias:
                root_bias = abs(1 - self.betas[1] ** self.age) ** 0.5
                self.correction = root_bias / (1 - self.betas[0] ** self.age or math.nan)
        if rule.place is Place.INSIDE:
            spread = np.sqrt(self.squares + rule.epsilon * root_bias**2)
        else:
            early = rule.place is Place.EARLY
            spread = np.sqrt(self.squares) + rule.epsilon * (1 if early else root_bias)
        direction: Host = self.correction * gradient / spread
        if rule.kind is Kind.ADADELTA:
            direction = direction * np.sqrt(self.first + rule.epsilon)
            self.first = decay * self.first + (1 - decay) * direction**2
        return direction

    def _with_momentum(self, direction: Host) -> tuple[Host | float, Host]:
        rule, momentum = self.rule, self.rule.momentum
        if not momentum or rule.kind in (Kind.ADAM, Kind.ADADELTA):
            return 0.0, direction
        if rule.rate_inside:
            if rule.nesterov:
                return momentum**2 * self.first, (1 + momentum) * direction
            return momentum * self.first, direction
        damped = direction * (1 - rule.dampening) if self.age > 1 else direction
        self.first = velocity = momentum * self.first + damped
        return 0.0, direction + momentum * velocity if rule.nesterov else velocity

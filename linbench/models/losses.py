"""The losses. Outputs and targets are rows by outputs; a row's loss is the sum of its terms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.functions import HOST_FUNCTIONS, Functions


class Loss(ABC):
    name: ClassVar[str]
    most_curvature: ClassVar[float]  # of a row's loss along any direction of its outputs

    @abstractmethod
    def terms(self, fn: Functions, outputs: Array, targets: Array) -> Array: ...

    @abstractmethod
    def gradient(self, fn: Functions, outputs: Array, targets: Array) -> Array: ...

    def curvature(self, fn: Functions, outputs: Array) -> Array:
        """Each row's bound at these outputs."""
        return outputs[:, 0] * 0 + self.most_curvature


class LabelLoss(Loss):
    """A loss for classes."""

    @abstractmethod
    def targets(self, codes: Host, classes: int) -> Host:
        """From each row's position among the sorted labels."""

    @abstractmethod
    def scores(self, outputs: Array) -> list[Array]:
        """The logit of each class."""

    def log_probabilities(self, outputs: Host) -> Host:
        return np.asarray(HOST_FUNCTIONS.log_softmax(np.column_stack(self.scores(outputs))))


class Squared(Loss):
    """(output - target)² / 2."""

    name, most_curvature = "squared", 1.0

    def terms(self, fn: Functions, outputs: Array, targets: Array) -> Array:
        return (outputs - targets) ** 2 / 2

    def gradient(self, fn: Functions, outputs: Array, targets: Array) -> Array:
        return outputs - targets


class Logistic(LabelLoss):
    """-log(sigmoid(output)) for the later of two labels, else -log(sigmoid(-output))."""

    name, most_curvature = "logistic", 0.25

    def terms(self, fn: Functions, outputs: Array, targets: Array) -> Array:
        return fn.softplus(outputs * (targets * -2 + 1))

    def gradient(self, fn: Functions, outputs: Array, targets: Array) -> Array:
        return fn.sigmoid(outputs) - targets

    def curvature(self, fn: Functions, outputs: Array) -> Array:
        return (fn.sigmoid(outputs) * fn.sigmoid(outputs * -1))[:, 0]

    def targets(self, codes: Host, classes: int) -> Host:
        if classes > 2:
            raise ValueError(
                f"the logistic loss is for 2 classes, but y has {classes}; use softmax"
            )
        return codes

    def scores(self, outputs: Array) -> list[Array]:
        return [outputs[:, 0] * 0, outputs[:, 0]]


class Softmax(LabelLoss):
    """-log(softmax(outputs)[label])."""

    name, most_curvature = "softmax", 0.5

    def terms(self, fn: Functions, outputs: Array, targets: Array) -> Array:
        return fn.log_softmax(outputs) * targets * -1

    def gradient(self, fn: Functions, outputs: Array, targets: Array) -> Array:
        return fn.exp(fn.log_softmax(outputs)) - targets

    def curvature(self, fn: Functions, outputs: Array) -> Array:
        chances = fn.exp(fn.log_softmax(outputs))
        return fn.relu((chances - chances * chances).sum(1))  # the trace of the row's Hessian

    def targets(self, codes: Host, classes: int) -> Host:
        return np.asarray(codes[:, None] == np.arange(classes))

    def scores(self, outputs: Array) -> list[Array]:
        return [outputs[:, index] for index in range(outputs.shape[1])]


LOSSES: dict[str, Loss] = {loss.name: loss for loss in (Squared(), Logistic(), Softmax())}

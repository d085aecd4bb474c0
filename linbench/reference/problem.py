"""A problem in float64, and its objective, written without the solvers' mathematics."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linbench.arrays import Host
from linbench.models.network import MLP
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.tiles import converted

# A layer is one matrix here: a row for each output, whose last entry is its bias.
Matrices = list[Host]


def _squared(outputs: Host, y: Host) -> tuple[Host, Host]:
    errors = outputs - y.reshape(outputs.shape)
    return np.sum(errors**2, axis=1) / 2, errors


def _logistic(outputs: Host, y: Host) -> tuple[Host, Host]:
    signs = np.where(y == 1, 1.0, -1.0)[:, None]
    margins = signs * outputs
    return np.logaddexp(0, -margins)[:, 0], -signs * np.exp(-np.logaddexp(0, margins))


def _softmax(outputs: Host, y: Host) -> tuple[Host, Host]:
    own = np.arange(len(y)), y.astype(int)
    normalizers = np.logaddexp.reduce(outputs, axis=1)
    slopes = np.exp(outputs - normalizers[:, None])
    slopes[own] -= 1
    return normalizers - outputs[own], slopes


# Each row's loss and its gradient at the outputs, and the most curvature that a row can have.
LOSSES = {"squared": (_squared, 1.0), "logistic": (_logistic, 0.25), "softmax": (_softmax, 0.5)}


@dataclass(frozen=True, eq=False)
class Problem:
    X: Host
    y: Host  # values, or each row's position among the sorted labels
    objective: Objective = LEAST_SQUARES
    weights: Host | None = None

    @classmethod
    def of(
        cls, X: Host, y: Host, objective: Objective = LEAST_SQUARES, weights: Host | None = None
    ) -> Problem:
        if objective.loss.name not in LOSSES:
            raise ValueError(f"the reference has no {objective.loss.name} loss")
        y = np.unique(y, return_inverse=True)[1] if objective.classifies else y.astype(float)
        weights = None if weights is None else weights.astype(float)
        return cls(converted(X, float), y, objective, weights)

    @cached_property
    def outputs(self) -> int:
        if self.objective.loss.name == "softmax":
            return int(self.y.max()) + 1
        return 1 if self.y.ndim == 1 else int(self.y.shape[1])

    @cached_property
    def shares(self) -> Host:
        """The rows' weights, with a mean of 1."""
        return np.ones(len(self.y)) if self.weights is None else self.weights / self.weights.mean()

    @cached_property
    def start(self) -> Matrices:
        """The model's start is part of the problem, as the data is."""
        layers = self.objective.start(self.X.shape[1], self.outputs)
        return [np.column_stack([w, np.zeros(len(w)) if b is None else b]) for w, b in layers]

    @cached_property
    def value_at_zero(self) -> float:
        return self.value([0 * layer for layer in self.start])

    def is_separated_by(self, matrix: Host) -> bool:
        """Whether this linear classifier gives every row that counts its own class."""
        outputs = self.X @ matrix[:, :-1].T + matrix[:, -1]
        chosen = outputs[:, 0] > 0 if len(matrix) == 1 else outputs.argmax(axis=1)
        return not self.objective.l2 and bool((chosen == self.y)[self.shares > 0].all())

    def targets(self) -> list[Problem]:
        """A problem for each target of a regression."""
        return [replace(self, y=column) for column in self.y.reshape(len(self.y), -1).T]

    def unflatten(self, flat: Host) -> Matrices:
        """From the order of a fit's path. Biases that are left out at the end are zero."""
        layers, rest = [], np.append(flat, np.zeros(self.outputs))
        for outputs, width in (each.shape for each in self.start):
            weight, rest = np.split(rest, [outputs * (width - 1)])
            bias = np.zeros(outputs)
            if self.objective.intercept:
                bias, rest = np.split(rest, [outputs])
            layers.append(np.column_stack([weight.reshape(outputs, -1), bias]))
        return layers

    @np.errstate(all="ignore")
    def value(self, layers: Matrices) -> float:
        outputs = self.X
        for depth, layer in enumerate(layers):
            outputs = self._activate(outputs) if depth else outputs
            outputs = outputs @ layer[:, :-1].T + layer[:, -1]
        losses = LOSSES[self.objective.loss.name][0](outputs, self.y)[0]
        squares = sum(float(np.sum(layer[:, :-1] ** 2)) for layer in layers)
        penalty = self.objective.l2 * squares / 2 if self.objective.l2 else 0.0
        return float(np.mean(self.shares * losses)) + penalty

    def loss_gradient(self, layers: Matrices, rows: Host | slice, kink: float = 0.0) -> Matrices:
        """Of these rows' mean loss, with no penalty. `kink` moves where a ReLU's slope changes."""
        inputs, sums = self._forward(layers, rows)
        slopes = LOSSES[self.objective.loss.name][0](sums[-1], self.y[rows])[1]
        slopes = slopes * self.shares[rows, None]
        gradient = [slopes.T @ inputs[-1] / len(slopes)]
        for depth in range(len(layers) - 2, -1, -1):
            slopes = slopes @ layers[depth + 1][:, :-1]
            if self.is_tanh:
                slopes = slopes / np.cosh(sums[depth]) ** 2
            else:
                slopes = slopes * (sums[depth] > kink * abs(inputs[depth]) @ abs(layers[depth]).T)
            gradient.insert(0, slopes.T @ inputs[depth] / len(slopes))
        return gradient

    def gradient_terms(self, layers: Matrices, rows: Host | slice) -> Matrices:
        """The size of what cancels in each entry of the gradient, which sets its rounding error.

        A probability less its label cancels, and so does tanh's slope as 1 - tanh².
        """
        inputs, sums = self._forward(layers, rows)
        slopes = LOSSES[self.objective.loss.name][0](sums[-1], self.y[rows])[1]
        if self.objective.classifies:
            slopes = abs(slopes) + (slopes <= 0)
        slopes, terms = abs(slopes) * self.shares[rows, None], []
        for depth in reversed(range(len(layers))):
            terms.append(slopes.T @ abs(inputs[depth]) / len(slopes))
            if depth > 0:
                slopes = slopes @ abs(layers[depth][:, :-1])
                slopes = slopes if self.is_tanh else slopes * (sums[depth - 1] > 0)
        return terms[::-1]

    def _forward(self, layers: Matrices, rows: Host | slice) -> tuple[Matrices, Matrices]:
        """Each layer's inputs, with a last column for the bias, and its sums."""
        constant = np.full((len(self.y[rows]), 1), float(self.objective.intercept))
        inputs, sums = [np.hstack([self.X[rows], constant])], []
        for layer in layers:
            sums.append(inputs[-1] @ layer.T)
            if len(sums) < len(layers):
                inputs.append(np.hstack([self._activate(sums[-1]), constant]))
        return inputs, sums

    @property
    def is_tanh(self) -> bool:
        return isinstance(self.objective.model, MLP) and self.objective.model.activation == "tanh"

    def _activate(self, sums: Host) -> Host:
        return np.tanh(sums) if self.is_tanh else np.where(sums > 0, sums, 0.0)


def flatten(layers: Matrices) -> Host:
    """Each layer's weights, then its biases, zero or not."""
    return np.concatenate([part.ravel() for each in layers for part in (each[:, :-1], each[:, -1])])


def joined(layers: Matrices) -> Host:
    """As one vector, for an optimizer to step on."""
    return layers[0].ravel() if len(layers) == 1 else np.concatenate([m.ravel() for m in layers])


def split(vector: Host, like: Matrices) -> Matrices:
    layers, start = [], 0
    for each in like:
        layers.append(vector[start : start + each.size].reshape(each.shape))
        start += each.size
    return layers

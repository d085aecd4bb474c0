"""SGD in the `loop` style: every number is one of the framework's scalars."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.network import MLP
from linbench.models.parameters import unflatten
from linbench.solvers.sgd.runners import Optimizer, SteppedRunner, Training


class LoopRunner(SteppedRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        flat = self.ops.floats(training.start)
        self.arrays = [flat[index] for index in range(len(flat))]
        self.optimizer = Optimizer(training, self.arrays)
        # For each layer, each unit's places among the scalars: its weights, then any bias.
        self.units = [
            (weight if bias is None else np.column_stack([weight, bias])).tolist()
            for weight, bias in unflatten(np.arange(len(flat)), training.data.start)
        ]

    def gradients(self, X: Array, y: Array, weights: Array | None) -> list[Array]:
        sums: list[Any] = [0.0] * len(self.arrays)
        for i in range(len(X)):
            row = X[i]
            values = self._forward([row[j] for j in range(len(row))])
            slopes = self._slopes(values[-1], y, i)
            if weights is not None:
                slopes = [slope * weights[i, 0] for slope in slopes]
            self._add_gradient(values, slopes, sums)
        gradients = [total / len(X) for total in sums]
        for units, penalty in zip(self.units, self.training.data.penalties, strict=False):
            for places in units:
                for place, strength in zip(places, penalty.tolist(), strict=False):
                    gradients[place] = gradients[place] + strength * self.arrays[place]
        return gradients

    def step(self, gradients: list[Array], rate: float) -> None:
        self.arrays = self.optimizer.step(self.arrays, gradients, rate)

    def parameters(self) -> Host:
        return np.concatenate([self.ops.numpy(scalar).ravel() for scalar in self.arrays])

    def _forward(self, inputs: list[Array]) -> list[list[Array]]:
        """Each layer's inputs, followed by a 1 for the bias; then the outputs."""
        values = []
        for depth, units in enumerate(self.units):
            if depth > 0 and isinstance(self.model, MLP):
                inputs = [self.model.activate(self.fn, value) for value in inputs]
            values.append([*inputs, 1.0])
            inputs = []
            for places in units:
                total = 0.0
                for value, place in zip(values[-1], places, strict=False):
                    total = total + value * self.arrays[place]
                inputs.append(total)
        return [*values, inputs]

    def _slopes(self, outputs: list[Array], y: Array, i: int) -> list[Array]:
        if len(outputs) == 1:
            return [self.loss.gradient(self.fn, outputs[0], y[i, 0])]
        row = self.ops.join([output.reshape(1, 1) for output in outputs])  # softmax couples them
        slopes = self.loss.gradient(self.fn, row, y[i : i + 1])
        return [slopes[0, k] for k in range(len(outputs))]

    def _add_gradient(
        self, values: list[list[Array]], slopes: list[Array], sums: list[Any]
    ) -> None:
        for depth in reversed(range(len(self.units))):
            units, inputs = self.units[depth], values[depth]
            for slope, places in zip(slopes, units, strict=True):
                for value, place in zip(inputs, places, strict=False):
                    sums[place] = sums[place] + slope * value
            if depth > 0 and isinstance(self.model, MLP):
                below = []
                for j, value in enumerate(inputs[:-1]):
                    total = 0.0
                    for slope, places in zip(slopes, units, strict=True):
                        total = total + slope * self.arrays[places[j]]
                    below.append(total * self.model.slope(self.fn, value))
                slopes = below


class TextbookLoopRunner(LoopRunner):
    """Plain regression, whose few operations a row the bookkeeping of layers would outweigh."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.y = training.data.y

    def gradients(self, X: Array, y: Array, weights: Array | None) -> list[Array]:
        sums: list[Any] = [0.0] * len(self.arrays)
        for i in range(len(X)):
            row, prediction = X[i], 0.0
            values = [row[j] for j in range(len(row))] + [1.0]  # the last for any intercept
            for value, parameter in zip(values, self.arrays, strict=False):
                prediction = prediction + value * parameter
            residual = prediction - y[i]
            for j in range(len(sums)):
                sums[j] = sums[j] + residual * values[j]
        return [total / len(X) for total in sums]

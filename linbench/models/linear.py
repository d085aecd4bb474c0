"""The linear model: one layer, starting from zero."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linbench.arrays import Array
from linbench.models.functions import Functions
from linbench.models.parameters import Layer, Layers


def affine(layer: Layer, inputs: Array) -> Array:
    weight, bias = layer
    return inputs @ weight.T if bias is None else inputs @ weight.T + bias


def affine_gradient(layer: Layer, inputs: Array, slopes: Array) -> Layer:
    return slopes.T @ inputs, None if layer[1] is None else slopes.sum(0)


@dataclass(frozen=True)
class Linear:
    def init(self, features: int, outputs: int) -> Layers:
        return [(np.zeros((outputs, features)), np.zeros(outputs))]

    def forward(self, fn: Functions, layers: Layers, X: Array) -> list[Array]:
        """Each layer's inputs, then the outputs."""
        return [X, affine(layers[0], X)]

    def backward(self, fn: Functions, layers: Layers, values: list[Array], slopes: Array) -> Layers:
        """The gradient, from what `forward` gave and the gradient at the outputs."""
        return [affine_gradient(layers[0], values[0], slopes)]

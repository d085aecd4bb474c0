"""A multilayer perceptron."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from linbench.arrays import Array
from linbench.models.functions import Functions
from linbench.models.linear import affine, affine_gradient
from linbench.models.parameters import Layers

ACTIVATIONS = ("relu", "tanh")
MOST_PARAMETERS = 10**9


@dataclass(frozen=True)
class MLP:
    """Fully connected layers of these widths, then a linear output."""

    hidden: Sequence[int] = (64,)
    activation: str = "relu"
    seed: int = 0

    def __post_init__(self) -> None:
        widths = list(np.atleast_1d(np.array(self.hidden, object)))
        if not widths or not all(_is_whole(width) and width >= 1 for width in widths):
            raise ValueError(
                f"hidden must be widths of 1 or more, as in (64, 32), not {self.hidden}"
            )
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"activation must be relu or tanh, not {self.activation!r}")
        if not _is_whole(self.seed) or self.seed < 0:
            raise ValueError(f"seed must be a whole number from 0, not {self.seed!r}")
        object.__setattr__(self, "hidden", tuple(map(int, widths)))
        object.__setattr__(self, "seed", int(self.seed))

    def init(self, features: int, outputs: int) -> Layers:
        """Uniform within 1/sqrt(inputs) of zero, as PyTorch's layers start."""
        shapes = list(pairwise([features, *self.hidden, outputs]))
        if sum(inputs * width for inputs, width in shapes) > MOST_PARAMETERS:
            raise ValueError(f"the network would have over {MOST_PARAMETERS:,} weights")
        random, layers = np.random.default_rng(self.seed), Layers()
        for inputs, width in shapes:
            limit = inputs**-0.5
            weight = random.uniform(-limit, limit, (width, inputs))
            layers.append((weight, random.uniform(-limit, limit, width)))
        return layers

    def forward(self, fn: Functions, layers: Layers, X: Array) -> list[Array]:
        """Each layer's inputs, then the outputs."""
        values = [X]
        for layer in layers[:-1]:
            values.append(self.activate(fn, affine(layer, values[-1])))
        return [*values, affine(layers[-1], values[-1])]

    def backward(self, fn: Functions, layers: Layers, values: list[Array], slopes: Array) -> Layers:
        """The gradient, from what `forward` gave and the gradient at the outputs."""
        gradient = []
        for depth in reversed(range(len(layers))):
            gradient.append(affine_gradient(layers[depth], values[depth], slopes))
            if depth > 0:
                slopes = (slopes @ layers[depth][0]) * self.slope(fn, values[depth])
        return gradient[::-1]

    def activate(self, fn: Functions, values: Array) -> Array:
        return fn.relu(values) if self.activation == "relu" else fn.tanh(values)

    def slope(self, fn: Functions, activated: Array) -> Array:
        """The activation's derivative, from its result."""
        return fn.sign(activated) if self.activation == "relu" else activated * activated * -1 + 1


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)

"""The one form of parameters: a list of layers, each a weight matrix and a bias."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from linbench.arrays import Array, Host

# The weights are outputs by inputs. While a model without an intercept trains, its biases are None.
Layer: TypeAlias = tuple[Array, Array | None]
Layers: TypeAlias = list[Layer]


def arrays_of(layers: Layers) -> list[Array]:
    return [array for layer in layers for array in layer if array is not None]


def as_layers(arrays: Iterable[Array], biased: bool) -> Layers:
    """The reverse of `arrays_of`."""
    remaining = iter(arrays)
    return [(weight, next(remaining) if biased else None) for weight in remaining]


def map_layers(function: Callable[[Array], Array], layers: Layers) -> Layers:
    return [(function(weight), None if bias is None else function(bias)) for weight, bias in layers]


def flatten(layers: Layers) -> Host:
    """For saving and comparing: each layer's weights row by row, then its bias."""
    return np.concatenate([array.ravel() for array in arrays_of(layers)])


def unflatten(flat: Host, like: Layers) -> Layers:
    """Views of one flat vector, or of each row of a matrix of them."""
    views, start = [], 0
    for array in arrays_of(like):
        views.append(flat[..., start : start + array.size].reshape(*flat.shape[:-1], *array.shape))
        start += array.size
    return as_layers(views, like[0][1] is not None)

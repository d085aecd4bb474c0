"""A network in Numba: an epoch is one compiled loop, whose products are calls to BLAS.

Parameters are one flat vector, in the order of a fit's path.
"""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from linbench.arrays import Host
from linbench.models.network import MLP
from linbench.models.objective import Objective
from linbench.models.parameters import Layers, arrays_of, as_layers, flatten, unflatten
from linbench.solvers.methods import Rule
from linbench.solvers.sgd.passes import ObjectiveSums
from linbench.solvers.sgd.rules import Recipe, update
from linbench.solvers.sgd.runners import Training

from ..blas import one_blas_thread
from .compiling import vectorizing
from .kernels import uniform
from .losses import LOSSES, to_slopes
from .prefetch import next_row
from .training import CompiledRunner, clipping_factor

THREADED_FROM_PRODUCTS = 1 << 22  # of a step; below it, handing work over costs more than it saves


class Network(NamedTuple):
    widths: Host  # of the features, then of each layer
    biased: bool
    tanh: bool
    loss: int


def _network(objective: Objective, layers: Layers) -> Network:
    assert isinstance(objective.model, MLP)
    widths = np.array([layers[0][0].shape[1], *(len(weight) for weight, _ in layers)])
    tanh = objective.model.activation == "tanh"
    return Network(widths, objective.intercept, tanh, LOSSES[objective.loss.name])


class NetworkRunner(CompiledRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.network, flat = _network(training.data.objective, self.layers), flatten(self.layers)
        self.state = np.stack([flat, flat * 0, flat * 0])  # with the two moments
        self.penalty = np.zeros(len(flat) if self.penalties else 0, flat.dtype)
        if self.penalties:
            layers = unflatten(self.penalty, self.layers)
            for (weight, _), penalty in zip(layers, self.penalties, strict=True):
                weight[:] = penalty

    def take_steps(
        self, X: Host, y: Host, weights: Host, order: Host, size: int, rate: float
    ) -> None:
        optimizer = self.state, self.recipe, rate, self.steps
        is_small = size * self.state.shape[1] < THREADED_FROM_PRODUCTS
        with one_blas_thread() if is_small else nullcontext():
            _steps(X, y, weights, order, size, self.network, self.penalty, *optimizer)

    def parameters(self) -> Host:
        return np.array(self.state[0])


def network_sums(kernel: ObjectiveSums, X: Host, y: Host, *parameters: Host) -> Any:
    """The last column of y is the rows' weights."""
    layers = as_layers(parameters, kernel.objective.intercept)
    network, flat = _network(kernel.objective, layers), flatten(layers)
    values, slopes = np.empty((2, len(X) * network.widths.sum()), X.dtype)
    values[: X.size] = X.ravel()
    _forward(network, flat, values, len(X))
    rows = uniform(y[:, :-1]), uniform(y[:, -1]), np.arange(len(X))
    total = _output_slopes(network, values, slopes, *rows, 1.0, True)
    if not kernel.with_gradient:
        return (total,)
    gradient = np.empty_like(flat)
    _backward(network, flat, values, slopes, len(X), gradient)
    return total, *arrays_of(unflatten(gradient, layers))


@vectorizing
def _steps(
    X: Host,
    y: Host,
    weights: Host,  # empty for none, as is the penalty
    order: Host,
    size: int,
    network: Network,
    penalty: Host,
    state: Host,
    recipe: Recipe,
    rate: float,
    steps: int,
) -> None:
    flat, gradient = state[0], np.empty_like(state[0])
    values = np.empty(size * network.widths.sum(), X.dtype)  # each layer's inputs, then the outputs
    slopes, inputs = np.empty_like(values), _matrix(values, 0, size, X.shape[1])
    for start in range(0, len(order), size):
        for at in range(size):
            i = next_row(X, y, order, start + at)
            for j in range(X.shape[1]):
                inputs[at, j] = X[i, j]
        _forward(network, flat, values, size)
        rows = order[start : start + size]
        _output_slopes(network, values, slopes, y, weights, rows, 1 / size, False)
        _backward(network, flat, values, slopes, size, gradient)
        for j in range(len(penalty)):
            gradient[j] += penalty[j] * flat[j]
        steps += 1
        _update(state, gradient, recipe, rate, float(steps))


@vectorizing
def _matrix(flat: Host, start: int, rows: int, columns: int) -> Host:
    return flat[start : start + rows * columns].reshape(rows, columns)


@vectorizing
def _forward(network: Network, flat: Host, values: Host, rows: int) -> None:
    widths, in_flat, in_values = network.widths, 0, 0
    for depth in range(1, len(widths)):
        count, width = widths[depth - 1], widths[depth]
        inputs = _matrix(values, in_values, rows, count)
        outputs = _matrix(values, in_values + inputs.size, rows, width)
        np.dot(inputs, _matrix(flat, in_flat, width, count).T, outputs)
        in_flat, in_values = in_flat + width * count, in_values + inputs.size
        if network.biased:
            bias, in_flat = flat[in_flat : in_flat + width], in_flat + width
            for i in range(rows):
                for j in range(width):
                    outputs[i, j] += bias[j]
        if depth < len(widths) - 1:
            _activate(outputs.ravel(), network.tanh)


@vectorizing
def _activate(sums: Host, tanh: bool) -> None:
    if tanh:
        for j in range(len(sums)):
            sums[j] = np.tanh(sums[j])
    else:
        for j in range(len(sums)):
            sums[j] = sums.dtype.type(0) if sums[j] < 0 else sums[j]  # which keeps a NaN


@vectorizing
def _output_slopes(
    network: Network,
    values: Host,
    slopes: Host,
    y: Host,
    weights: Host,
    rows: Host,
    scale: float,
    with_value: bool,
) -> float:
    width, total = network.widths[-1], 0.0
    start = len(values) - len(rows) * width
    outputs, own = (
        _matrix(values, start, len(rows), width),
        _matrix(slopes, start, len(rows), width),
    )
    for at, i in enumerate(rows):
        weight = weights[i] if len(weights) else 1.0
        total += weight * to_slopes(network.loss, outputs[at], y[i], with_value)
        for k in range(width):
            own[at, k] = outputs[at, k] * (weight * scale)
    return total


@vectorizing
def _backward(
    network: Network, flat: Host, values: Host, slopes: Host, rows: int, gradient: Host
) -> None:
    widths, in_flat, in_values = network.widths, len(flat), len(values)
    for depth in range(len(widths) - 1, 0, -1):
        count, width = widths[depth - 1], widths[depth]
        in_values -= rows * width
        above = _matrix(slopes, in_values, rows, width)
        inputs = _matrix(values, in_values - rows * count, rows, count)
        if network.biased:
            in_flat -= width
            of_bias = gradient[in_flat : in_flat + width]
            of_bias.fill(0)
            for i in range(rows):
                for j in range(width):
                    of_bias[j] += above[i, j]
        in_flat -= width * count
        np.dot(above.T, inputs, _matrix(gradient, in_flat, width, count))
        if depth > 1:
            below = _matrix(slopes, in_values - rows * count, rows, count)
            np.dot(above, _matrix(flat, in_flat, width, count), below)
            _through_activation(below.ravel(), inputs.ravel(), network.tanh)


@vectorizing
def _through_activation(slopes: Host, activated: Host, tanh: bool) -> None:
    zero, one = slopes.dtype.type(0), slopes.dtype.type(1)
    if tanh:
        for j in range(len(slopes)):
            slopes[j] *= one - activated[j] * activated[j]
    else:
        for j in range(len(slopes)):
            slopes[j] *= one if activated[j] > 0 else zero


@vectorizing
def _update(state: Host, gradient: Host, recipe: Recipe, rate: float, step: float) -> None:
    flat, first, second = state[0], state[1], state[2]
    factor = clipping_factor(gradient, recipe.clip)
    if recipe.rule == Rule.sgd and not recipe.weight_decay:
        length = flat.dtype.type(rate * factor)
        for j in range(len(flat)):
            flat[j] -= length * gradient[j]
        return
    for j in range(len(flat)):
        moments = np.float64(first[j]), np.float64(second[j])  # whose roots are quick
        flat[j], (first[j], second[j]) = update(
            recipe, flat[j], factor * gradient[j], moments, rate, step
        )

"""A linear classifier's second derivatives, in the order of its flat parameters."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.sgd.passes import turned
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.whitening import second_moments

TILE_VALUES = 1 << 22  # softmax spreads each row over all the classes, a tile at a time


def hessian(data: Prepared, parameters: Host) -> Host:
    if data.outputs > 1:
        matrix = _of_softmax(data, parameters)
    else:
        rows = data.objective.loss.curvature(data.functions, _outputs(data, parameters))
        rows = rows if data.weights is None else rows * data.weights
        matrix = second_moments(data, data.X, rows, data.intercept)
    if data.penalties:
        weights = np.arange(data.outputs * data.features)
        matrix[weights, weights] += np.tile(data.penalties[0], data.outputs)
    return matrix


def _outputs(data: Prepared, parameters: Host) -> Array:
    """By the backend's tiles: one large product would leave BLAS threads spinning."""
    ((weight, bias),) = data.as_layers(parameters)
    ops = data.ops
    return ops.map_rows(turned, data.X, None, ops.floats(weight.T)) + ops.floats(bias)


def _of_softmax(data: Prepared, parameters: Host) -> Host:
    classes, width = data.outputs, data.features + data.intercept
    blocks = -_chance_products(data, parameters).reshape(classes, width, classes, width)
    # A class's own block balances the others. Its formula, p - p², would cancel where p is near 1.
    own = np.arange(classes)
    blocks[own, :, own] = 0
    blocks[own, :, own] = -blocks.sum(axis=2)
    # Moving all classes alike changes nothing. A typical curvature there keeps steps out of it.
    blocks += blocks[own, :, own].mean(axis=0)[:, None, :] / classes
    positions = np.arange(classes * width).reshape(classes, width)
    order = np.append(positions[:, : data.features], positions[:, data.features :])
    return np.asarray(blocks.reshape(len(order), -1)[np.ix_(order, order)])


def _chance_products(data: Prepared, parameters: Host) -> Host:
    """For each two classes, the second moments of the rows, weighted by both chances."""
    fn, count = data.functions, len(parameters)
    chances = fn.exp(fn.log_softmax(_outputs(data, parameters)))
    total, size = np.zeros((count, count)), TILE_VALUES // count
    for start in range(0, data.rows, size):
        tile = slice(start, min(start + size, data.rows))
        rows, length = data.X[tile], tile.stop - start
        if data.intercept:
            rows = data.ops.join([rows, rows[:, :1] * 0 + 1])
        spread = chances[tile].reshape(length, -1, 1) * rows.reshape(length, 1, -1)
        weights = None if data.weights is None else data.weights[tile]
        total += length * second_moments(data, spread.reshape(length, -1), weights, False)
    return total / data.rows

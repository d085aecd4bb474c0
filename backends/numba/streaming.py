"""The closed form's passes over a narrow table: one compiled call for any number of rows.

A few rows at a time are shifted into a block that stays in cache, with their targets and a column
of ones beside them, so that the block's product with itself holds every sum.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from linbench.arrays import Host

from .compiling import exact, vectorizing
from .kernels import uniform
from .prefetch import prefetch
from .vectors import (
    HEIGHT,
    LINE_BYTES,
    MOST_VECTORS,
    VECTOR_BYTES,
    add_one_vector,
    add_three_vectors,
    add_two_vectors,
)

MOST_FEATURES = 320  # past which BLAS is faster
COPIED_BELOW_BYTES = 1 << 22
BLOCK_ROWS = 64
BLOCKS_A_SUBTOTAL = 32  # one long running sum would drift


def gram_sums(
    X: Host, y: Host, shift: Host | None, y_shift: Host, rotation: Host | None = None
) -> list[Host]:
    """Also `rotated_sums`."""
    rotation = np.empty((0, 0), X.dtype) if rotation is None else rotation
    sums, count = _products(*_operands(X, y, shift), y_shift, rotation), X.shape[1]
    x, t = slice(count), slice(count, -1)
    return [sums[x, x], sums[t, x], sums[-1, x], sums.diagonal()[t], sums[-1, t]]


def residual_sums(
    X: Host, y: Host, shift: Host | None, y_shift: Host, coefs: Host, levels: Host
) -> list[Host]:
    """For one target."""
    weights = np.concatenate([-coefs[0], np.ones(1, X.dtype), -levels])
    sums, _ = _combined(*_operands(X, y, shift), y_shift, weights)
    return [sums[: X.shape[1]], sums[-1, ...]]


def combination_sums(
    X: Host, y: Host, shift: Host | None, y_shift: Host, mixtures: Host, means: Host
) -> list[Host]:
    """For one mixture."""
    weights = np.concatenate([mixtures[0], np.zeros_like(y_shift), -means[0]])
    sums, square = _combined(*_operands(X, y, shift), y_shift, weights)
    return [sums[None, : X.shape[1]], sums[-1:], np.array([square])]


def _operands(X: Host, y: Host, shift: Host | None) -> tuple[Host, Host, Host]:
    """Of as few kinds as can be, since each is compiled for. Only a large X keeps its layout."""
    if X.flags.c_contiguous or X.nbytes < COPIED_BELOW_BYTES or not X.flags.aligned:
        X = uniform(X)
    shift = np.zeros(X.shape[1], X.dtype) if shift is None else shift
    return X, uniform(y.reshape(len(y), -1)), shift


@exact
def _products(X: Host, y: Host, shift: Host, y_shift: Host, rotation: Host) -> Host:
    """A'A, for A = [(X - shift) @ rotation, targets - y_shift, 1] times the roots of any weights.

    `y` is the targets, then any weights. An empty `rotation` stands for none.
    """
    features, lanes = X.shape[1], VECTOR_BYTES // X.itemsize
    used = features + len(y_shift) + 1
    width = -(-used // lanes) * lanes
    block, turned = _aligned_zeros(BLOCK_ROWS, width, X), _aligned_zeros(BLOCK_ROWS, width, X)
    subtotals, totals = _aligned_zeros(width, width, X), np.zeros((used, used))
    turn = _aligned_zeros(width if len(rotation) else 0, width, X)
    for i in range(len(turn)):
        turn[i, i] = 1
        for j in range(features if i < features else 0):
            turn[i, j] = rotation[i, j]

    for number, start in enumerate(range(0, len(X), BLOCK_ROWS)):
        count = min(BLOCK_ROWS, len(X) - start)
        _fill(block, X, y, shift, y_shift, start, count)
        ahead = np.intp(X.ctypes.data) + (start + BLOCK_ROWS) * X.strides[0]
        if len(rotation):
            _multiply(turned, block, turn, used)
        _add_square(subtotals, turned if len(rotation) else block, used, count, ahead, X.strides[0])
        if (number + 1) % BLOCKS_A_SUBTOTAL == 0 or start + count == len(X):
            for i in range(used):
                for j in range(i + 1):
                    totals[i, j] += subtotals[i, j]
            subtotals.fill(0)
    for i in range(used):
        for j in range(i):
            totals[j, i] = totals[i, j]
    return totals


@njit(inline="always")
def _aligned_zeros(rows: int, columns: int, like: Host) -> Any:
    memory = np.zeros(rows * columns + LINE_BYTES, like.dtype)
    start = -np.intp(memory.ctypes.data) % LINE_BYTES // like.itemsize
    return memory[start : start + rows * columns].reshape(rows, columns)


@exact
def _fill(
    block: Host, X: Host, y: Host, shift: Host, y_shift: Host, start: int, count: int
) -> None:
    features, targets = np.uintp(X.shape[1]), np.uintp(len(y_shift))
    first, rows = np.uintp(start), np.uintp(count)  # unsigned, so that no index is checked
    if X.strides[1] == X.itemsize:
        for i in range(rows):
            for j in range(features):
                block[i, j] = X[first + i, j] - shift[j]
    else:
        for j in range(features):
            ahead = np.intp(X.ctypes.data) + np.intp(j) * X.strides[1]
            for row in range(start + BLOCK_ROWS, start + 2 * BLOCK_ROWS, 8):
                prefetch(ahead + row * X.strides[0])
            for i in range(rows):
                block[i, j] = X[first + i, j] - shift[j]
    for k in range(targets):
        for i in range(rows):
            block[i, features + k] = y[first + i, k] - y_shift[k]
    for i in range(rows):
        block[i, features + targets] = 1
    if y.shape[1] > len(y_shift):
        for i in range(rows):
            root = np.sqrt(y[first + i, targets])
            for j in range(block.shape[1]):
                block[i, j] *= root


@exact
def _add_square(out: Host, block: Host, used: int, count: int, ahead: int, row_bytes: int) -> None:
    """The lower half of block'block, while the next rows arrive from `ahead`."""
    lanes, last = VECTOR_BYTES // block.itemsize, ahead + row_bytes * BLOCK_ROWS
    for j in range(0, used, MOST_VECTORS * lanes):
        for i in range(j, used, HEIGHT):
            _add_products(out, block, block, i, j, i + HEIGHT - j, count, ahead)
            if ahead + count * LINE_BYTES < last:
                ahead += count * LINE_BYTES


@exact
def _multiply(out: Host, block: Host, matrix: Host, used: int) -> None:
    out.fill(0)
    columns, nowhere = block.T, int(np.intp(block.ctypes.data))
    for j in range(0, used, MOST_VECTORS * VECTOR_BYTES // block.itemsize):
        for i in range(0, BLOCK_ROWS, HEIGHT):
            _add_products(out, columns, matrix, i, j, used - j, used, nowhere)


@njit(inline="always")
def _add_products(
    out: Host, left: Host, right: Host, i: int, j: int, length: int, count: int, ahead: int
) -> None:
    """For `length` columns from j, as far as MOST_VECTORS reach."""
    if length * out.itemsize <= VECTOR_BYTES:
        add_one_vector(out, left, right, i, j, count, ahead)
    elif length * out.itemsize <= 2 * VECTOR_BYTES:
        add_two_vectors(out, left, right, i, j, count, ahead)
    else:
        add_three_vectors(out, left, right, i, j, count, ahead)


@exact
def _combined(X: Host, y: Host, shift: Host, y_shift: Host, weights: Host) -> Any:
    """A'u and u'u, for u = A @ weights and A as in `_products`."""
    lanes = VECTOR_BYTES // X.itemsize
    width = -(-len(weights) // lanes) * lanes
    block, padded = _aligned_zeros(BLOCK_ROWS, width, X), np.zeros(width, X.dtype)
    for j in range(len(weights)):
        padded[j] = weights[j]
    sums, totals, square = np.zeros(width, X.dtype), np.zeros(len(weights)), 0.0
    for start in range(0, len(X), BLOCK_ROWS):
        count = min(BLOCK_ROWS, len(X) - start)
        _fill(block, X, y, shift, y_shift, start, count)
        ahead = int(np.intp(X.ctypes.data)) + (start + BLOCK_ROWS) * X.strides[0]
        square += _combine_block(sums, block, padded, count, ahead, X.strides[0])
        for j in range(len(totals)):
            totals[j] += sums[j]
    return totals, square


@vectorizing
def _combine_block(
    sums: Host, block: Host, weights: Host, count: int, ahead: int, row_bytes: int
) -> float:
    sums.fill(0)
    square = 0.0
    for i in range(np.uintp(count)):
        for offset in range(0, row_bytes, LINE_BYTES):
            prefetch(ahead + np.intp(i) * row_bytes + offset)
        value = sums.dtype.type(0)
        for j in range(np.uintp(len(sums))):
            value += block[i, j] * weights[j]
        for j in range(np.uintp(len(sums))):
            sums[j] += value * block[i, j]
        square += value * value
    return square

"""SGD in Numba: an epoch is one compiled loop over the shuffled rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from linbench.solvers.backend import Host
from linbench.solvers.rules import Rule, direction
from linbench.solvers.runners import Runner, Training

from .numba_compiling import vectorizing
from .numba_passes import uniform

register_jitable(direction)
ROWS_AHEAD = 8


class CompiledRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.X, self.y = uniform(self.X), uniform(self.y)
        self.state = np.zeros((3, self.X.shape[1] + 1), self.ops.dtype)  # parameters, two moments
        self.state[0, : len(training.start)] = training.start
        self.steps = 0

    def run(self, batches: Host, rate: float) -> None:
        training = self.training
        data = self.X, self.y, batches.ravel(), batches.shape[1], training.intercept
        if training.plain and batches.shape[1] == 1:
            _row_steps(*data[:3], training.intercept, self.state[0], self.ops.dtype.type(rate))
        elif training.plain:
            _plain_steps(*data, self.state[0], self.ops.dtype.type(rate / batches.shape[1]))
        else:
            _ruled_steps(*data, self.state, rate, training.rule, training.clip or 0.0, self.steps)
        self.steps += len(batches)

    def parameters(self) -> Host:
        return self.state[0, : len(self.training.start)].copy()


def _emit_prefetch(_: Any, address: Any) -> Any:
    """Ask for a cache line early; shuffled rows defeat the processor's own prediction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, word(0), word(3), word(1)])

    return types.void(address), generate


_prefetch: Any = intrinsic(_emit_prefetch)


@njit(inline="always")
def _row(X: Host, y: Host, order: Host, position: int) -> Any:
    """The index of a row, having asked for the start of a later one."""
    ahead = order[min(position + ROWS_AHEAD, len(order) - 1)]
    _prefetch(np.intp(y.ctypes.data) + ahead * y.itemsize)
    for offset in range(0, min(X.strides[0], 1024) + 63, 64):
        _prefetch(np.intp(X.ctypes.data) + ahead * X.strides[0] + offset)
    return np.uintp(order[position])


@njit(inline="always")
def _sum_gradient(
    X: Host, y: Host, order: Host, start: int, size: int, weights: Host, sums: Host
) -> None:
    features = X.shape[1]
    for j in range(features):
        sums[j] = 0
    bias, total, fours = weights[features], X.dtype.type(0), start + size - size % 4
    for at in range(start, fours, 4):  # four streams draw more from memory than one does
        a, b = _row(X, y, order, at), _row(X, y, order, at + 1)
        c, d = _row(X, y, order, at + 2), _row(X, y, order, at + 3)
        ra, rb, rc, rd = bias - y[a], bias - y[b], bias - y[c], bias - y[d]
        for j in range(features):
            ra += X[a, j] * weights[j]
            rb += X[b, j] * weights[j]
            rc += X[c, j] * weights[j]
            rd += X[d, j] * weights[j]
        for j in range(features):
            sums[j] += ra * X[a, j] + rb * X[b, j] + rc * X[c, j] + rd * X[d, j]
        total += ra + rb + rc + rd
    for at in range(fours, start + size):
        i = _row(X, y, order, at)
        residual = bias - y[i]
        for j in range(features):
            residual += X[i, j] * weights[j]
        for j in range(features):
            sums[j] += residual * X[i, j]
        total += residual
    sums[features] = total


@vectorizing
def _row_steps(X: Host, y: Host, order: Host, intercept: bool, weights: Host, rate: Any) -> None:
    """Each step waits for the last, so a batch of one row skips the sums in between."""
    features, bias = X.shape[1], weights[-1]
    for at in range(len(order)):
        i = _row(X, y, order, at)
        residual = bias - y[i]
        for j in range(features):
            residual += X[i, j] * weights[j]
        step = rate * residual
        for j in range(features):
            weights[j] -= step * X[i, j]
        if intercept:
            bias -= step
    weights[-1] = bias


@vectorizing
def _plain_steps(
    X: Host, y: Host, order: Host, size: int, intercept: bool, weights: Host, scale: Any
) -> None:
    sums = np.empty_like(weights)
    for start in range(0, len(order), size):
        _sum_gradient(X, y, order, start, size, weights, sums)
        for j in range(X.shape[1] + intercept):
            weights[j] -= scale * sums[j]


@vectorizing
def _ruled_steps(
    X: Host,
    y: Host,
    order: Host,
    size: int,
    intercept: bool,
    state: Host,
    rate: float,
    rule: Rule,
    clip: float,
    steps: int,
) -> None:
    weights, count = state[0], X.shape[1] + intercept
    sums = np.empty_like(weights)
    for start in range(0, len(order), size):
        _sum_gradient(X, y, order, start, size, weights, sums)
        factor, steps = 1 / size, steps + 1
        if clip:
            unit, square = clip, 0.0
            for j in range(count):
                unit = max(unit, abs(factor * sums[j]))
            for j in range(count):
                square += (factor * sums[j] / unit) ** 2
            factor *= clip / max(unit * square**0.5, clip)
        for j in range(count):
            towards, state[1, j], state[2, j] = direction(
                rule, factor * sums[j], state[1, j], state[2, j], steps
            )
            weights[j] -= rate * towards

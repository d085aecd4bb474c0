"""Numba: the mark for compiled CPU code. Its arrays are NumPy's; it compiles every pass."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 - Numba's products call SciPy's BLAS, whose threads we limit
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from linbench.solvers.backend import Array, Host, Kernel
from linbench.solvers.columns import column_sums, shift_and_scale
from linbench.solvers.gram import gram_sums
from linbench.solvers.prepared import squared_errors
from linbench.solvers.refine import two_sum
from linbench.solvers.rules import Rule, direction
from linbench.solvers.runners import Runner, Training

from .numpy_backend import NumPyBackend

register_jitable(two_sum)
register_jitable(direction)
# Sums may be reordered, so that they vectorize; NaN and infinity must still propagate.
vectorizing: Any = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
exact: Any = njit(cache=True, nogil=True)
ROWS_AHEAD = 8


class NumbaBackend(NumPyBackend):
    tile_bytes = 1 << 19
    step_flops = 0

    def tile(self, rows: Array, widen: bool) -> Array:
        return _uniform(super().tile(rows, widen))

    def compile(self, kernel: Kernel) -> Kernel:
        return _compiled(kernel)

    def runner(self, style: str, training: Training) -> Runner:
        return CompiledRunner(training)


def _uniform(array: Host) -> Host:
    """Contiguous and read-only: each other kind of array would be compiled for again."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@cache
def _compiled(kernel: Kernel) -> Kernel:
    own: dict[Kernel, Kernel] = {
        gram_sums: lambda X, y, shift, y_shift: _sums(X, y, shift, y_shift, True),
        column_sums: lambda X, y, shift, y_shift: _sums(X, y, shift, y_shift, False),
        shift_and_scale: lambda X, *rows: _shift_and_scale(
            _uniform(X), *rows, np.empty(X.shape, X.dtype)
        ),
        squared_errors: _squared_errors,
    }
    return own.get(kernel) or exact(kernel)


def _sums(X: Host, y: Host, shift: Host | None, y_shift: Host, gram: bool) -> Any:
    shift = np.zeros(X.shape[1], X.dtype) if shift is None else shift
    Z = np.empty((len(X) if gram else 1, X.shape[1]), X.dtype)
    squares, *rest = _shifted_sums(X, y, shift, y_shift[0], Z)
    return Z.T @ Z if gram else squares, *rest


@exact
def _shifted_sums(X: Host, y: Host, shift: Host, y_shift: Any, Z: Host) -> Any:
    sums = np.zeros((3, X.shape[1]), X.dtype)
    squares, cross, totals = sums[0], sums[1], sums[2]
    target_square = target_total = 0.0
    for i in range(len(X)):
        row, shifted, target = X[i], Z[min(i, len(Z) - 1)], y[i] - y_shift
        for j in range(len(row)):
            shifted[j] = value = row[j] - shift[j]
            squares[j] += value * value
            cross[j] += value * target
            totals[j] += value
        target_square += target * target
        target_total += target
    return squares, cross, totals, target_square, target_total


@exact
def _shift_and_scale(X: Host, leading: Host, remainder: Host, factors: Host, Z: Host) -> Host:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            Z[i, j] = (X[i, j] - leading[j] - remainder[j]) * factors[j]
    return Z


@vectorizing
def _squared_errors(X: Host, y: Host, coefs: Host, intercepts: Host) -> Any:
    totals = np.zeros(len(coefs))
    for k in range(len(coefs)):
        total = 0.0
        for i in range(len(X)):
            residual = intercepts[k, 0] - y[i]
            for j in range(X.shape[1]):
                residual += X[i, j] * coefs[k, j]
            total += residual * residual
        totals[k] = total
    return (totals,)


class CompiledRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.X, self.y = _uniform(self.X), _uniform(self.y)
        self.state = np.zeros((3, self.X.shape[1] + 1), self.ops.dtype)  # parameters, two moments
        self.state[0, : len(training.start)] = training.start
        self.steps = 0

    def run(self, batches: Host, rate: float) -> None:
        training = self.training
        data = self.X, self.y, batches.ravel(), batches.shape[1], training.intercept
        if training.plain:
            _plain_steps(*data, self.state[0], self.ops.dtype.type(rate / batches.shape[1]))
        else:
            _ruled_steps(*data, self.state, rate, training.rule, training.clip or 0.0, self.steps)
        self.steps += len(batches)

    def parameters(self) -> Host:
        return self.state[0, : len(self.training.start)].copy()


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Ask for a cache line early; shuffled rows defeat the processor's own prediction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, word(0), word(3), word(1)])

    return types.void(address), generate


@njit(inline="always")
def _sum_gradient(
    X: Host, y: Host, order: Host, start: int, size: int, weights: Host, sums: Host
) -> None:
    features = X.shape[1]
    for j in range(features):
        sums[j] = 0
    total = X.dtype.type(0)
    for position in range(start, start + size):
        ahead = order[min(position + ROWS_AHEAD, len(order) - 1)]
        _prefetch(np.intp(y.ctypes.data) + ahead * y.itemsize)
        for offset in range(0, min(X.strides[0], 1024) + 63, 64):
            _prefetch(np.intp(X.ctypes.data) + ahead * X.strides[0] + offset)
        i = np.uintp(order[position])
        residual = weights[features] - y[i]
        for j in range(features):
            residual += X[i, j] * weights[j]
        for j in range(features):
            sums[j] += residual * X[i, j]
        total += residual
    sums[features] = total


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
            square = 0.0
            for j in range(count):
                square += (factor * sums[j]) ** 2
            factor *= clip / max(square**0.5, clip)
        for j in range(count):
            towards, state[1, j], state[2, j] = direction(
                rule, factor * sums[j], state[1, j], state[2, j], steps
            )
            weights[j] -= rate * towards

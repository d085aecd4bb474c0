"""What the hardware can do at best, as a framework reaches it."""

from __future__ import annotations

import timeit

import numpy as np

from linbench.arrays import Array
from linbench.solvers.backend import Backend
from linbench.workers.clock import settle


def measure_limits(ops: Backend) -> dict[str, float]:
    """The best rates of a matrix-vector product larger than any cache, and of a square one."""
    side, elements = (8192, 1 << 29) if ops.device == "cuda" else (2048, 1 << 26)

    def best_seconds(left: Array, right: Array) -> float:
        return min(timeit.repeat(lambda: ops.wait(left @ right), number=1, repeat=6))

    with ops.settings():
        square = ops.floats(np.random.default_rng(0).random((side, side), ops.dtype.type))
        tall = ops.join([square] * (elements // side**2)).reshape(-1, side)
        limits = {
            "bytes_per_second": elements * ops.dtype.itemsize / best_seconds(tall, square[0]),
            "flops_per_second": 2 * side**3 / best_seconds(square, square),
        }
    settle()
    return limits

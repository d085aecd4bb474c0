"""`tuned` SGD for frameworks where each call costs: gather many batches, then make few calls."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend
from linbench.solvers.sgd.runners import VectorizedRunner


def keep_freed_tiles() -> None:
    """Spare a framework with no memory pool from faulting in every tile's pages anew.

    glibc hands freed memory back to the system until it has seen a larger block freed.
    """
    np.empty(24 << 20, np.uint8)


def in_tiles(ops: Backend, batches: Host, values_a_batch: int) -> list[Host]:
    """The batches in groups that fill a tile."""
    count = max(1, ops.tile_bytes // (ops.dtype.itemsize * values_a_batch))
    return [batches[start : start + count] for start in range(0, len(batches), count)]


class GatheredRunner(VectorizedRunner):
    """Gathers a tile's worth of batches with one call."""

    def run(self, batches: Host, rate: float) -> None:
        data, size = self.training.data, batches.shape[1]
        arrays = [data.X, data.y] if data.weights is None else [data.X, data.y, data.weights]
        if size == data.rows:  # a full batch is the same in any order
            self.descend(arrays, 1, size, rate)
            return
        for tile in in_tiles(self.ops, batches, size * data.features):
            rows = self.ops.array(tile.ravel())
            self.descend([self.ops.take(array, rows) for array in arrays], len(tile), size, rate)

    def descend(self, arrays: list[Array], count: int, size: int, rate: float) -> None:
        """Step through the rows of X, y and any weights, which make `count` batches."""
        if self.training.is_plain:
            X, y = arrays[0].reshape(count, size, -1), arrays[1].reshape(count, size)
            self.descend_plainly(X, y, rate / size)
            return
        X, y, *weights = (array.reshape(count, size, -1) for array in arrays)
        for index in range(count):
            batch_weights = weights[0][index] if weights else None
            self.step(self.gradients(X[index], y[index], batch_weights), rate)

    def descend_plainly(self, X: Array, y: Array, scale: float) -> None:
        """Plain linear regression, with fewer calls. A framework may have cheaper ones still."""
        ((weight, bias),) = self.layers
        coef, scales = weight[0], self.ops.floats(np.full(X.shape[1], scale))
        for index in range(len(X)):
            batch = X[index]
            residuals = batch @ coef - y[index]
            if bias is not None:
                residuals += bias
                bias = bias - residuals @ scales
            coef = coef - (residuals * scales) @ batch
        self.layers = [(coef.reshape(1, -1), bias)]

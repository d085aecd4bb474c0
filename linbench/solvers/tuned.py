"""`tuned` SGD for frameworks where each call costs: gather many batches, then make few calls."""

from __future__ import annotations

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.runners import Runner, Training, VectorizedRunner


def keep_freed_tiles() -> None:
    """Spare a framework with no memory pool from faulting in every tile's pages anew.

    glibc hands freed memory back to the system until it has seen a larger block freed.
    """
    np.empty(24 << 20, np.uint8)


def in_tiles(ops: Backend, batches: Host, values_a_batch: int) -> list[Host]:
    """The batches in groups that fill a tile."""
    count = max(1, ops.tile_bytes // (ops.dtype.itemsize * values_a_batch))
    return [batches[start : start + count] for start in range(0, len(batches), count)]


def gather(training: Training, batches: Host) -> tuple[Array, Array]:
    """The rows of X and y that the batches name, one after another."""
    rows = training.ops.array(batches.ravel())
    return training.ops.take(training.X, rows), training.ops.take(training.y, rows)


def composing_pays(training: Training, batch_size: int, steps_per_epoch: int) -> bool:
    width = len(training.start) + 1
    flops = 2 * width * width * (batch_size + width)
    return training.plain and steps_per_epoch >= 4 and flops < training.ops.step_flops


class GatheredRunner(VectorizedRunner):
    """Gathers a tile's worth of batches with one call, and updates in place."""

    def run(self, batches: Host, rate: float) -> None:
        size, features = batches.shape[1], self.X.shape[1]
        if size == len(self.X):  # a full batch is the same in any order
            self.descend(self.X.reshape(1, size, features), self.y.reshape(1, size), rate)
            return
        for tile in in_tiles(self.ops, batches, size * features):
            X, y = gather(self.training, tile)
            self.descend(X.reshape(-1, size, features), y.reshape(-1, size), rate)

    def descend(self, X: Array, y: Array, rate: float) -> None:
        """Step through a stack of batches."""
        if self.training.plain:
            self.descend_plainly(X, y, rate / X.shape[1])
        else:
            for index in range(len(X)):
                self.step(self.gradients(X[index], y[index]), rate)

    def descend_plainly(self, X: Array, y: Array, scale: float) -> None:
        weights = self.weights
        scales = self.ops.floats(np.full(X.shape[1], scale))
        for index in range(len(X)):
            batch = X[index]
            residuals = batch @ weights[0]
            residuals -= y[index]
            if len(weights) == 2:
                residuals += weights[1]
                weights[1] -= residuals @ scales
            residuals *= scales
            weights[0] -= residuals @ batch


class ComposedRunner(Runner):
    """Builds many steps with one batched product and multiplies them together in pairs.

    With rows A = [X, 1, y] and v = [w, b, -1], a plain step is v -= rate * A'Av / len(A) in all
    but v's last entry: a matrix times v. This holds only for a linear model's squared error.
    """

    techniques = ("composed steps",)

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.state = self.ops.floats(np.append(training.start, -1)[:, None])
        width = len(self.state)
        self.identity = self.ops.floats(np.eye(width))
        self.all_but_last_row = self.ops.floats(np.ones((width, width)) - np.eye(width)[:, -1:])
        self.multiply = self.ops.compile(multiply_steps)

    def run(self, batches: Host, rate: float) -> None:
        size, width = batches.shape[1], len(self.state)
        scale = self.ops.floats([-rate / size])

        def product(start: int, stop: int) -> Array:
            total = self.identity
            for tile in in_tiles(self.ops, batches[start:stop], width * max(size, width)):
                X, y = gather(self.training, tile)
                ones = [y.reshape(-1, 1) * 0 + 1] if self.training.intercept else []
                stack = self.ops.join([X, *ones, y.reshape(-1, 1)]).reshape(-1, size, width)
                total = self.multiply(stack, total, scale, self.all_but_last_row, self.identity)
            return total

        nbytes = batches.size * width * self.ops.dtype.itemsize
        for steps in self.ops.share(product, len(batches), 4 * nbytes):
            self.state = steps @ self.state

    def parameters(self) -> Host:
        return self.ops.numpy(self.state)[:-1, 0].copy()


def multiply_steps(
    stack: Array, before: Array, scale: Array, mask: Array, identity: Array
) -> Array:
    """The matrix of the steps `before`, then a step on each batch of the stack."""
    # The scaled copy also keeps NumPy from its symmetric product, which is slow on small matrices.
    steps = stack.swapaxes(1, 2) @ (stack * scale)
    steps *= mask
    steps += identity
    while len(steps) > 1:
        if len(steps) % 2:
            before, steps = steps[0] @ before, steps[1:]
        steps = steps[1::2] @ steps[0::2]
    return steps[0] @ before

"""`tuned` SGD for frameworks where each call costs: gather many batches, then make few calls."""

from __future__ import annotations

import numpy as np

from linbench.solvers.backend import Array, Host
from linbench.solvers.runners import Runner, Training, VectorizedRunner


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
        count = max(1, self.ops.tile_bytes // (8 * size * features))
        for start in range(0, len(batches), count):
            rows = self.ops.array(batches[start : start + count].ravel())
            X = self.ops.take(self.X, rows).reshape(-1, size, features)
            self.descend(X, self.ops.take(self.y, rows).reshape(-1, size), rate)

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
        self.identity = self.ops.floats(np.eye(len(training.start) + 1))
        self.compose = self.ops.compile(compose_steps)
        ones = [self.ops.floats(np.ones((len(self.X), 1)))] * training.intercept
        self.rows = self.ops.join([self.X, *ones, self.y.reshape(-1, 1)])

    def run(self, batches: Host, rate: float) -> None:
        size, width = batches.shape[1], len(self.state)
        scales = np.full((width, width), -rate / size)
        scales[-1] = 0
        on_device = self.ops.floats(scales)
        count = max(1, self.ops.tile_bytes // (8 * width * max(size, width)))
        for start in range(0, len(batches), count):
            rows = self.ops.take(self.rows, self.ops.array(batches[start : start + count].ravel()))
            stack = rows.reshape(-1, size, width)
            self.state = self.compose(stack, self.state, on_device, self.identity)

    def parameters(self) -> Host:
        return self.ops.numpy(self.state)[:-1, 0].copy()


def compose_steps(stack: Array, state: Array, scales: Array, identity: Array) -> Array:
    # The scaled copy also keeps NumPy from its symmetric product, which is slow on small matrices.
    steps = stack.swapaxes(1, 2) @ (stack * scales[0, 0])
    steps *= scales / scales[0, 0]
    steps += identity
    while len(steps) > 1:
        if len(steps) % 2:
            state, steps = steps[0] @ state, steps[1:]
        steps = steps[1::2] @ steps[0::2]
    return steps[0] @ state

"""A shortcut for plain linear regression alone: its steps are matrices, which can be multiplied."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend
from linbench.solvers.sgd.runners import Runner, Training
from linbench.solvers.sgd.tuned import in_tiles


def composing_pays(training: Training, batch_size: int) -> bool:
    data, width = training.data, len(training.start) + 1
    flops = 2 * width * width * (batch_size + width)
    return training.is_plain and data.rows >= 4 * batch_size and flops < data.ops.step_flops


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
        self.multiply = self.ops.compile(StepsProduct(self.ops, training.data.intercept))

    def run(self, batches: Host, rate: float) -> None:
        data, size, width = self.training.data, batches.shape[1], len(self.state)
        constants = self.ops.floats([-rate / size]), self.all_but_last_row, self.identity

        def product(start: int, stop: int) -> Array:
            total = self.identity
            for tile in in_tiles(self.ops, batches[start:stop], width * max(size, width)):
                total = self.multiply(data.X, data.y, self.ops.array(tile), total, *constants)
            return total

        nbytes = batches.size * width * self.ops.dtype.itemsize
        for steps in self.ops.share(product, len(batches), 4 * nbytes):
            self.state = steps @ self.state

    def parameters(self) -> Host:
        return self.ops.numpy(self.state)[:-1, 0].copy()


@dataclass(frozen=True)
class StepsProduct:
    """The matrix of the steps `before`, then a step on each of the batches."""

    ops: Backend
    intercept: bool

    def __call__(
        self,
        X: Array,
        y: Array,
        batches: Array,
        before: Array,
        scale: Array,
        mask: Array,
        identity: Array,
    ) -> Array:
        rows = batches.reshape(-1)
        X, y = self.ops.take(X, rows), self.ops.take(y, rows).reshape(-1, 1)
        ones = [y * 0 + 1] if self.intercept else []
        stack = self.ops.join([X, *ones, y]).reshape(*batches.shape, -1)
        # The scaled copy also keeps NumPy from its symmetric product, slow on small matrices.
        steps = stack.swapaxes(1, 2) @ (stack * scale)
        steps *= mask
        steps += identity
        while len(steps) > 1:
            if len(steps) % 2:
                before, steps = steps[0] @ before, steps[1:]
            steps = steps[1::2] @ steps[0::2]
        return steps[0] @ before

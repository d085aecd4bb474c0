"""MXNet 1.9, on the CPU. It narrows to float32 by default, so every array names its dtype."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, nd

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.result import Deviation
from linbench.solvers.rules import (
    ADAGRAD_EPSILON,
    ADAM_DECAYS,
    EPSILON,
    MOMENTUM,
    RMSPROP_DECAY,
    Rule,
    clipped,
)
from linbench.solvers.runners import Runner, Runners, SteppedRunner, Training
from linbench.solvers.tuned import GatheredRunner, keep_freed_tiles

from .mxnet_array import Operand

MAX_ELEMENTS = 2**31 - 1
SHARED_FROM_BYTES = 1 << 22


class MXNetBackend(Backend):
    tile_bytes = 1 << 21
    step_flops = 4e5

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        keep_freed_tiles()

    def array(self, values: Host) -> Array:
        if values.size > MAX_ELEMENTS:
            raise ValueError(f"an MXNet array holds at most {MAX_ELEMENTS:,} values")
        if values.size == 0 or values.ndim == 0:  # MXNet has neither; validation needs the shape
            return values
        if values.nbytes >= SHARED_FROM_BYTES:  # a view, since MXNet marks it as read-only
            return Operand(nd.from_numpy(np.require(values, requirements=["C", "A"]).view()))
        return Operand(nd.array(values, dtype=values.dtype))

    def numpy(self, array: Array) -> Host:
        values: Host = array.nd.asnumpy()
        return values

    def cast(self, array: Array, dtype: str) -> Array:
        return Operand(array.nd.astype(dtype, copy=False))

    def take(self, array: Array, rows: Array) -> Array:
        return Operand(nd.take(array.nd, rows.nd))

    def join(self, matrices: Sequence[Array]) -> Array:
        return Operand(nd.concat(*(matrix.nd for matrix in matrices), dim=1))

    def at_least(self, array: Array, floor: float) -> Array:
        return Operand(nd.maximum(array.nd, floor))

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        orthogonal, lower = nd.linalg.gelqf(matrix.T.nd)
        return Operand(orthogonal).T, Operand(lower).T

    @contextmanager
    def settings(self) -> Iterator[None]:
        try:
            yield
        finally:
            nd.waitall()  # nothing may go on reading the caller's memory

    def wait(self, array: Array) -> None:
        array.stored.wait_to_read()

    def runner(self, style: str, training: Training) -> Runner | None:
        runners: Runners = {"autograd": AutogradRunner, "module": GluonRunner, "tuned": FusedRunner}
        return runners[style](training) if style in runners else None


class AutogradRunner(SteppedRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        for weight in self.weights:
            weight.nd.attach_grad()

    def gradients(self, X: Array, y: Array) -> list[Array]:
        coef, *intercept = (weight.nd for weight in self.weights)
        with autograd.record():
            prediction = nd.dot(X.nd, coef) + intercept[0] if intercept else nd.dot(X.nd, coef)
            loss = nd.square(prediction - y.nd).sum() / (2 * len(X))
        loss.backward()
        return [Operand(weight.nd.grad) for weight in self.weights]

    def step(self, gradients: list[Array], rate: float) -> None:
        for weight, towards in zip(self.weights, self.optimizer.directions(gradients), strict=True):
            nd.elemwise_sub(weight.nd, rate * towards.nd, out=weight.nd)


class GluonRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.net = gluon.nn.Dense(
            1, in_units=self.X.shape[1], use_bias=training.intercept, dtype=self.ops.dtype
        )
        self.net.initialize(mx.init.Zero())
        self.net_parameters = list(self.net.collect_params().values())
        for parameter, start in zip(self.net_parameters, self.weights, strict=True):
            parameter.set_data(start.nd.reshape(parameter.shape))
        self.weights = [Operand(parameter.data()) for parameter in self.net_parameters]
        self.loss = gluon.loss.L2Loss()
        self.trainer = gluon.Trainer(self.net_parameters, _optimizer(training.rule))
        self.steps = 0

        inside = training.rule in (Rule.adagrad, Rule.rmsprop)
        note = "gluon's optimizers round the rate and 1/batch to float32."
        note += " Its Adagrad and RMSProp add epsilon inside the square root." * inside
        self.deviation = Deviation(note, float32_settings=True, epsilon_inside_root=inside)

    def run(self, batches: Host, rate: float) -> None:
        self.trainer.set_learning_rate(rate)
        for rows in nd.array(batches, dtype="int64"):
            X, y = nd.take(self.X.nd, rows), nd.take(self.y.nd, rows)
            with autograd.record():
                loss = self.loss(self.net(X), y)
            loss.backward()
            self.steps += 1
            if self.training.clip:  # Trainer's own clip_gradient clips each element apart
                sums = [parameter.grad() for parameter in self.net_parameters]
                limit = self.training.clip * len(rows)
                shortened = clipped(self.ops, [Operand(total) for total in sums], limit)
                for total, short in zip(sums, shortened, strict=True):
                    total[:] = short.nd
            if self.training.rule == Rule.adam:  # MXNet adds epsilon before correcting for bias
                adam = self.trainer.optimizer
                adam.epsilon = EPSILON * math.sqrt(1 - adam.beta2**self.steps)
            self.trainer.step(len(rows))


class Momentum(mx.optimizer.SGD):  # type: ignore[misc]
    """MXNet keeps the rate inside the velocity, so a new rate has to rescale that."""

    def __init__(self) -> None:
        super().__init__(momentum=MOMENTUM)
        self.velocities: list[Any] = []

    def create_state(self, index: int, weight: Any) -> Any:
        self.velocities.append(super().create_state(index, weight))
        return self.velocities[-1]

    def set_learning_rate(self, rate: float) -> None:
        for velocity in self.velocities:
            velocity *= rate / self.learning_rate
        super().set_learning_rate(rate)


class AdaGrad(mx.optimizer.AdaGrad):  # type: ignore[misc]
    """MXNet's own keeps its history in float32, and then fails on float64 weights."""

    def create_state(self, index: int, weight: Any) -> Any:
        return nd.zeros_like(weight)


class RMSProp(mx.optimizer.RMSProp):  # type: ignore[misc]
    """As with AdaGrad."""

    def create_state(self, index: int, weight: Any) -> Any:
        return (nd.zeros_like(weight),)


def _optimizer(rule: Rule) -> Any:
    # Rounded here, so that Adam's bias correction uses the decays that its float32 kernel does.
    beta1, beta2 = np.array(ADAM_DECAYS, "float32").tolist()
    optimizers = {
        Rule.sgd: mx.optimizer.SGD(),
        Rule.momentum: Momentum(),
        Rule.adagrad: AdaGrad(eps=ADAGRAD_EPSILON**2),
        Rule.rmsprop: RMSProp(gamma1=RMSPROP_DECAY, epsilon=EPSILON**2),
        Rule.adam: mx.optimizer.Adam(beta1=beta1, beta2=beta2),
    }
    return optimizers[rule]


class FusedRunner(GatheredRunner):
    """Each operator is a `gemm`, which multiplies, scales and adds in one call."""

    def descend_plainly(self, X: Array, y: Array, scale: float) -> None:
        gemm, (count, size, _) = nd.linalg.gemm, X.shape
        coef, *intercept = (part.nd.reshape(-1, 1) for part in self.weights)
        ones = nd.ones((size, 1), dtype=self.ops.dtype)
        for batch, targets in zip(X.nd, y.nd.reshape(count, size, 1), strict=True):
            residuals = gemm(batch, coef, targets, beta=-1)
            if intercept:
                residuals = gemm(ones, intercept[0], residuals)
                intercept[0] = gemm(ones, residuals, intercept[0], transpose_a=True, alpha=-scale)
            coef = gemm(batch, residuals, coef, transpose_a=True, alpha=-scale)
        self.weights = [Operand(part.reshape(-1)) for part in (coef, *intercept)]

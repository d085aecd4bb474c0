"""SGD in MXNet: with autograd, with gluon, and with fused products."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import mxnet as mx
from mxnet import autograd, gluon, nd

from linbench.arrays import Array, Host
from linbench.models.network import MLP
from linbench.solvers.backend import Unavailable
from linbench.solvers.methods import Rule
from linbench.solvers.result import Deviation
from linbench.solvers.sgd.rules import clipped
from linbench.solvers.sgd.runners import Runner, SteppedRunner, Training
from linbench.solvers.sgd.tuned import GatheredRunner

from .operand import Operand
from .optimizers import DECAYED_BY_HAND, make_optimizer


class Logistic(gluon.loss.SigmoidBinaryCrossEntropyLoss):  # type: ignore[misc]
    """gluon's gradient is off by 1/2 at a logit of exactly zero, where a linear model starts."""

    def hybrid_forward(self, F: Any, logits: Any, *rest: Any) -> Any:
        return super().hybrid_forward(F, logits + 1e-30, *rest)


# gluon's own for each loss, given the number of outputs, over which L2Loss takes a mean.
LOSSES: dict[str, Any] = {
    "squared": lambda outputs: gluon.loss.L2Loss(weight=outputs),
    "logistic": lambda _: Logistic(),
    "softmax": lambda _: gluon.loss.SoftmaxCrossEntropyLoss(sparse_label=False),
}


def gluon_loss(runner: Runner) -> Any:
    if runner.loss.name not in LOSSES:
        raise Unavailable(f"gluon has no {runner.loss.name} loss of its own")
    return LOSSES[runner.loss.name](runner.y.shape[1])


def penalty(runner: Runner) -> Any:
    pairs = zip(runner.layers, runner.penalties, strict=True)
    return sum((weight.nd.square() * strength.nd).sum() for (weight, _), strength in pairs) / 2


class AutogradRunner(SteppedRunner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.criterion = gluon_loss(self)
        for array in self.arrays:
            array.nd.attach_grad()

    def gradients(self, X: Array, y: Array, weights: Array | None) -> list[Array]:
        with autograd.record():
            outputs = X.nd
            for depth, (weight, bias) in enumerate(self.layers):
                if depth > 0 and isinstance(self.model, MLP):
                    outputs = nd.Activation(outputs, self.model.activation)
                dense = partial(nd.FullyConnected, num_hidden=len(weight), no_bias=bias is None)
                outputs = dense(outputs, weight.nd, None if bias is None else bias.nd)
            losses = self.criterion(outputs, y.nd, None if weights is None else weights.nd)
            total = losses.mean()
            if self.penalties:
                total = total + penalty(self)
        total.backward()
        return [Operand(array.nd.grad) for array in self.arrays]

    def step(self, gradients: list[Array], rate: float) -> None:
        """In place, as the gradients are attached to these arrays."""
        if self.training.steps_plainly:
            for array, gradient in zip(self.arrays, gradients, strict=True):
                nd.elemwise_sub(array.nd, rate * gradient.nd, out=array.nd)
            return
        moved = self.optimizer.step(self.arrays, gradients, rate)
        for array, new in zip(self.arrays, moved, strict=True):
            new.nd.copyto(array.nd)


class GluonRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.net, start, self.layers = gluon.nn.Sequential(), self.layers, []
        for depth, (weight, bias) in enumerate(start, 1):
            activation = None
            if isinstance(self.model, MLP) and depth < len(start):
                activation = self.model.activation
            dense = gluon.nn.Dense(
                len(weight),
                activation=activation,
                use_bias=bias is not None,
                in_units=weight.shape[1],
                dtype=self.ops.dtype,
            )
            dense.initialize(mx.init.Zero())
            dense.weight.set_data(weight.nd)
            if bias is not None:
                dense.bias.set_data(bias.nd)
                bias = Operand(dense.bias.data())
            self.net.add(dense)
            self.layers.append((Operand(dense.weight.data()), bias))
        self.net_parameters = list(self.net.collect_params().values())
        self.criterion = gluon_loss(self)
        self.trainer = gluon.Trainer(self.net_parameters, make_optimizer(self.recipe))
        self.steps = 0

        inside = self.recipe.rule in (Rule.adagrad, Rule.rmsprop)
        note = "gluon's optimizers round the rate and 1/batch to float32."
        if inside:
            note += " Its Adagrad and RMSProp add epsilon inside the square root."
        self.deviation = Deviation(note, float32_settings=True, epsilon_inside_root=inside)

    def run(self, batches: Host, rate: float) -> None:
        self.trainer.set_learning_rate(rate)
        for rows in nd.array(batches, dtype="int64"):
            X, y = nd.take(self.X.nd, rows), nd.take(self.y.nd, rows)
            weights = None if self.row_weights is None else nd.take(self.row_weights.nd, rows)
            with autograd.record():
                losses = self.criterion(self.net(X), y, weights)  # one for each row
                if self.penalties:
                    losses = losses + penalty(self)
            losses.backward()
            self.steps += 1
            if self.recipe.clip:  # Trainer's own clip_gradient clips each element apart
                sums = [parameter.grad() for parameter in self.net_parameters]
                limit = self.recipe.clip * len(rows)
                shortened = clipped(self.ops, [Operand(total) for total in sums], limit)
                for total, short in zip(sums, shortened, strict=True):
                    total[:] = short.nd
            if self.recipe.weight_decay and self.recipe.rule in DECAYED_BY_HAND:
                for parameter in self.net_parameters:
                    parameter.grad()[:] += self.recipe.weight_decay * len(rows) * parameter.data()
            if self.recipe.rule == Rule.adam:  # MXNet adds epsilon before correcting for bias
                adam = self.trainer.optimizer
                adam.epsilon = self.recipe.epsilon * math.sqrt(1 - adam.beta2**self.steps)
            self.trainer.step(len(rows))


class FusedRunner(GatheredRunner):
    """In plain regression each operator is a `gemm`, which multiplies, scales and adds at once."""

    def descend_plainly(self, X: Array, y: Array, scale: float) -> None:
        gemm, (count, size, _) = nd.linalg.gemm, X.shape
        ((weight, bias),) = self.layers
        coef = weight.nd.reshape(-1, 1)
        level = None if bias is None else bias.nd.reshape(1, 1)
        ones = nd.ones((size, 1), dtype=self.ops.dtype)
        for batch, targets in zip(X.nd, y.nd.reshape(count, size, 1), strict=True):
            residuals = gemm(batch, coef, targets, beta=-1)
            if level is not None:
                residuals = gemm(ones, level, residuals)
                level = gemm(ones, residuals, level, transpose_a=True, alpha=-scale)
            coef = gemm(batch, residuals, coef, transpose_a=True, alpha=-scale)
        bias = None if level is None else Operand(level.reshape(-1))
        self.layers = [(Operand(coef.reshape(1, -1)), bias)]

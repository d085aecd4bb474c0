"""SGD in PyTorch: with autograd, with torch.nn and torch.optim, and with fused products."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import nn, optim
from torch.nn import functional

from linbench.arrays import Array, Host
from linbench.models.network import MLP
from linbench.models.parameters import as_layers
from linbench.solvers.backend import Unavailable
from linbench.solvers.methods import Rule
from linbench.solvers.sgd.rules import Recipe, clipped
from linbench.solvers.sgd.runners import Runner, SteppedRunner, Training
from linbench.solvers.sgd.tuned import GatheredRunner

# PyTorch's own function for each loss, and the factor that makes it ours.
LOSSES: dict[str, tuple[Any, float]] = {
    "squared": (functional.mse_loss, 0.5),
    "logistic": (functional.binary_cross_entropy_with_logits, 1.0),
    "softmax": (functional.cross_entropy, 1.0),
}
ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


def objective(runner: Runner, outputs: Array, y: Array, weights: Array | None) -> Array:
    """The batch's mean loss, plus the penalty on the runner's layers."""
    if runner.loss.name not in LOSSES:
        raise Unavailable(f"torch has no {runner.loss.name} loss of its own")
    criterion, factor = LOSSES[runner.loss.name]
    if weights is None:
        total = criterion(outputs, y, reduction="sum")
    else:
        total = (criterion(outputs, y, reduction="none").reshape(len(y), -1) * weights).sum()
    total = total * (factor / len(y))
    for (weight, _), penalty in zip(runner.layers, runner.penalties, strict=False):
        total = total + (penalty * weight.square()).sum() / 2
    return total


class AutogradRunner(SteppedRunner):
    def gradients(self, X: Array, y: Array, weights: Array | None) -> list[Array]:
        parameters = [array.detach().requires_grad_() for array in self.arrays]
        self.layers = as_layers(parameters, self.biased)
        outputs = functional.linear(X, *self.layers[0])
        for layer in self.layers[1:]:
            assert isinstance(self.model, MLP)
            outputs = functional.linear(self.model.activate(self.fn, outputs), *layer)
        return list(torch.autograd.grad(objective(self, outputs, y, weights), parameters))


class ModuleRunner(Runner):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.net, start, self.layers = nn.Sequential(), self.layers, []
        for weight, bias in start:
            if self.layers and isinstance(self.model, MLP):
                self.net.append(ACTIVATIONS[self.model.activation]())
            # Built without values, so that the caller's random generator is left alone.
            linear: Any = nn.Linear(weight.shape[1], len(weight), bias is not None, device="meta")
            linear.weight = nn.Parameter(weight)
            linear.bias = None if bias is None else nn.Parameter(bias)
            self.net.append(linear)
            self.layers.append((linear.weight, linear.bias))
        self.optimizer = _optimizer(self.recipe, list(self.net.parameters()))

    def run(self, batches: Host, rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate
        for rows in self.ops.array(batches):
            self.optimizer.zero_grad()
            weights = None if self.row_weights is None else self.row_weights[rows]
            objective(self, self.net(self.X[rows]), self.y[rows], weights).backward()
            if self.recipe.clip:  # clip_grad_norm_ would add 1e-6 to the norm
                parameters = list(self.net.parameters())
                shortened = clipped(self.ops, [each.grad for each in parameters], self.recipe.clip)
                for parameter, gradient in zip(parameters, shortened, strict=True):
                    parameter.grad = gradient
            self.optimizer.step()


def _optimizer(recipe: Recipe, parameters: list[Array]) -> Any:
    adam: Any = {"betas": (recipe.beta1, recipe.beta2), "eps": recipe.epsilon}
    optimizers: dict[Rule, Any] = {
        Rule.sgd: optim.SGD,
        Rule.momentum: partial(optim.SGD, momentum=recipe.momentum),
        Rule.nesterov: partial(optim.SGD, momentum=recipe.momentum, nesterov=recipe.momentum > 0),
        Rule.adagrad: partial(optim.Adagrad, eps=recipe.epsilon),
        Rule.rmsprop: partial(optim.RMSprop, eps=recipe.epsilon),
        Rule.adam: partial(optim.Adam, **adam),
        Rule.adamw: partial(optim.AdamW, **adam),
    }
    return optimizers[recipe.rule](parameters, weight_decay=recipe.weight_decay)


class FusedRunner(GatheredRunner):
    """Skips autograd's bookkeeping. In plain regression, each product is fused with its update."""

    def run(self, batches: Host, rate: float) -> None:
        with torch.inference_mode():
            super().run(batches, rate)

    def descend_plainly(self, X: Array, y: Array, scale: float) -> None:
        ((weight, bias),) = self.layers
        coef, ones = weight[0], y.new_ones(1, y.shape[1])
        for batch, transposed, targets in zip(X, X.mT, y, strict=True):
            residuals = torch.addmv(targets, batch, coef, beta=-1)
            if bias is not None:
                residuals += bias
                bias.addmv_(ones, residuals, alpha=-scale)
            coef.addmv_(transposed, residuals, alpha=-scale)

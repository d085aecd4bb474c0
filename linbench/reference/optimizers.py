"""PyTorch's update rules and the default rates, from their documented definitions."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Host
from linbench.reference.problem import LOSSES, Problem
from linbench.solvers.methods import SGD


class Optimizer:
    """For one flat vector of parameters."""

    def __init__(self, method: SGD, epsilon_inside_root: bool) -> None:
        self.method, self.name, self.inside = method, method.optimizer, epsilon_inside_root
        self.epsilon = method.eps or (1e-10 if self.name == "adagrad" else 1e-8)
        default_decay = 0.01 if self.name == "adamw" else 0.0
        self.decay = default_decay if method.weight_decay is None else method.weight_decay
        self.mean = self.squares = np.zeros(1)
        self.steps = 0

    def step(self, w: Host, g: Host, rate: float) -> Host:
        self.steps += 1
        if self.method.clip and np.linalg.norm(g) > self.method.clip:
            g = g * self.method.clip / np.linalg.norm(g)
        if self.name == "adamw":
            w = w - rate * self.decay * w
        elif self.decay:
            g = g + self.decay * w
        return w - rate * self._direction(g)

    def _direction(self, g: Host) -> Host:
        if self.name == "sgd":
            return g
        if self.name in ("momentum", "nesterov"):
            self.mean = self.method.momentum * self.mean + g
            return self.mean if self.name == "momentum" else g + self.method.momentum * self.mean
        if self.name == "adagrad":
            self.squares = self.squares + g**2
            return np.asarray(g / self._root(self.squares))
        if self.name == "rmsprop":
            self.squares = 0.99 * self.squares + 0.01 * g**2
            return np.asarray(g / self._root(self.squares))
        if self.name in ("adam", "adamw"):
            first, second = self.method.betas
            self.mean = first * self.mean + (1 - first) * g
            self.squares = second * self.squares + (1 - second) * g**2
            spread = self._root(self.squares / (1 - second**self.steps))
            return np.asarray(self.mean / (1 - first**self.steps) / spread)
        raise ValueError(f"the reference has no {self.name} optimizer")

    def _root(self, squares: Host) -> Host:
        if self.inside:
            return np.asarray(np.sqrt(squares + self.epsilon**2))
        return np.asarray(np.sqrt(squares) + self.epsilon)


def default_rates(problem: Problem, method: SGD, epochs: int, most_penalty: float) -> Host:
    """As docs/sgd.md defines them, for prepared data."""
    objective, (rows, features) = problem.objective, problem.X.shape
    constant, progress = float(objective.intercept), (np.arange(epochs) + 0.5) / epochs
    lengths = (problem.X**2).sum(axis=1) * problem.shares
    trace = lengths.mean() + constant
    adam = 0.02, 1e-4
    adaptive = {"adagrad": (0.5, 0.03), "rmsprop": (0.01, 1e-4), "adam": adam, "adamw": adam}
    if method.optimizer in adaptive:
        (share, final), size = adaptive[method.optimizer], 0.3
        if objective.is_linear:
            at_zero = problem.value(problem.start)
            stiffness = (trace or 1) / (features + constant) + most_penalty
            size = np.sqrt(2 * at_zero / stiffness) or 1
        return np.asarray(share * size * final ** (progress**3) * (1 - progress))
    curvature = 4.0
    if objective.is_linear:
        longest = (
            np.linalg.norm(lengths / (trace or 1), 4) * trace + constant * problem.shares.max()
        )
        length = max(trace, longest / min(method.batch_size or rows, rows)) or 1
        curvature = length * LOSSES[objective.loss.name][1]
    curvature += most_penalty + (method.weight_decay or 0)
    share = 1 - method.momentum if method.optimizer in ("momentum", "nesterov") else 1
    return np.asarray(share / curvature * (1 - progress))

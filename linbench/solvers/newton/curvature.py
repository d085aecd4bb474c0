"""The inverse of a Hessian, kept up to date from the gradients that follow it (L-BFGS)."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Host
from linbench.solvers.backend import Backend


class Curvature:
    def __init__(self, ops: Backend, hessian: Host) -> None:
        self.moves: list[tuple[Host, Host]] = []  # each step, and how it changed the gradient
        self.scales = np.maximum(hessian.diagonal(), ops.eps**2) ** -0.5
        with ops.host_factoring(len(hessian)):
            self.factor = _damped_factor(ops, hessian * self.scales * self.scales[:, None])

    def learn(self, step: Host, change: Host) -> None:
        if step @ change > 0:
            self.moves.append((step, change))

    def step(self, gradient: Host) -> Host:
        """To the lowest point of the quadratic that has this gradient."""
        result, shares = -gradient, []
        for step, change in reversed(self.moves):
            shares.append(step @ result / (step @ change))
            result = result - shares[-1] * change
        result = self.scales * (self.factor @ (self.scales * result) @ self.factor)
        for (step, change), share in zip(self.moves, reversed(shares), strict=True):
            result = result + (share - change @ result / (step @ change)) * step
        return result


def _damped_factor(ops: Backend, scaled: Host) -> Host:
    """Rounding can leave a flat direction curved the wrong way, so add the least that mends it."""
    damping = 10 * ops.eps
    while damping < len(scaled):
        if (factor := ops.inverse_cholesky(scaled + damping * np.eye(len(scaled)))) is not None:
            return factor
        damping *= 10
    raise ValueError(f"the loss's curvature is not finite in {ops.dtype}; rescale the data")

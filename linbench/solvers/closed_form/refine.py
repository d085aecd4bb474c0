"""Iterative refinement, with the gradient in as much precision as the problem needs."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from linbench.arrays import Host
from linbench.solvers.closed_form.equations import Equations
from linbench.solvers.closed_form.factor import Factor
from linbench.solvers.closed_form.slices import (
    MAX_SLICES,
    bits_a_slice,
    precise_gradients,
    two_sum,
)
from linbench.solvers.columns import Columns, measure
from linbench.solvers.problem import Problem

EPS = 2.0**-52
MAX_STEPS = 12
TARGETS_A_PASS = 32  # whose residuals, in slices, still fit in cache


@dataclass
class Refinement:
    """One target's parameters (coefficients, then intercept) as pairs of floats, high + low."""

    target: int
    columns: Columns  # the features', with any penalty, and this target's
    factor: Factor
    high: Host
    loss: float  # the error of `high` at the start, in roundings
    tolerance: float

    def __post_init__(self) -> None:
        columns = self.columns
        self.low, self.last_size = np.zeros(len(self.high)), math.inf
        self.used = used = np.append(
            self.factor.inverse.any(axis=1), columns.centred_squares[-1] > 0
        )
        self.offset = math.sqrt((columns.squares[used] / columns.shifted_squares[used]).max())

    def slices_needed(self, squares: Host) -> int:
        """For grids that are made for columns with these sums of squares."""
        columns, features = self.columns, len(self.high) - 1
        own = np.append(squares[:features], squares[features + self.target])
        slack = math.sqrt(max(1, (own[self.used] / columns.squares[self.used]).max()))
        # The gradient's rounding errors are magnified as the solution's were, but average out.
        noise = max(self.loss, 1) * self.offset * slack / math.sqrt(columns.rows)
        noise *= EPS / self.tolerance
        bits = bits_a_slice(columns.rows, features)
        return 0 if noise < 4 else min(MAX_SLICES, math.ceil((math.log2(noise) + 8) / bits))

    def step(self, gradient: Host, penalty: Host | None, intercept: bool) -> bool:
        """Correct the parameters, and say whether another step is worth taking."""
        factor, means, mass = self.factor, self.columns.means[:-1], self.columns.mass
        if penalty is not None:
            gradient[:-1] -= penalty * self.high[:-1] + penalty * self.low[:-1]
        total = gradient[-1] if intercept else 0.0
        projected = (gradient[:-1] - means * total) @ factor.inverse
        size = math.hypot(np.linalg.norm(projected), total / math.sqrt(mass))
        if not size < self.last_size:
            return False
        step = factor.inverse @ projected
        correction = np.append(step, total / mass - means @ step)
        self.high, self.low = two_sum(self.high, self.low + correction)
        norms = np.sqrt(np.append(self.columns.squares[:-1], mass))
        scaled = np.abs(self.high * norms)[np.append(self.used[:-1], intercept)]
        # Each parameter should be right, down to those a millionth of the largest.
        wanted = self.tolerance * max(scaled.min(), 1e-6 * scaled.max())
        contraction = 4 * (factor.error + EPS * self.offset * math.sqrt(factor.growth))
        left = contraction * size * math.sqrt(factor.growth) * self.offset
        is_shrinking, self.last_size = 2 * size <= self.last_size, size
        return bool(left > wanted and is_shrinking)


def refine(equations: Equations, refinements: list[Refinement]) -> None:
    """Take their steps together, so that the targets share each pass."""
    ops, table = equations.ops, equations.table
    penalty, intercept, squares = equations.penalty, equations.intercept, table.columns.squares
    if table.weighted:  # the grids must hold every row, however little it counts
        count = len(table.columns.cross)
        y = table.y[:, 0] if count == 1 else table.y[:, :count]
        unweighted = measure(ops, Problem(table.X, y), intercept=False)
        squares = unweighted.columns.squares * unweighted.units**2
    for start in range(0, len(refinements), TARGETS_A_PASS):
        going = refinements[start : start + TARGETS_A_PASS]
        slices = max(each.slices_needed(squares) for each in going)
        for _ in range(MAX_STEPS):
            targets = [each.target for each in going]
            high, low = np.array([[each.high, each.low] for each in going]).swapaxes(0, 1)
            gradients = precise_gradients(ops, table, squares, targets, high, low, slices)
            pairs = zip(going, gradients, strict=True)
            going = [each for each, gradient in pairs if each.step(gradient, penalty, intercept)]
            if not going:
                break

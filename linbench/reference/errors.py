"""How far two sets of parameters are apart, whatever the units of the data."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from linbench.arrays import Host
from linbench.reference.problem import Matrices, Problem
from linbench.reference.units import standardize


class Ruler:
    def __init__(self, problem: Problem, eps: float) -> None:
        self.problem, self.eps = problem, eps
        X = problem.X[:: max(1, len(problem.X) // 10_000)]
        _, means, self.spreads = standardize(X, problem.objective.intercept)
        self.sizes = np.append(np.hypot(means, self.spreads), 1)

    @np.errstate(all="ignore")
    def error(self, layers: Matrices, reference: Matrices) -> float:
        return self.size([a - b for a, b in zip(layers, reference, strict=True)], reference)

    @np.errstate(all="ignore")
    def size(self, differences: Matrices, reference: Matrices) -> float:
        """The largest relative error of a layer, or of a linear regression's target.

        Each column counts at unit size. The first layer's weights are also compared alone, by
        their columns' spreads: a large offset in one would else hide any error in the others.
        """
        pairs = zip(differences[1:], reference[1:], strict=True)
        errors = [relative(difference, norm(layer)) for difference, layer in pairs]
        for outputs, floor in self._yardsticks:
            difference, layer = differences[0][outputs], reference[0][outputs]
            for scales in self.sizes, np.append(self.spreads, 0):
                errors.append(relative(difference * scales, max(norm(layer * scales), floor)))
        return max(errors)

    @cached_property
    def _yardsticks(self) -> list[tuple[slice, float]]:
        """For each group of outputs, a weight that chance could give where true ones are 0."""
        chance = 0.01 / math.sqrt(len(self.problem.y))
        if not self.problem.objective.is_least_squares:
            return [(slice(None), chance)]
        floors = []
        for y in (each.y for each in self.problem.targets()):
            size = math.sqrt(np.mean(y**2))
            floors.append(max(self.eps * size, chance * (float(y.std()) or size)))
        return [(slice(k, k + 1), floor) for k, floor in enumerate(floors)]


def norm(values: Host) -> float:
    return math.hypot(*values.ravel().tolist())


def relative(difference: Host, size: float) -> float:
    error = norm(difference)
    if error == 0:
        return 0.0
    return error / size if size and math.isfinite(error) else math.inf


def digits(error: float) -> float:
    """Correct digits for a relative error, from 0 to 16."""
    return round(-math.log10(min(1.0, max(error, 1e-16))), 2) + 0.0

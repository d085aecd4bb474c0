"""How the new script's gradient follows from the old one's, if it does.

Equivalent losses differ by a factor, and by a penalty that the other script leaves to its
optimizer. What remains is rounding.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbench.arrays import Host
from linbench.ports.scripts.values import norm


@dataclass(frozen=True)
class Relation:
    factor: float
    penalties: tuple[float, ...]  # new = factor * old + penalty * parameter, for each tensor

    def new_from(self, old: Sequence[Host], values: Sequence[Host]) -> list[Host]:
        parts = zip(old, values, self.penalties, strict=True)
        return [self.factor * g + d * value if d else self.factor * g for g, value, d in parts]

    def old_from(self, new: Sequence[Host], values: Sequence[Host]) -> list[Host]:
        inverse = Relation(1 / self.factor, tuple(-d / self.factor for d in self.penalties))
        return inverse.new_from(new, values)


@dataclass
class Gradients:
    """Both scripts', at the same parameters."""

    old: Sequence[Host]
    new: Sequence[Host]
    values: Sequence[Host]
    noise: Host  # in a coordinate of each old tensor: rounding of terms that cancel

    def errors(self, relation: Relation) -> Host:
        """Of each tensor, beyond the noise, relative to its length."""
        errors = []
        derived = relation.new_from(self.old, self.values)
        for expected, found, noise in zip(derived, self.new, self.noise, strict=True):
            rest = norm(found - expected) - abs(relation.factor) * noise * found.size**0.5
            errors.append(rest / max(norm(found), norm(expected)) if not rest <= 0 else 0.0)
        return np.where(np.isnan(errors), math.inf, errors)

    def fitted(self, tensors: Sequence[int]) -> Relation | None:
        """The closest on these tensors. A penalty must account for most of what is left."""
        factor = self._factor(tensors, beside_values=False)
        if not factor:
            return None
        plain = Relation(factor, (0.0,) * len(self.old))
        # With two numbers or fewer, any gradient is a multiple plus a penalty.
        sizable = [i for i in tensors if self.values[i].size > 2 and self.values[i].any()]
        factor = self._factor(sizable, beside_values=True)
        if not factor:
            return plain
        largest = max(sizable, key=lambda i: self.values[i].size)
        rests = [new - factor * old for old, new in zip(self.old, self.new, strict=True)]
        penalty = _multiple(rests[largest], self.values[largest])
        left = [
            norm(rest - penalty * value) for rest, value in zip(rests, self.values, strict=True)
        ]
        if not 3 * left[largest] < norm(self.new[largest] - plain.factor * self.old[largest]):
            return plain
        helps = [after < norm(rest) for after, rest in zip(left, rests, strict=True)]
        return Relation(factor, tuple(penalty if each else 0.0 for each in helps))

    def _factor(self, tensors: Sequence[int], beside_values: bool) -> float:
        products = squares = 0.0
        for i in tensors:
            old, new = self.old[i].astype(float), self.new[i].astype(float)
            if beside_values:
                old -= _multiple(old, self.values[i]) * self.values[i]
                new -= _multiple(new, self.values[i]) * self.values[i]
            products, squares = products + old @ new, squares + old @ old
        factor = products / squares if squares else 0.0
        return float(factor) if math.isfinite(factor) else 0.0


def _multiple(vector: Host, of: Host) -> float:
    of = of.astype(float)
    return float(vector @ of / (of @ of))

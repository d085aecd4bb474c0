"""Products of features, as `--degree` makes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from linbench.arrays import Host


@dataclass(frozen=True)
class Powers:
    degree: int
    centres: tuple[float, ...]  # taken from each feature first
    intercept: bool = True

    def terms(self) -> list[Counter[tuple[int, float]]]:
        """Each product, as the power of each feature and its centre."""
        terms, centres = [], self.centres
        for power in range(1, self.degree + 1):
            for first, *rest in combinations_with_replacement(range(len(centres)), power):
                # Without an intercept, one factor stays as it is, so the curve passes through 0.
                leading = first, centres[first] if self.intercept else 0.0
                terms.append(Counter([leading, *((index, centres[index]) for index in rest)]))
        return terms

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        def factor(index: int, centre: float, power: int) -> str:
            signed = f"{-centre:+}".removesuffix(".0")
            name = f"({features[index]}{signed})" if centre else features[index]
            return f"{name}^{power}" if power > 1 else name

        return tuple(
            "*".join(factor(*base, power) for base, power in term.items()) for term in self.terms()
        )

    def expand(self, X: Host) -> Host:
        terms = self.terms()
        expanded = np.ones((len(X), len(terms)), order="F")
        with np.errstate(over="ignore", invalid="ignore"):
            for column, term in zip(expanded.T, terms, strict=True):
                for (index, centre), power in term.items():
                    column *= (X[:, index] - centre) ** power
        if not np.isfinite(expanded).all():
            raise ValueError(f"--degree {self.degree} overflows float64 on this data")
        return expanded

"""Data to fit, with names."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.datasets.frames import read_frame
from linbench.models.losses import LabelLoss
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.solvers.inputs import as_problem, require_finite
from linbench.solvers.labels import number_labels
from linbench.solvers.problem import as_weights


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    X: Host  # rows by features, in either memory order
    y: Host  # a vector, or rows by targets
    features: tuple[str, ...]
    target: str = "y"
    notes: tuple[str, ...] = ()  # what reading left out or encoded, as sentences for the user
    held_out: tuple[Host, Host] | None = None  # X and y of rows that are not trained on
    incomplete_rows: int = 0  # how many reading left out for their missing values
    weights: Host | None = None
    held_out_weights: Host | None = None
    classes: tuple[str, ...] = ()  # if y holds positions among these
    targets: tuple[str, ...] = ()  # each column's name, if y has several

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any, objective: Objective = LEAST_SQUARES, weights: Any = None
    ) -> Dataset:
        X = read_frame(X, [y, weights], "float64", objective.intercept)[0]
        classes: tuple[str, ...] = ()
        if isinstance(objective.loss, LabelLoss):
            y, labels = number_labels(y)
            objective.loss.targets(y, len(labels))  # which refuses too many classes
            classes = tuple(map(str, labels))
        X, y = as_problem(X, y, np.dtype("float64"))
        require_finite(X, "X")
        require_finite(y, "y")
        names = tuple(f"x{j + 1}" for j in range(X.shape[1]))
        return cls(
            "data", X, y, names, weights=as_weights(weights, len(y), X.dtype), classes=classes
        )

    def rows(self, chosen: Host) -> Dataset:
        weights = None if self.weights is None else self.weights[chosen]
        return replace(self, X=self.X[chosen], y=self.y[chosen], weights=weights)

    @cached_property
    def digest(self) -> str:
        """Names the content, whatever the file, the columns' names or the memory order."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        weights = () if self.weights is None else (self.weights,)
        for values in (self.X, self.y, *(self.held_out or ()), *weights):
            for start in range(0, len(values), 1 << 14):
                digest.update(np.ascontiguousarray(values[start : start + (1 << 14)], float).data)
        return digest.hexdigest()[:16]

"""Data to fit, with names."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.datasets.frames import FrameEncoder, read_frame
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
    encoder: FrameEncoder | None = None  # from a table's columns, if they are not the features

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any, objective: Objective = LEAST_SQUARES, weights: Any = None
    ) -> Dataset:
        X, encoder = read_frame(X, [y, weights], "float64", objective.intercept)
        classes: tuple[str, ...] = ()
        if isinstance(objective.loss, LabelLoss):
            y, labels = number_labels(y)
            objective.loss.targets(y, len(labels))  # which refuses too many classes
            classes = tuple(map(str, labels))
        X, y = as_problem(X, y, np.dtype("float64"))
        require_finite(X, "X")
        require_finite(y, "y")
        unnamed = (f"x{j + 1}" for j in range(X.shape[1]))
        names = tuple(map(str, encoder.features if encoder else unnamed))
        return cls(
            "data", X, y, names, weights=as_weights(weights, len(y), X.dtype), classes=classes
        )

    @classmethod
    def if_given(
        cls, X: Any, y: Any, objective: Objective = LEAST_SQUARES, weights: Any = None
    ) -> Dataset | None:
        if (X is None) != (y is None) or (X is None and weights is not None):
            raise ValueError("give both X and y, or neither")
        return None if X is None else cls.from_arrays(X, y, objective, weights)

    @property
    def labels(self) -> Host:
        """The classes, as whole numbers if that is what they spell."""
        are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,14}", label) for label in self.classes)
        return np.array(self.classes).astype(int if are_whole else str)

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

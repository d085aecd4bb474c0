"""A regression problem, with names."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linbench.datasets.frames import read_frame
from linbench.solvers.backend import Host
from linbench.solvers.inputs import as_problem, require_finite


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    X: Host  # rows by features, in either memory order
    y: Host
    features: tuple[str, ...]
    target: str = "y"
    notes: tuple[str, ...] = ()  # what reading left out or encoded, as sentences for the user
    held_out: tuple[Host, Host] | None = None  # X and y of rows that are not trained on
    incomplete_rows: int = 0  # how many reading left out for their missing values

    @classmethod
    def from_arrays(cls, X: Any, y: Any, intercept: bool = True) -> Dataset:
        X = read_frame(X, y, "float64", intercept)[0]
        X, y = as_problem(X, y, np.dtype("float64"))
        require_finite(X, "X")
        require_finite(y, "y")
        return cls("data", X, y, tuple(f"x{j + 1}" for j in range(X.shape[1])))

    @cached_property
    def digest(self) -> str:
        """Names the content, whatever the file, the columns' names or the memory order."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        for values in (self.X, self.y, *(self.held_out or ())):
            for start in range(0, len(values), 1 << 14):
                digest.update(np.ascontiguousarray(values[start : start + (1 << 14)], float).data)
        return digest.hexdigest()[:16]

"""What a fit returns, or raises."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linbench.solvers.backend import Host
from linbench.solvers.inputs import as_features, require_finite


class FitWarning(UserWarning):
    """The fit is usable, but is one of many solutions or stopped short of the optimum."""


class DivergenceError(ArithmeticError):
    """SGD blew up. `losses` and `path` hold the epochs that ran, if history was kept."""

    def __init__(self, message: str, epoch: int, losses: Host, path: Host) -> None:
        super().__init__(message)
        self.epoch, self.losses, self.path = epoch, losses, path

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.epoch, self.losses, self.path)


@dataclass(frozen=True)
class Deviation:
    """How a framework's own optimizer departs from the shared rule. Checks allow for just this."""

    note: str = ""
    float32_settings: bool = False
    epsilon_inside_root: bool = False


@dataclass(eq=False)
class Fit:
    """A fitted model, in the units of the user's data."""

    coef: Host
    intercept: float
    status: str = "solved"
    rank: int | None = None  # closed form only
    epochs: int = 0
    losses: Host = field(default_factory=lambda: np.empty(0), repr=False)
    path: Host = field(default_factory=lambda: np.empty((0, 0)), repr=False)
    techniques: tuple[str, ...] = field(default=(), repr=False)  # such as "refinement"
    deviation: Deviation = field(default=Deviation(), repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)
    features: tuple[Any, ...] | None = field(default=None, repr=False)  # names, from a DataFrame
    encoder: Callable[[Any], Any] | None = field(default=None, repr=False)  # table to features

    def predict(self, X: Any) -> Host:
        """Predictions for rows of features. A table's columns are matched by name."""
        X = self.encoder(X) if self.encoder else X
        rows = as_features(X, np.dtype("float64"))
        if np.ndim(X) == 1 and len(self.coef) > 1:
            rows = rows.T
        if rows.shape[1] != len(self.coef):
            raise ValueError(f"X has {rows.shape[1]} features, but the model has {len(self.coef)}")
        predictions: Host = rows @ self.coef + self.intercept
        if not np.isfinite(predictions).all():
            require_finite(rows, "X")
        return predictions

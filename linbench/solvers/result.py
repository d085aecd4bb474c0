"""What a fit returns, or raises."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.models.functions import HOST_FUNCTIONS
from linbench.models.losses import LabelLoss
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.solvers.inputs import as_features, require_finite


class FitWarning(UserWarning):
    """The fit is usable, but is one of many solutions, has no optimum, or ignored a setting."""


class TooManyParameters(ValueError):
    """The model is too large for Newton's method."""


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
    """A solver's result, in the units of the user's data."""

    layers: list[tuple[Host, Host]]  # weights of outputs by inputs, and biases
    objective: Objective = LEAST_SQUARES
    status: str = "solved"
    rank: int | None = None  # of the features, from a closed form with no penalty
    epochs: int = 0
    losses: Host = field(default_factory=lambda: np.empty(0))
    path: Host = field(default_factory=lambda: np.empty((0, 0)))
    techniques: tuple[str, ...] = ()  # such as "refinement"
    deviation: Deviation = Deviation()
    warnings: tuple[str, ...] = ()
    classes: Host | None = None  # a classifier's sorted labels
    std_errors: Host | None = None  # for each target, its coefficients' and its intercept's
    freedom: int | None = None  # the rows, less the parameters, of a closed form with no penalty

    @classmethod
    def linear(cls, coef: Any, intercept: Any, **facts: Any) -> Fit:
        return cls([(np.atleast_2d(coef), np.atleast_1d(intercept))], **facts)

    @property
    def coef(self) -> Host:
        """Outputs by features; flat for one output."""
        weight = self._only_layer()[0]
        return weight[0] if len(weight) == 1 else weight

    @property
    def intercept(self) -> Any:
        bias = self._only_layer()[1]
        return float(bias[0]) if len(bias) == 1 else bias

    def predict(self, X: Any) -> Host:
        """Values or labels for rows of features."""
        if self.classes is not None:
            return np.asarray(self.classes[self.predict_log_proba(X).argmax(axis=1)])
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict_proba(self, X: Any) -> Host:
        """Rows by `classes`."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict_log_proba(self, X: Any) -> Host:
        if not isinstance(self.objective.loss, LabelLoss):
            raise ValueError("only a fit with the logistic or softmax loss has probabilities")
        return self.objective.loss.log_probabilities(self._outputs(X))

    def __repr__(self) -> str:
        model = repr(self.objective.model)
        if len(self.layers) == 1:
            model = f"coef={self.coef!r}, intercept={self.intercept!r}"
        return f"Fit({model}, status={self.status!r}, rank={self.rank}, epochs={self.epochs})"

    def _only_layer(self) -> tuple[Host, Host]:
        if len(self.layers) > 1:
            raise AttributeError("a network has no coef or intercept; see its layers")
        return self.layers[0]

    def _outputs(self, X: Any) -> Host:
        rows, features = as_features(X, np.dtype("float64")), self.layers[0][0].shape[1]
        if np.ndim(X) == 1 and features > 1:
            rows = rows.T
        if rows.shape[1] != features:
            raise ValueError(f"X has {rows.shape[1]} features, but the model has {features}")
        with np.errstate(all="ignore"):
            values = self.objective.model.forward(HOST_FUNCTIONS, list(self.layers), rows)
        if len(self.layers) > 1 or not np.isfinite(values[-1]).all():  # a hidden layer can mask it
            require_finite(rows, "X")
        return np.asarray(values[-1])

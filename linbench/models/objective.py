"""What a fit minimizes, apart from how."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from linbench.models.linear import Linear
from linbench.models.losses import LOSSES, LabelLoss, Loss, Squared
from linbench.models.network import MLP
from linbench.models.parameters import Layers

Model = Linear | MLP


@dataclass(frozen=True)
class Objective:
    """The weighted mean of the rows' losses, plus `l2 / 2` times the squared weights."""

    model: Model = Linear()
    loss: Loss = LOSSES[Squared.name]
    l2: float = 0.0
    intercept: bool = True  # without one, no layer has a bias

    @classmethod
    def of(
        cls, model: Any = None, loss: Any = "squared", l2: Any = 0.0, intercept: Any = True
    ) -> Objective:
        """From a caller's arguments."""
        if not isinstance(model, Linear | MLP | None):
            raise ValueError(f"model must be None or a linbench.MLP, not {model!r}")
        if not isinstance(loss, str) or loss not in LOSSES:
            raise ValueError(f"unknown loss {loss!r}; choose from {', '.join(LOSSES)}")
        if not isinstance(l2, Real) or isinstance(l2, bool) or not 0 <= float(l2) < math.inf:
            raise ValueError(f"l2 must be a finite number from 0, not {l2!r}")
        return cls(model or Linear(), LOSSES[loss], float(l2), bool(intercept))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Objective:
        model = MLP(**saved["model"]) if "model" in saved else None
        return cls.of(model, saved.get("loss", "squared"), saved.get("l2", 0), saved["intercept"])

    def to_json(self) -> dict[str, Any]:
        """What is at its default is left out, so that a case's key stays as it was."""
        saved: dict[str, Any] = {"intercept": self.intercept}
        if isinstance(self.model, MLP):
            saved["model"] = asdict(self.model)
        if not isinstance(self.loss, Squared):
            saved["loss"] = self.loss.name
        if self.l2:
            saved["l2"] = self.l2
        return saved

    def __reduce__(self) -> tuple[Any, ...]:
        return Objective.from_json, (self.to_json(),)  # a copy has the same instance of its loss

    @property
    def is_linear(self) -> bool:
        return isinstance(self.model, Linear)

    @property
    def classifies(self) -> bool:
        return isinstance(self.loss, LabelLoss)

    @property
    def is_least_squares(self) -> bool:
        """With or without a penalty. It has a closed form, and needs only arithmetic."""
        return self.is_linear and isinstance(self.loss, Squared)

    def start(self, features: int, outputs: int) -> Layers:
        layers = self.model.init(features, outputs)
        return layers if self.intercept else [(weight, None) for weight, _ in layers]


LEAST_SQUARES = Objective()

"""A solver's result, with the names and the encoding of the data that it was fitted on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.datasets.frames import FrameEncoder
from linbench.solvers.result import Fit

INTERCEPT = "(intercept)"
STOPS = {
    "tol": ", stopped at the gradient's tolerance",
    "loss_tol": ", stopped at the loss's tolerance",
    "separable": ", stopped as the classes are separable",
}


@dataclass(eq=False, repr=False)
class Described(Fit):
    features: tuple[Any, ...] | None = None  # names, from a table
    encoder: FrameEncoder | None = None  # from a table to its features
    targets: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # the rows, scores and notes of a command

    @property
    def terms(self) -> list[str]:
        count = self.layers[0][0].shape[1]
        return [str(name) for name in self.features or (f"x{j + 1}" for j in range(count))]

    @property
    def outputs(self) -> list[str]:
        """A name for each: a class, or a target."""
        count = len(self.layers[-1][0])
        if self.classes is not None:
            return [str(label) for label in self.classes[-count:]]
        return list(self.targets or (["y"] if count == 1 else (f"y{j + 1}" for j in range(count))))

    @property
    def method(self) -> str:
        if self.epochs:
            return "sgd"
        return "newton" if self.objective.classifies else "closed_form"

    @property
    def title(self) -> str:
        what = ", ".join(self.targets) or "y"
        if self.classes is not None and len(self.outputs) == 1:
            what += f" = {self.classes[1]}, against {self.classes[0]}"
        how = {"sgd": f"SGD, {self.epochs} epochs", "newton": "Newton's method"}
        return f"{what} ({how.get(self.method, 'closed form')}{STOPS.get(self.status, '')})"

    def parameter_table(self) -> tuple[list[str], list[list[str]]]:
        """Its columns and rows: each term's coefficients, or a network's layers."""
        if len(self.layers) > 1:
            sizes = enumerate((weight.shape for weight, _ in self.layers), 1)
            return ["layer", "inputs", "outputs"], [[str(n), str(i), str(o)] for n, (o, i) in sizes]
        ((weight, bias),) = self.layers
        digits, terms = 10 if len(weight) <= 3 else 4, [*self.terms, INTERCEPT]
        rows = [
            [term, *(f"{value: .{digits}g}" for value in values)]
            for term, values in zip(terms, [*weight.T, bias], strict=True)
        ]
        return ["term", *(self.outputs if len(weight) > 1 else ["coefficient"])], rows

    def predict(self, X: Any) -> Host:
        """Values or labels. A table's columns are matched by name; its gaps give NaN or None."""
        if self.classes is None:
            return super().predict(X)
        logs = self.predict_log_proba(X)
        labels, is_gap = self.classes[logs.argmax(axis=1)], np.isnan(logs[:, 0])
        return np.where(is_gap, np.array(None), labels) if is_gap.any() else np.asarray(labels)

    def _outputs(self, X: Any) -> Host:
        X, complete = self.encoder(X) if self.encoder else (X, None)
        if complete is None:
            return super()._outputs(X)
        outputs = np.full((len(complete), len(self.layers[-1][0])), np.nan)
        if complete.any():
            outputs[complete] = super()._outputs(X)
        return outputs

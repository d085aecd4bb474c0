"""What a command knows of a fit beyond its parameters: names, scores and notes."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.datasets.dataset import Dataset
from linbench.datasets.frames import FrameEncoder
from linbench.fits.described import Described
from linbench.solvers.result import Fit


def describe(fit: Described, data: Dataset) -> None:
    """Give a fit of the data's arrays the data's names, labels and encoding."""
    fit.details = {
        "rows": len(data.y),
        "incomplete_rows": data.incomplete_rows,
        "train": _scores(fit, data.X, data.y, data.weights),
        "test": data.held_out and _scores(fit, *data.held_out, data.held_out_weights),
        "notes": [*data.notes, *fit.warnings],
    }
    fit.features, fit.targets = data.features, data.targets or (data.target,)
    fit.encoder = data.encoder or FrameEncoder(data.features, None)
    if fit.classes is not None:
        fit.classes = data.labels[fit.classes.astype(int)]


@np.errstate(all="ignore")
def _scores(fit: Fit, X: Host, y: Host, weights: Host | None) -> dict[str, Any]:
    """Weighted, and averaged over the targets. One that is not defined is None."""

    def mean(values: Host) -> Any:
        return values.mean(axis=0) if weights is None else weights @ values / weights.sum()

    if fit.classes is not None:
        logs, is_own = fit.predict_log_proba(X), y[:, None] == fit.classes
        own = np.where(is_own, logs, -np.inf).max(axis=1)  # a held-out class may be unknown
        scores = {"accuracy": mean(fit.classes[logs.argmax(axis=1)] == y), "log_loss": -mean(own)}
    else:
        mse, moved = mean((fit.predict(X) - y) ** 2), y - y[0]
        scores = {"mse": np.mean(mse), "r2": np.mean(1 - mse / mean((moved - mean(moved)) ** 2))}
        if not fit.objective.intercept:  # as R and statsmodels then report it
            scores["r2_uncentred"] = np.mean(1 - mse / mean(y**2))
    return {"rows": len(y)} | {k: float(v) if np.isfinite(v) else None for k, v in scores.items()}

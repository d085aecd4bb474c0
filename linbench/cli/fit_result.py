"""What `linbench fit` prints and saves: the parameters by name, and the scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.cli.terminal import plain, print_table, results
from linbench.datasets.dataset import Dataset
from linbench.solvers.result import Fit

SCORE_TITLES = {
    "mse": "MSE",
    "r2": "R squared (centred)",
    "r2_uncentred": "R squared (uncentred)",
    "accuracy": "accuracy",
    "log_loss": "log loss",
}
STOPS = {
    "tol": ", stopped by --tol",
    "loss_tol": ", stopped by --loss-tol",
    "separable": ", stopped as the classes are separable",
}


def describe(fit: Fit, method: str, data: Dataset) -> dict[str, Any]:
    """With several outputs, `coef` and `intercept` have an entry for each."""
    classes = None if fit.classes is None else [data.classes[int(code)] for code in fit.classes]
    result: dict[str, Any] = {"layers": [[w.tolist(), b.tolist()] for w, b in fit.layers]}
    if fit.objective.is_linear:
        ((weight, bias),) = fit.layers
        terms = [dict(zip(data.features, row, strict=True)) for row in weight.tolist()]
        result = {"coef": terms[0], "intercept": fit.intercept}
        if len(weight) > 1:
            outputs = classes or data.targets
            result["coef"] = dict(zip(outputs, terms, strict=True))
            result["intercept"] = dict(zip(outputs, bias.tolist(), strict=True))
    return result | {
        "rows": len(data.y),
        "incomplete_rows": data.incomplete_rows,
        "target": data.target,
        "classes": classes,
        "objective": fit.objective.to_json(),
        "method": method,
        "status": fit.status,
        "rank": fit.rank,
        "epochs": fit.epochs,
        "techniques": fit.techniques,
        "train": _scores(fit, data.X, data.y, data.weights),
        "test": data.held_out and _scores(fit, *data.held_out, data.held_out_weights),
        "notes": [*data.notes, *fit.warnings],
    }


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


def print_result(result: dict[str, Any]) -> None:
    title = _title(result)
    if "layers" in result:
        rows = [
            [str(n), str(len(w[0])), str(len(w))] for n, (w, _) in enumerate(result["layers"], 1)
        ]
        print_table(title, ["layer", "inputs", "outputs"], rows)
    else:
        coefs, intercepts = result["coef"], result["intercept"]
        if not isinstance(intercepts, dict):
            coefs, intercepts = {"coefficient": coefs}, {"coefficient": intercepts}
        digits = 10 if len(coefs) <= 3 else 4
        terms = [
            (term, [each[term] for each in coefs.values()]) for term in next(iter(coefs.values()))
        ]
        terms.append(("(intercept)", list(intercepts.values())))
        rows = [[term, *(f"{value: .{digits}g}" for value in values)] for term, values in terms]
        print_table(title, ["term", *coefs], rows)
    names = [name for name in SCORE_TITLES if name in result["train"]]
    rows = [
        [label, f"{part['rows']:,}", *("-" if part[k] is None else f"{part[k]:.6g}" for k in names)]
        for label, part in (("training", result["train"]), ("held out", result["test"]))
        if part
    ]
    print_table("", ["", "rows", *(SCORE_TITLES[name] for name in names)], rows)
    for note in result["notes"]:
        results.print(plain(note))


def _title(result: dict[str, Any]) -> str:
    what, how = result["target"], "closed form"
    if result["objective"].get("loss") == "logistic":
        what += f" = {result['classes'][1]}, against {result['classes'][0]}"
    if result["epochs"]:
        how = f"SGD, {result['epochs']} epochs" + STOPS.get(result["status"], "")
    if lost := result["incomplete_rows"]:
        kept = result["rows"] + (result["test"]["rows"] if result["test"] else 0)
        how += f"; {lost:,} of {lost + kept:,} rows left out for missing values"
    return f"{what} ({how})"

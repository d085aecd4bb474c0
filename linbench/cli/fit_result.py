"""What `linbench fit` prints: the parameters by name, and the scores."""

from __future__ import annotations

import math
from typing import Any

from linbench.cli.terminal import plain, print_table, results
from linbench.fits.described import Described
from linbench.fits.summary import summary_rows, summary_table, why_no_summary

SCORE_TITLES = {
    "mse": "MSE",
    "r2": "R squared (centred)",
    "r2_uncentred": "R squared (uncentred)",
    "accuracy": "accuracy",
    "log_loss": "log loss",
}


def print_fit(fit: Described, with_summary: bool) -> None:
    details, title = fit.details, fit.title
    if lost := details["incomplete_rows"]:
        kept = details["rows"] + (details["test"]["rows"] if details["test"] else 0)
        title = f"{title[:-1]}; {lost:,} of {lost + kept:,} rows left out for missing values)"
    reason = why_no_summary(fit) if with_summary else None
    print_table(
        title, *summary_table(fit) if with_summary and not reason else fit.parameter_table()
    )
    names = [name for name in SCORE_TITLES if name in details["train"]]
    rows = [
        [label, f"{part['rows']:,}", *("-" if part[k] is None else f"{part[k]:.6g}" for k in names)]
        for label, part in (("training", details["train"]), ("held out", details["test"]))
        if part
    ]
    print_table("", ["", "rows", *(SCORE_TITLES[name] for name in names)], rows)
    for note in filter(None, [*details["notes"], reason]):
        results.print(plain(note))


def summary_json(fit: Described) -> dict[str, Any]:
    """A perfect fit's t is infinite, which JSON cannot hold."""
    if reason := why_no_summary(fit):
        return {"summary": None, "notes": [*fit.details["notes"], reason]}
    rows = [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        for row in summary_rows(fit)
    ]
    return {"summary": rows}

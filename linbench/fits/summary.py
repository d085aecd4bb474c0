"""Standard errors, t, p and intervals of least squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.fits.described import INTERCEPT, Described

COLUMNS = ("coef", "std_err", "t", "p", "low", "high")


def why_no_summary(fit: Described) -> str | None:
    if fit.std_errors is not None:
        return None
    if not fit.objective.is_least_squares:
        reason = "they are defined here only for least squares, not for a classifier or a network"
    elif fit.objective.l2:
        reason = "they are not defined under a penalty, which biases the coefficients; set l2 to 0"
    elif fit.epochs or fit.rank is None:
        reason = (
            "they are not defined for SGD, which stops short of the optimum; use the closed form"
        )
    elif fit.rank < len(fit.terms):
        reason = (
            f"they are not defined for dependent columns: the {len(fit.terms)} features have "
            f"rank {fit.rank}; drop those that follow from the others"
        )
    elif fit.freedom is None:
        reason = "the version that saved this fit kept none; fit it again"
    elif fit.freedom < 1:
        reason = "they are not defined without more rows than parameters"
    else:
        reason = "the residuals are too small for float32 to add up; fit in float64"
    return f"There are no standard errors: {reason}."


def summary_rows(fit: Described, level: float = 0.95) -> list[dict[str, Any]]:
    """For each target, its terms and then any intercept."""
    from scipy.special import stdtr, stdtrit

    if reason := why_no_summary(fit):
        raise ValueError(reason)
    if not 0 < level < 1:
        raise ValueError(f"level is a share between 0 and 1, such as 0.95, not {level!r}")
    terms = [*fit.terms, INTERCEPT] if fit.objective.intercept else fit.terms
    coefs = np.column_stack(fit.layers[0]).astype(float)
    errors = np.asarray(fit.std_errors)
    with np.errstate(all="ignore"):  # a perfect fit has errors of zero
        t = coefs / errors
    margins = stdtrit(fit.freedom, (1 + level) / 2) * errors
    values = np.dstack(
        [coefs, errors, t, 2 * stdtr(fit.freedom, -abs(t)), coefs - margins, coefs + margins]
    )
    return [
        {"target": target, "term": term} | dict(zip(COLUMNS, row, strict=True))
        for target, rows in zip(fit.outputs, values.tolist(), strict=True)
        for term, row in zip(terms, rows, strict=False)
    ]


def summary_table(fit: Described) -> tuple[list[str], list[list[str]]]:
    names = ["target", "term"] if len(fit.outputs) > 1 else ["term"]
    digits = dict(zip(COLUMNS, (10, 6, 4, 3, 6, 6), strict=True))
    rows = [
        [*(row[name] for name in names), *(f"{row[k]: .{n}g}" for k, n in digits.items())]
        for row in summary_rows(fit)
    ]
    return [*names, "coefficient", "std. error", "t", "p", "95% from", "to"], rows

"""The Python interface."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from linbench.solvers.fitting import check_request, fit_on
from linbench.solvers.methods import ClosedForm, Method
from linbench.solvers.registry import open_backend
from linbench.solvers.result import Fit, FitWarning


def fit(
    X: Any,
    y: Any,
    method: Method = ClosedForm(),
    *,
    backend: str = "numpy",
    style: str = "tuned",
    device: str = "cpu",
    dtype: Any = "float64",
    intercept: bool = True,
) -> Fit:  # noqa: B008
    check_request(method, backend, style)
    result = fit_on(open_backend(backend, device, dtype), X, y, method, style, intercept)
    for message in result.warnings:
        warnings.warn(message, FitWarning, stacklevel=2)
    return result

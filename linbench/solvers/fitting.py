"""Run a method on a backend in this process."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.solvers import closed_form, sgd
from linbench.solvers.backend import Array, Backend
from linbench.solvers.inputs import as_problem
from linbench.solvers.methods import SGD, ClosedForm, Method
from linbench.solvers.registry import registration
from linbench.solvers.result import Fit


def check_request(method: Any, backend: str, style: str) -> None:
    if not isinstance(method, ClosedForm | SGD):
        raise ValueError(f"method must be linbench.ClosedForm() or linbench.SGD(), not {method!r}")
    if style not in (styles := registration(backend).styles_for(method.name)):
        raise ValueError(
            f"{backend} has no style {style!r} for {method.name}; choose from {', '.join(styles)}"
        )


def fit_on(ops: Backend, X: Any, y: Any, method: Method, style: str, intercept: bool) -> Fit:
    """Validate a caller's data, move it to the device and fit."""
    with ops.settings():
        return solve(ops, *as_problem(X, y, ops.dtype, ops), method, style, intercept)


def solve(ops: Backend, X: Array, y: Array, method: Method, style: str, intercept: bool) -> Fit:
    """Fit data that is on the device. Call it under `ops.settings()`."""
    with np.errstate(all="ignore"):  # the solvers look for non-finite values themselves
        if isinstance(method, SGD):
            return sgd.solve(ops, X, y, method, intercept, style)
        return closed_form.solve(ops, X, y, intercept, style)


def add_vectors(ops: Backend, a: Array, b: Array, style: str) -> list[Array]:
    """The textbook's first experiment: the sum, in pieces, finished."""
    pieces = [a[i] + b[i] for i in range(len(a))] if style == "loop" else [a + b]
    for piece in pieces:
        ops.wait(piece)
    return pieces

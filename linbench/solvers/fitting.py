"""Run a method on a backend in this process."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.models.objective import Objective
from linbench.solvers.backend import Backend, Unavailable
from linbench.solvers.closed_form.solve import solve as solve_closed_form
from linbench.solvers.methods import SGD, ClosedForm, Method, Newton
from linbench.solvers.newton.solve import solve as solve_by_newton
from linbench.solvers.problem import Problem, place
from linbench.solvers.registry import registration
from linbench.solvers.result import Fit
from linbench.solvers.sgd.solve import solve as solve_by_sgd


def choose_method(method: Any, objective: Objective) -> Method:
    """By default the closed form, where there is one."""
    if method is None:
        return ClosedForm() if objective.is_least_squares else SGD()
    if not isinstance(method, Method):
        raise ValueError(f"method must be linbench.ClosedForm(), Newton() or SGD(), not {method!r}")
    if isinstance(method, Newton) and not (objective.classifies and objective.is_linear):
        raise ValueError("Newton's method is for a linear model with the logistic or softmax loss")
    if isinstance(method, ClosedForm) and not objective.is_least_squares:
        raise ValueError("only a linear model with the squared loss has a closed form; use SGD")
    return method


def require_style(backend: str, method: Method, style: str) -> None:
    if style not in (styles := registration(backend).styles_for(method.name)):
        raise ValueError(
            f"{backend} has no style {style!r} for {method.name}; choose from {', '.join(styles)}"
        )


def fit_on(
    ops: Backend, X: Any, y: Any, weights: Any, objective: Objective, method: Method, style: str
) -> Fit:
    """Validate a caller's data, move it to the device and fit."""
    with ops.beside(X), ops.settings():
        return solve(ops, place(ops, X, y, weights, objective), objective, method, style)


def solve(ops: Backend, problem: Problem, objective: Objective, method: Method, style: str) -> Fit:
    """Fit data that is on the device. Call it under `ops.settings()`."""
    method = choose_method(method, objective)
    if reason := ops.why_unsupported(objective):
        raise Unavailable(reason)
    with np.errstate(all="ignore"):  # the solvers look for non-finite values themselves
        if isinstance(method, SGD):
            return solve_by_sgd(ops, problem, objective, method, style)
        if isinstance(method, Newton):
            return solve_by_newton(ops, problem, objective)
        return solve_closed_form(ops, problem, objective, style)

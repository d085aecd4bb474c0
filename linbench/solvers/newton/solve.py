"""A Newton fit: steps that reuse a Hessian while it serves, from the optimum of a sample."""

from __future__ import annotations

import math

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import Objective
from linbench.models.parameters import flatten
from linbench.solvers.backend import Backend
from linbench.solvers.inputs import require_finite_squares
from linbench.solvers.methods import SGD
from linbench.solvers.newton.curvature import Curvature
from linbench.solvers.newton.hessian import hessian
from linbench.solvers.outliers import fit_around_outliers
from linbench.solvers.problem import Problem
from linbench.solvers.result import Fit, TooManyParameters
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.scaling import Scaling
from linbench.solvers.sgd.separation import separates, separation_warnings
from linbench.solvers.sgd.whitening import well_conditioned, whitened

MOST_PARAMETERS = 4000
MOST_HESSIANS = 200
SAMPLE_SHARE, SAMPLE_ROWS_A_PARAMETER, LEAST_SAMPLE_ROWS = 8, 20, 1000
PARAMETERS_A_PASS = 16  # a Hessian costs about one pass over the rows for every so many
SHORT_STEP, LEAST_REACH = 1e-3, 100  # on standardized features
FAST = 0.05  # a step that leaves this share of the gain, or less, needs no new Hessian


def solve(ops: Backend, problem: Problem, objective: Objective) -> Fit:
    count = problem.outputs * (problem.X.shape[1] + objective.intercept)
    if count > MOST_PARAMETERS:
        raise TooManyParameters(
            f"Newton's method takes at most {MOST_PARAMETERS:,} parameters, "
            f"and this model has {count:,}; use SGD"
        )
    far_from = ops.eps**-0.5  # which would cost the other rows half their digits
    return fit_around_outliers(ops, problem, objective, SGD(), far_from, _fit)


def _fit(data: Prepared, scaling: Scaling, problem: Problem) -> Fit:
    """`data` is standardized, as for default SGD."""
    ops = data.ops
    require_finite_squares(ops, problem.X, problem.y, data.trace)
    basis = well_conditioned(data, ops.eps**-0.4) or whitened(data, scaling)
    found, _ = _minimize(basis.data, relative_gain=ops.eps ** (2 / 3), absolute_gain=ops.eps)
    parameters = basis.standardized(found)
    layers = data.as_layers(scaling.to_user(data, [parameters])[0])
    fit = Fit(layers, data.objective, classes=problem.classes)
    fit.techniques = () if basis.matrix is None else ("whitening",)
    fit.warnings = separation_warnings(basis.data, found)
    if fit.warnings and separates(basis.data, found):
        fit.status = "separable"
    return fit


def _minimize(
    data: Prepared, relative_gain: float = 0, absolute_gain: float = 0
) -> tuple[Host, Curvature | None]:
    """Step until a new Hessian promises no more than these gains. Give the last one too."""
    parameters, curvature = _start(data)
    value, gradient = data.value_and_gradient(parameters)
    if parameters.any() and value > data.loss_at_zero:  # the sample misled
        parameters, curvature = parameters * 0, None
        value, gradient = data.value_and_gradient(parameters)
    patience, last_gain, hessians = len(parameters) // PARAMETERS_A_PASS, math.inf, 0
    while hessians < MOST_HESSIANS:
        if separates(data, parameters):
            return parameters, None
        is_new = curvature is None
        if curvature is None:
            curvature, hessians = _curvature(data, parameters, gradient), hessians + 1
        step = curvature.step(gradient)
        gain = -float(gradient @ step) / 2
        is_small = gain <= relative_gain * value + absolute_gain
        is_short = abs(step).max() < SHORT_STEP
        if is_new and is_small and is_short:
            return parameters + step, curvature  # which doubles the digits once more
        # A long step goes on: one outlier's curvature can hide a gain that lies beyond it.
        is_done = is_small and is_short or gain <= absolute_gain
        is_slow = gain > FAST * last_gain and len(curvature.moves) > patience
        reached = None if is_done or is_slow else _search(data, parameters, value, step, gain)
        if reached is None and is_new:
            if not is_small:
                break
            # The value no longer shows a gain, but the gradient still points the way.
            is_harmless = data.losses([parameters + step])[0] <= value + absolute_gain
            return parameters + step if is_harmless else parameters, curvature
        if reached is None:
            curvature = None
            continue
        step, value, following = reached
        curvature.learn(step, following - gradient)
        parameters, gradient, last_gain = parameters + step, following, gain
    remedy = "float64" if data.ops.dtype == "float32" else "a larger penalty (l2), or SGD"
    raise ValueError(f"rounding keeps Newton's method from the optimum; try {remedy}")


def _start(data: Prepared) -> tuple[Host, Curvature | None]:
    """A sample's optimum, found only as closely as it can tell of all the rows'."""
    zero, rows = flatten(data.start), data.rows // SAMPLE_SHARE
    if rows < max(LEAST_SAMPLE_ROWS, SAMPLE_ROWS_A_PARAMETER * len(zero)):
        return zero, None
    return _minimize(data.sample(rows), absolute_gain=len(zero) / rows / 2)


def _curvature(data: Prepared, parameters: Host, gradient: Host) -> Curvature:
    """Where classes lie apart the loss is all but flat, so a damping keeps steps within reach."""
    damping = np.linalg.norm(gradient) / _reach(parameters) * np.eye(len(parameters))
    return Curvature(data.ops, hessian(data, parameters) + damping)


def _reach(parameters: Host) -> float:
    """The length of the longest step."""
    return LEAST_REACH + float(np.linalg.norm(parameters))


def _search(
    data: Prepared, start: Host, value: float, step: Host, gain: float
) -> tuple[Host, float, Host] | None:
    """The step, halved until it helps, with the value and gradient at its end."""
    share = min(1.0, _reach(start) / float(np.linalg.norm(step)))
    step, gain = share * step, share * gain
    while gain > data.ops.eps * value / 4:  # less could not show in the value
        reached, gradient = data.value_and_gradient(start + step)
        if reached < value - 1e-3 * gain:
            return step, reached, gradient
        step, gain = step / 2, gain / 2
    return None

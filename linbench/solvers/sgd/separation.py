"""Tell from a linear classifier's own outputs that, without a penalty, it has no optimum."""

from __future__ import annotations

import math

from linbench.arrays import Array, Host
from linbench.solvers.sgd.prepared import Prepared

SAMPLE_ROWS = 1024  # in which a fit mostly has a wrong row, which settles it
NO_OPTIMUM = (
    "so there is no optimum: the loss falls for ever as the weights grow. "
    "A penalty (l2) makes the answer unique"
)


def separation_warnings(data: Prepared, parameters: Host) -> tuple[str, ...]:
    if separates(data, parameters):
        return (f"the classes are separable, and this fit separates them, {NO_OPTIMUM}",)
    if _may_have_no_optimum(data) and data.outputs > 2 and _isolates_a_class(data, parameters):
        return (f"one class is separable from all the others, {NO_OPTIMUM}",)
    return ()


def separates(data: Prepared, parameters: Host) -> bool:
    """Whether every row that counts is put in its class."""
    if not _may_have_no_optimum(data):
        return False
    if data.rows > 16 * SAMPLE_ROWS and not separates(data.sample(SAMPLE_ROWS), parameters):
        return False
    fn, outputs = data.functions, data.predictions(parameters)
    # A row's class has over half of the probability just where its loss is below log 2.
    losses = data.objective.loss.terms(fn, outputs, data.y.reshape(data.rows, -1))
    wrong = fn.relu(losses.sum(1) - 0.99 * math.log(2))
    return bool(_counts(data, wrong.reshape(-1, 1))[0] == 0)


def _may_have_no_optimum(data: Prepared) -> bool:
    return data.objective.classifies and data.objective.is_linear and not data.penalties


def _isolates_a_class(data: Prepared, parameters: Host) -> bool:
    """Whether the boundary between some class and another has that class alone on its side."""
    outputs = data.predictions(parameters)
    for index in range(data.outputs):
        own = slice(index, index + 1)
        margins = (outputs[:, own] - outputs) * (data.y[:, own] * 2 - 1)
        if (_counts(data, data.functions.sign(margins) * -1 + 1) == 0).any():
            return True
    return False


def _counts(data: Prepared, wrong: Array) -> Host:
    """Each column's sum, which is zero only if it is zero in every row that counts."""
    if data.weights is not None:
        wrong = wrong * data.weights.reshape(-1, 1)
    return data.ops.numpy(wrong.sum(0))

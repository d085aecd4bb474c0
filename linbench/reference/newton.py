"""A linear classifier's least objective, by Newton's method."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Host
from linbench.reference.problem import Matrices, Problem
from linbench.reference.units import Units
from linbench.solvers.methods import SGD

MOST_PARAMETERS, MOST_STEPS = 4000, 200


def minimize(problem: Problem) -> Matrices:
    """Where the classes are separable and there is no penalty, it stops at a negligible loss."""
    if problem.objective.loss.name not in ("logistic", "softmax"):
        raise ValueError(f"the reference cannot minimize the {problem.objective.loss.name} loss")
    units = Units(problem, SGD(lr=1))
    prepared, (matrix,) = units.problem, problem.start
    if matrix.size > MOST_PARAMETERS:
        raise ValueError(f"the reference finds optima of at most {MOST_PARAMETERS:,} parameters")

    def objective(matrix: Host) -> float:
        return prepared.value([matrix]) + float(units.penalty @ matrix.ravel() ** 2) / 2

    for _ in range(MOST_STEPS):
        gradient = prepared.loss_gradient([matrix], slice(None))[0].ravel()
        gradient += units.penalty * matrix.ravel()
        hessian = _hessian(prepared, matrix) + np.diag(units.penalty)
        # Softmax is flat along one direction, and dependent columns along others.
        hessian += np.diag(1e-12 * hessian.diagonal() + 1e-14 * hessian.diagonal().min() + 1e-30)
        step, value = np.linalg.solve(hessian, gradient).reshape(matrix.shape), objective(matrix)
        if len(matrix) > 1:  # a drift of all classes alike would only round the loss
            step -= step.mean(axis=0)
        if gradient @ step.ravel() <= 1e-14 * value or value < 1e-12:
            break
        while objective(matrix - step) > value:
            step /= 2
        matrix = matrix - step
    return units.to_user([matrix])


def _hessian(problem: Problem, matrix: Host) -> Host:
    A = np.column_stack([problem.X, np.full(len(problem.y), float(problem.objective.intercept))])
    outputs = A @ matrix.T
    # The logistic loss is softmax with a further output that is always zero.
    logits = np.column_stack([outputs, 0 * outputs]) if len(matrix) == 1 else outputs
    chances = np.exp(logits - np.logaddexp.reduce(logits, axis=1)[:, None])
    classes = range(len(matrix))

    def block(a: int, b: int) -> Host:
        others = np.delete(chances, a, axis=1).sum(axis=1) if a == b else -chances[:, b]
        return np.asarray((A.T * (problem.shares * chances[:, a] * others)) @ A / len(A))

    return np.block([[block(a, b) for b in classes] for a in classes])

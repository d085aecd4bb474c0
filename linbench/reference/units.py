"""Standardizing, as the reference does it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from linbench.arrays import Host
from linbench.reference.problem import Matrices, Problem, joined
from linbench.solvers.methods import SGD


def standardize(X: Host, intercept: bool) -> tuple[Host, Host, Host]:
    """The standardized features, their means and their scales."""
    Z, means = X.astype(float), np.zeros(X.shape[1])
    if intercept:  # from the first row, so that a constant column becomes exactly zero
        Z -= X[0]
        drift = _column_means(Z)
        Z -= drift
        means = X[0] + drift
    largest = np.abs(Z).max(axis=0)
    scales = np.ones(X.shape[1])
    varying = largest > 0
    squares = _column_means((Z[:, varying] / largest[varying]) ** 2)
    scales[varying] = largest[varying] * np.sqrt(squares)
    return Z / scales, means, scales


def _column_means(table: Host) -> Host:
    """A column at a time, as only then does NumPy sum pairwise; repeated values would drift."""
    return np.array([column.mean() for column in table.T])


class Units:
    """The problem as SGD steps on it, and the way between its parameters and the user's."""

    def __init__(self, problem: Problem, method: SGD) -> None:
        objective, X, y = problem.objective, problem.X, problem.y
        self.means, self.scales = np.zeros(X.shape[1]), np.ones(X.shape[1])
        self.centre, self.unit = np.zeros(problem.outputs), 1.0
        network_by_default = method.lr is None and not objective.is_linear
        standardizes = method.standardize or network_by_default
        if standardizes:
            X, self.means, self.scales = standardize(X, objective.intercept)
        if network_by_default and not objective.classifies:
            Y, self.centre, spreads = standardize(y.reshape(len(y), -1), objective.intercept)
            self.unit = float(np.max(spreads * Y.any(axis=0))) or 1.0
            y = Y * spreads / self.unit
        if standardizes and method.lr is None and objective.l2:
            widened = np.hypot(self.scales * X.any(axis=0), objective.l2**0.5 / self.unit)
            X, self.scales = X * (self.scales / widened), widened
        self.problem = replace(problem, X=X, y=y, objective=replace(objective, l2=0.0))
        # The penalty, relative to the scaled loss, of a unit of each parameter.
        ones = [np.ones(each.shape) for each in problem.start]
        self.penalty = objective.l2 / self.unit**2 * joined(self._user_weights(ones)) ** 2

    def to_user(self, layers: Matrices) -> Matrices:
        result = self._user_weights(layers)
        for converted, layer in zip(result, layers, strict=True):
            converted[:, -1] = layer[:, -1]
        result[0][:, -1] -= result[0][:, :-1] @ self.means
        result[-1][:, -1] = result[-1][:, -1] * self.unit + self.centre
        return result

    def from_user(self, layers: Matrices) -> Matrices:
        result = [layer.copy() for layer in layers]
        result[-1][:, -1] -= self.centre
        result[-1] /= self.unit
        result[0][:, -1] += result[0][:, :-1] @ self.means
        result[0][:, :-1] *= self.scales
        return result

    def _user_weights(self, layers: Matrices) -> Matrices:
        """With biases of zero."""
        result = [np.pad(layer[:, :-1], ((0, 0), (0, 1))) for layer in layers]
        result[0][:, :-1] /= self.scales
        result[-1] *= self.unit
        return result

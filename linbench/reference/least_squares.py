"""The least-squares answer, by means that share no code with the solvers."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.reference.factors import BLOCK_ROWS, Factors, triangle_of
from linbench.tiles import over_tiles

RANK_EPSILONS = 10
EXACT_FEATURES, EXACT_PRODUCTS = 16, 3_000_000


class LeastSquares:
    """`parameters` (coefficients, then intercept) and `rank`, for data of precision `eps`.

    Small problems of full rank are solved exactly. Others take Householder QR and an SVD, and
    are refined with residuals in the platform's long double.
    """

    def __init__(
        self,
        X: Host,
        y: Host,
        intercept: bool,
        eps: float,
        weights: Host | None = None,
        l2: float = 0.0,
        factors: Factors | None = None,
    ) -> None:
        rows, features = X.shape
        factors = factors or Factors(X, intercept, weights, l2)
        self.intercept, self.weights = intercept, np.ones(rows) if weights is None else weights
        self.mass, self.units, self.norms = float(self.weights.sum()), factors.units, factors.norms
        self.means, self.strength = factors.means, l2 * self.mass
        self.unstacked_strength = 0.0 if factors.is_stacked else self.strength
        threshold, singular = RANK_EPSILONS * eps * max(1, factors.largest), factors.singular
        self.rank = int((singular > threshold).sum())
        # Dropping a singular value leaves the rest of the answer open by its ratio to the last
        # one kept; one at the threshold leaves the rank itself open.
        self.ambiguity = 0.0
        if 0 < self.rank < len(singular):
            self.ambiguity = float(singular[self.rank] / singular[self.rank - 1])
        if ((singular > threshold / 1.5) & (singular < threshold * 1.5)).any():
            self.ambiguity = 1.0
        self.singular, self.right = singular[: self.rank], factors.right[: self.rank].copy()
        self.right[:, np.abs(self.right).max(axis=0, initial=0) < eps] = 0

        small = features <= EXACT_FEATURES and rows * (features + 2) ** 2 <= EXACT_PRODUCTS
        if small and self.rank == features:
            self.parameters = _exact(X, y, intercept, self.weights, self.strength)
            return
        parameters, last = np.zeros(features + 1, np.longdouble), np.inf
        for _ in range(12):
            step = self.correction(X.__getitem__, y, parameters, np.longdouble)
            parameters += step
            size = np.abs(step[:-1] * self.units).max()
            if size > last / 2 or size <= 1e-13 * np.abs(parameters[:-1] * self.units).max():
                break
            last = size
        self.parameters = parameters.astype(float)

    def design_factor(self) -> Host:
        """A small matrix with the singular values and right vectors of [X, 1], to the rank."""
        centred: Host = self.singular[:, None] * self.right * (self.norms * self.units)
        if not self.intercept:
            return centred
        means = np.append((self.means * self.units).astype(float), 1)
        return np.vstack([np.pad(centred, ((0, 0), (0, 1))), self.mass**0.5 * means])

    def correction(
        self, rows_of: Callable[[slice], Host], y: Host, parameters: Host, precision: Any = float
    ) -> Host:
        """The Newton step from `parameters`, for features that are given a tile at a time."""
        means = (self.means * self.units).astype(precision)
        level = precision(parameters[-1] + (self.means * self.units) @ parameters[:-1])

        def sums(tile: slice) -> Host:
            X, targets, weights = rows_of(tile), y[tile], self.weights[tile]
            totals = np.zeros(len(parameters), precision)
            for start in range(0, len(X), BLOCK_ROWS):
                rows = slice(start, start + BLOCK_ROWS)
                block = X[rows] - means
                residuals = (targets[rows] - level - block.dot(parameters[:-1])) * weights[rows]
                totals += np.append(_weighted_sum(block, residuals), residuals.sum())
            return totals

        totals = np.sum(over_tiles(sums, (len(y), len(means))), axis=0)
        gradient, total = totals[:-1], totals[-1]
        gradient -= self.strength * parameters[:-1]
        scales = self.norms * self.units
        along = self.right @ (gradient / scales).astype(float) / self.singular**2
        if self.rank == len(scales):
            step = along @ self.right / scales
        else:  # the shortest step, in the user's units, that has this effect
            order = np.argsort(-scales * np.abs(self.right).max(axis=0, initial=0))
            orthogonal, triangle = np.linalg.qr((self.right * scales).T[order])
            step = np.empty(len(scales))
            if self.unstacked_strength and self.rank:
                slack = self.unstacked_strength**0.5 * np.eye(self.rank)
                root = triangle_of(np.vstack([(triangle * self.singular).T, slack]))
                pull = np.linalg.solve(root.T, (gradient[order] @ orthogonal).astype(float))
                step[order] = orthogonal @ np.linalg.solve(root, pull)
            else:
                step[order] = orthogonal @ np.linalg.solve(triangle.T, along)
        return np.append(step, (total / self.mass - means @ step) * self.intercept)


def _weighted_sum(rows: Host, weights: Host) -> Host:
    # BLAS has no long double, and `.dot` would then walk down each column.
    total = weights.dot(rows) if rows.dtype == float else np.einsum("i,ij->j", weights, rows)
    return np.asarray(total)


def _exact(X: Host, y: Host, intercept: bool, weights: Host, strength: float) -> Host:
    """Solve the normal equations in rational numbers."""
    columns = [*X.T, np.ones(len(X)), y, weights] if intercept else [*X.T, y, weights]
    ratios = [[value.as_integer_ratio() for value in column.tolist()] for column in columns]
    scales = [max(below for _, below in column) for column in ratios]
    whole = np.array(
        [
            [above * (scale // below) for above, below in column]
            for column, scale in zip(ratios, scales, strict=True)
        ],
        dtype=object,
    )
    whole, whole_weights, weight_scale = whole[:-1], whole[-1], scales.pop()
    products = (whole[:-1] * whole_weights) @ whole.T
    system = np.array([[Fraction(value) for value in line] for line in products])
    for j in range(X.shape[1]):
        system[j, j] += Fraction(strength) * weight_scale * scales[j] ** 2
    for pivot in range(len(system)):  # positive definite, so no pivot is zero
        system[pivot] /= system[pivot, pivot]
        for other in range(len(system)):
            if other != pivot:
                system[other] -= system[other, pivot] * system[pivot]
    solution = [
        float(value * scale / scales[-1])
        for value, scale in zip(system[:, -1], scales, strict=False)
    ]
    return np.array(solution if intercept else [*solution, 0.0])

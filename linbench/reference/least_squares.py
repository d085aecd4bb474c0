"""The least-squares answer, by means that share no code with the solvers."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from linbench.arrays import Host

RANK_EPSILONS = 10
EXACT_FEATURES, EXACT_PRODUCTS = 16, 3_000_000
BLOCK_ROWS = 2048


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
    ) -> None:
        rows, features = X.shape
        self.intercept, self.weights = intercept, np.ones(rows) if weights is None else weights
        self.mass = float(self.weights.sum())
        self.strength = l2 * self.mass  # of the penalty, beside the sum of the squared errors
        # Powers of two, so that dividing by them is exact and no square overflows.
        self.units = np.ldexp(1.0, np.frexp(np.maximum(X.max(axis=0), -X.min(axis=0)))[1] - 1)
        scaled = X / self.units
        norms = np.sqrt(np.einsum("ij,ij,i->j", scaled, scaled, self.weights))
        penalties = self.strength**0.5 / self.units
        stacked = bool(l2) and features <= rows  # the penalty as a further row for each feature
        norms = np.hypot(norms, penalties) if stacked else norms
        self.norms = np.where(norms > 0, norms, 1)
        self.means = np.zeros(features, np.longdouble)
        for _ in range(2 * intercept):  # the second removes the rounding of the first
            mean = self.weights @ scaled / self.mass
            scaled -= mean
            self.means += mean
        scaled /= self.norms
        scaled *= np.sqrt(self.weights)[:, None]
        triangle, most_rank = _triangle(scaled), np.count_nonzero(self.weights) - intercept
        if stacked:
            triangle, most_rank = np.vstack([triangle, np.diag(penalties / self.norms)]), features
        self.unstacked_strength = 0.0 if stacked else self.strength
        _, singular, right = np.linalg.svd(triangle, full_matrices=False)
        threshold, singular = RANK_EPSILONS * eps * max(1, singular[0]), singular[:most_rank]
        self.rank = int((singular > threshold).sum())
        # Dropping a singular value leaves the rest of the answer open by its ratio to the last
        # one kept; one at the threshold leaves the rank itself open.
        self.ambiguity = 0.0
        if 0 < self.rank < len(singular):
            self.ambiguity = float(singular[self.rank] / singular[self.rank - 1])
        if ((singular > threshold / 1.5) & (singular < threshold * 1.5)).any():
            self.ambiguity = 1.0
        self.singular, self.right = singular[: self.rank], right[: self.rank]
        self.right[:, np.abs(self.right).max(axis=0, initial=0) < eps] = 0

        small = features <= EXACT_FEATURES and rows * (features + 2) ** 2 <= EXACT_PRODUCTS
        if small and self.rank == features:
            self.parameters = _exact(X, y, intercept, self.weights, self.strength)
            return
        parameters, last = np.zeros(features + 1, np.longdouble), np.inf
        for _ in range(12):
            step = self.correction(X, y, parameters, np.longdouble)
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

    def correction(self, X: Host, y: Host, parameters: Host, precision: Any = float) -> Host:
        """The Newton step from `parameters` towards the solution for this data."""
        gradient, total = np.zeros(X.shape[1], precision), precision(0)
        means = (self.means * self.units).astype(precision)
        level = precision(parameters[-1] + (self.means * self.units) @ parameters[:-1])
        for start in range(0, len(X), BLOCK_ROWS):
            block = X[start : start + BLOCK_ROWS] - means
            residuals = y[start : start + BLOCK_ROWS] - level - block @ parameters[:-1]
            residuals *= self.weights[start : start + BLOCK_ROWS]
            gradient += residuals @ block
            total += residuals.sum()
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
                root = _triangle(np.vstack([(triangle * self.singular).T, slack]))
                pull = np.linalg.solve(root.T, (gradient[order] @ orthogonal).astype(float))
                step[order] = orthogonal @ np.linalg.solve(root, pull)
            else:
                step[order] = orthogonal @ np.linalg.solve(triangle.T, along)
        return np.append(step, (total / self.mass - means @ step) * self.intercept)


def _triangle(matrix: Host) -> Host:
    """R of a QR, by halves, so that its error does not grow with the row count."""
    if len(matrix) <= matrix.shape[1]:
        return matrix
    if len(matrix) > max(BLOCK_ROWS, 16 * matrix.shape[1]):
        matrix = np.vstack([_triangle(half) for half in np.array_split(matrix, 2)])
    return np.asarray(np.linalg.qr(matrix, mode="r"))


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

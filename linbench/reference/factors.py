"""The reference's Householder QR and SVD of the centred features, which its targets share."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Host
from linbench.tiles import over_tiles, tile_rows

BLOCK_ROWS = 2048
DOUBTFUL = 1e-12  # a singular value below this share of the largest


class Factors:
    """Of the features over their `units`, less their `means`, over their `norms`."""

    def __init__(
        self, X: Host, intercept: bool, weights: Host | None = None, l2: float = 0.0
    ) -> None:
        rows, features = X.shape
        self.weights = np.ones(rows) if weights is None else weights
        self.mass = float(self.weights.sum())
        self.strength = l2 * self.mass  # of the penalty, beside the sum of the squared errors
        largest = np.max(over_tiles(lambda tile: np.abs(X[tile]).max(axis=0), X.shape), axis=0)
        # Powers of two, so that dividing by them is exact and no square overflows.
        self.units = np.ldexp(1.0, np.frexp(largest)[1] - 1)
        self.parts_of_means: list[Host] = []
        norms = np.sqrt(self._sum(X, power=2))
        penalties = self.strength**0.5 / self.units
        self.is_stacked = bool(l2) and features <= rows  # the penalty as a row for each feature
        norms = np.hypot(norms, penalties) if self.is_stacked else norms
        self.norms = np.where(norms > 0, norms, 1)
        for _ in range(2 * intercept):  # the second removes the rounding of the first
            self.parts_of_means.append(self._sum(X, power=1) / self.mass)
        self.means = sum(self.parts_of_means, np.zeros(features, np.longdouble))

        root, most_rank = self._root(X), np.count_nonzero(self.weights) - intercept
        if self.is_stacked:
            root, most_rank = np.vstack([root, np.diag(penalties / self.norms)]), features
        _, singular, self.right = np.linalg.svd(root, full_matrices=False)
        if rows > features + 1 and singular[-1] < DOUBTFUL * singular[0]:
            self._measure_again(X, singular, penalties / self.norms * self.is_stacked)
        self.largest, self.singular = singular[0], singular[:most_rank]

    def serve_after_rounding(self, eps: float) -> bool:
        """Whether Newton's steps with these still converge fast, once the data has been rounded."""
        is_full = len(self.singular) == len(self.units)
        return bool(is_full and self.singular[-1] > 1e4 * eps * max(1, self.largest))

    def _measure_again(self, X: Host, singular: Host, penalties: Host) -> None:
        """Correct the least singular values and their vectors, in long double.

        On repeated values QR's roundings add up, and lift a dummy trap's zero past any threshold.
        """
        count = int((singular >= DOUBTFUL * singular[0]).sum())
        firm, doubtful = self.right[:count], self.right[count:]

        def sums(tile: slice) -> Host:
            rows = (X[tile] / self.units - self.means) / self.norms
            rows *= np.sqrt(self.weights[tile])[:, None]
            images = rows.dot(doubtful.T).astype(float)
            return np.asarray(images.T @ np.hstack([rows.astype(float), images]))

        with_rows, squares = np.hsplit(np.sum(over_tiles(sums, X.shape), axis=0), [X.shape[1]])
        with_rows += doubtful * penalties**2
        squares += doubtful * penalties**2 @ doubtful.T
        shared = with_rows @ firm.T / singular[:count]
        values, turn = np.linalg.eigh(squares - shared @ shared.T)
        tilt = shared / singular[:count]
        singular[count:] = np.sqrt(np.maximum(values[::-1], 0))
        self.right = np.vstack([firm + tilt.T @ doubtful, turn.T[::-1] @ (doubtful - tilt @ firm)])

    def _centred(self, rows: Host) -> Host:
        scaled: Host = rows / self.units
        for part in self.parts_of_means:
            scaled -= part
        return scaled

    def _sum(self, X: Host, power: int) -> Host:
        sums = over_tiles(lambda t: self.weights[t].dot(self._centred(X[t]) ** power), X.shape)
        return np.asarray(np.sum(sums, axis=0))

    def _root(self, X: Host) -> Host:
        def of_tile(tile: slice) -> Host:
            scaled = self._centred(X[tile])
            scaled /= self.norms
            scaled *= np.sqrt(self.weights[tile])[:, None]
            return triangle_of(scaled)

        stacked = np.vstack(over_tiles(of_tile, X.shape))
        while len(stacked) > tile_rows(X.shape[1]):
            stacked = _tile_triangles(stacked)
        return triangle_of(stacked)


def _tile_triangles(matrix: Host) -> Host:
    return np.vstack(over_tiles(lambda tile: triangle_of(matrix[tile]), matrix.shape))


def triangle_of(matrix: Host) -> Host:
    """R of a QR, by halves, so that its error does not grow with the row count."""
    if len(matrix) <= matrix.shape[1]:
        return matrix
    if len(matrix) > max(BLOCK_ROWS, 16 * matrix.shape[1]):
        matrix = np.vstack([triangle_of(half) for half in np.array_split(matrix, 2)])
    return np.asarray(np.linalg.qr(matrix, mode="r"))

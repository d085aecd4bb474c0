"""Dependent columns: which they are, and how to share a solution out over them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.columns import shifted, weighted_rows


@dataclass
class Dependence:
    """The centred features equal `features[:, basic] @ mixing`."""

    basic: Host
    mixing: Host

    def least_norm(self, coef: Host, units: Host) -> Host:
        """The coefficients that predict the same and have the least norm in the user's units.

        `coef` is one vector, or has one in each row.
        """
        constraints = (self.mixing * units / units[self.basic, None]).T
        wanted = coef[..., self.basic] / units[self.basic]
        # Householder QR keeps light rows accurate only if the heavy ones come first.
        order = np.argsort(-np.abs(constraints).max(axis=1, initial=0), kind="stable")
        orthogonal, triangle = np.linalg.qr(constraints[order])
        shared = np.zeros(coef.shape)
        for _ in range(3):
            missing = (wanted - shared @ constraints).T
            shared[..., order] += (orthogonal @ np.linalg.solve(triangle.T, missing)).T
        result: Host = shared * units
        return result


def combination_sums(
    X: Array, y: Array, shift: Array | None, y_shift: Array, mixtures: Array, means: Array
) -> Any:
    """U'Z and the sums of U and of its squares, for the columns U = Z @ mixtures.T - means."""
    Z, _, roots = weighted_rows(shifted(X, shift), y, y_shift)
    mixed = mixtures @ Z.T - means * roots
    return mixed @ Z, mixed @ roots, (mixed * mixed).sum(1)


def find_dependence(root: Host, row_space: Host, threshold: float, norms: Host) -> Dependence:
    """`root` is the square factor of the features over their `norms`."""
    basic = _independent_columns(row_space)
    mixing = np.zeros((len(basic), len(norms)))
    mixing[np.arange(len(basic)), basic] = 1
    if len(basic):
        orthogonal, triangle = np.linalg.qr(root[:, basic])
        inverse = np.linalg.inv(triangle)
        noise = threshold * np.linalg.norm(inverse, axis=1)
        for column in np.setdiff1d(np.arange(len(norms)), basic):
            weights = inverse @ (root[:, column] @ orthogonal)
            mixing[:, column] = _without_noise(weights, noise, root, basic, column, threshold)
    return Dependence(basic, mixing * norms / norms[basic, None])


def _without_noise(
    weights: Host, noise: Host, root: Host, basic: Host, column: int, threshold: float
) -> Host:
    """Drop weights that are only rounding, which a column of tiny units would magnify."""
    kept = np.abs(weights) > noise
    if kept.all():
        return weights
    sparse, used = np.zeros(len(weights)), root[:, basic[kept]]
    if kept.any():
        sparse[kept] = np.linalg.lstsq(used, root[:, column], rcond=0)[0]
    still_fits = np.linalg.norm(used @ sparse[kept] - root[:, column]) <= 2 * threshold
    return sparse if still_fits else weights


def _independent_columns(row_space: Host) -> Host:
    """A well-conditioned choice, by pivoted Cholesky of the projector on the row space."""
    remaining = (row_space * row_space).sum(axis=0)
    factor = np.zeros_like(row_space)
    chosen = np.zeros(len(row_space), int)
    for step in range(len(row_space)):
        pivot = chosen[step] = remaining.argmax()
        line = row_space[:, pivot] @ row_space - factor[:step, pivot] @ factor[:step]
        factor[step] = line / np.sqrt(line[pivot])
        remaining -= factor[step] ** 2
    return np.sort(chosen)

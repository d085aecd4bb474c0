"""Factor the centred features: by Cholesky where that is safe, else by orthogonalizing them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.solvers.backend import Backend
from linbench.solvers.closed_form.dependence import Dependence, find_dependence
from linbench.solvers.closed_form.roots import (
    centred_gram,
    gram_root,
    nonzero,
    rank_threshold,
    root_if_dependent,
)
from linbench.solvers.columns import Columns, MeasuredData


@dataclass
class Factor:
    """`inverse` turns the centred features into orthonormal columns Q."""

    inverse: Host  # features by rank; the rows of dependent features are zero
    target: Host  # Q'y, rank by targets
    growth: float  # how much the normal equations amplify an error: about cond squared
    error: float  # how far Q'Q may be from the identity
    dependence: Dependence | None = None
    is_cholesky: bool = False


def penalized(columns: Columns, penalty: Host | None) -> Columns:
    """The sums with `penalty` added to the diagonal of X'X."""
    if penalty is None:
        return columns
    padded = np.pad(penalty, (0, len(columns.cross)))
    return replace(
        columns,
        products=columns.products + np.diag(penalty),
        shifted_squares=columns.shifted_squares + padded,
        squares=columns.squares + padded,
    )


def cholesky_factor(ops: Backend, columns: Columns) -> Factor | None:
    """None where the Gram matrix is too near singular to give the answer, or the rank."""
    squares = columns.shifted_squares[columns.features]
    if not squares.all():
        return None
    scales, eps = squares**-0.5, ops.eps
    inverse = ops.inverse_cholesky(centred_gram(columns, scales))
    if inverse is None:
        return None
    growth = _norm_squared(inverse)
    least_singular_value = (growth * (columns.squares[columns.features] / squares).max()) ** -0.5
    if not (
        growth < eps**-0.5 and least_singular_value > 4 * rank_threshold(len(scales) ** 0.5, eps)
    ):
        return None
    inverse *= scales
    return Factor(inverse.T, inverse @ columns.cross.T, growth, eps * growth, is_cholesky=True)


def stable_factor(
    ops: Backend, table: MeasuredData, intercept: bool, penalty: Host | None
) -> Factor:
    """A factor as accurate as Householder QR's, with the rank and any dependent columns."""
    eps, columns, most_rank = ops.eps, table.columns, table.columns.rows - intercept
    found = root_if_dependent(ops, table, intercept)
    root, target, error = found or gram_root(ops, table.X, table.y, columns, intercept)
    if penalty is not None:  # which acts as a further row for each feature
        orthogonal, root = np.linalg.qr(np.vstack([root, np.diag(penalty**0.5)]))
        target = orthogonal[: len(root)].T @ target
        columns, most_rank = penalized(columns, penalty), len(root)
    norms = nonzero(np.sqrt(columns.squares[columns.features]))
    root /= norms
    _, singular_values, right = np.linalg.svd(root)
    threshold = rank_threshold(singular_values[0], eps)
    rank = min(int((singular_values > threshold).sum()), most_rank)
    dependence = None
    basic = np.arange(len(norms))
    if rank < len(norms):
        dependence = find_dependence(root, right[:rank], threshold, norms)
        basic = dependence.basic
    inverse = np.zeros((len(norms), rank))
    if rank == 0:
        return Factor(inverse, target[:0], 1.0, 0.0, dependence)
    orthogonal, triangle = np.linalg.qr(root[:, basic])
    inverse[basic] = np.linalg.inv(triangle) / norms[basic, None]
    growth = _norm_squared(inverse.T * np.sqrt(columns.shifted_squares[columns.features]))
    return Factor(inverse, orthogonal.T @ target, growth, error + eps * growth**0.5, dependence)


def _norm_squared(matrix: Host) -> float:
    """The largest squared singular value, by a power step from the longest column."""
    image = matrix[:, np.einsum("ij,ij->j", matrix, matrix).argmax()] @ matrix
    again = matrix @ image
    return float(again @ again / (image @ image))

"""A square root of the Gram matrix that keeps its weak directions, by further passes."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend
from linbench.solvers.closed_form.dependence import combination_sums
from linbench.solvers.closed_form.gram import rotated_sums
from linbench.solvers.columns import Columns, MeasuredData, summarize

RANK_EPSILONS = 10
# Up to this many values, a further pass costs so little that the last digit is worth having.
CHEAP_VALUES = 1 << 16
MAX_PASSES = 4  # each resolves singular values about sqrt(eps) times smaller than the last


def rank_threshold(largest_singular_value: float, eps: float) -> float:
    return RANK_EPSILONS * eps * max(1.0, largest_singular_value)


def gram_root(
    ops: Backend, X: Array, y: Array, columns: Columns, intercept: bool
) -> tuple[Host, Host, float]:
    """R with X - means = QR for some orthonormal Q; also Q'y, and the error in Q'Q.

    A Gram matrix loses singular values below sqrt(eps). So rotate the data to the singular
    vectors found so far, which leaves the small directions in columns of their own, and take
    the Gram matrix again. This is as stable as QR, and needs only matrix products.
    """
    eps = ops.eps
    lengths = np.sqrt(columns.shifted_squares[columns.features])
    shift = columns.means.astype(ops.dtype)
    back = np.diag(lengths)  # from the columns of the latest pass to the user's
    scales, norms = 1 / nonzero(lengths), nonzero(np.sqrt(columns.squares[columns.features]))
    for passes in range(1, MAX_PASSES + 1):
        gram = centred_gram(columns, scales)
        empty = np.flatnonzero(columns.shifted_squares[columns.features] == 0)
        gram[empty, empty] = 1
        eigenvalues, vectors = np.linalg.eigh(gram)
        roots = np.sqrt(np.maximum(eigenvalues, eps * eigenvalues[-1]))
        root = (vectors * roots).T @ back
        # An exactly dependent column is never resolved, but soon too short to count.
        unresolved = vectors.T[eigenvalues <= eps**0.5] @ back / norms
        if np.linalg.norm(unresolved) * eps**0.25 < eps / 8 or passes == MAX_PASSES:
            break
        rotation = np.linalg.svd(root / nonzero(lengths))[2]
        # A constant column must stay exactly out of the factor, rounding in the SVD or not.
        to_data = rotation * lengths
        matrix = ops.floats(rotation.T * (lengths / nonzero(lengths) ** 2)[:, None])
        columns = _rotated_columns(ops, X, y, columns.mass, shift, intercept, matrix)
        rotated_lengths = np.sqrt(columns.shifted_squares[columns.features])
        scales = 1 / nonzero(rotated_lengths)
        back = rotated_lengths[:, None] * to_data
    target = vectors.T @ (columns.cross * scales).T / roots[:, None]
    return root, target, eps / max(eigenvalues[0], eps**0.5)


def _rotated_columns(
    ops: Backend, X: Array, y: Array, mass: float, shift: Host, intercept: bool, rotation: Array
) -> Columns:
    def rotated_pass(*data: Array) -> list[Host]:
        return ops.sum_tiles(rotated_sums, data[0], data[1], *data[2:], rotation)

    return summarize(ops, X, y, mass, rotated_pass, shift, intercept)


def root_if_dependent(
    ops: Backend, table: MeasuredData, intercept: bool
) -> tuple[Host, Host, float] | None:
    """As `gram_root`, by one cheap pass, where all that is weak is exact dependence.

    That is the usual case, as with a dummy for every level. The Gram matrix cannot tell it from
    near dependence, but the lengths of those few mixtures of the columns can.
    """
    columns, eps = table.columns, ops.eps
    lengths = np.sqrt(columns.shifted_squares[columns.features])
    if table.X.shape[0] * len(lengths) <= CHEAP_VALUES:
        return None
    used = np.flatnonzero(lengths)
    gram = centred_gram(columns, 1 / nonzero(lengths))[np.ix_(used, used)]
    eigenvalues, vectors = np.linalg.eigh(gram)
    is_weak = eigenvalues <= eps**0.5
    if not 0 < is_weak.sum() < len(used) or eigenvalues[is_weak].max() > eps**0.75:
        return None
    weak, strong, roots = vectors.T[is_weak], vectors.T[~is_weak], eigenvalues[~is_weak] ** 0.5
    mixtures = np.zeros((len(weak), len(lengths)), ops.dtype)
    mixtures[:, used] = weak / lengths[used]
    drift = columns.drift[columns.features]
    constants = *table.shifts(ops), ops.array(mixtures), ops.floats(mixtures @ drift[:, None])
    products, sums, squares = ops.sum_tiles(combination_sums, table.X, table.y, *constants)
    if intercept:
        products -= sums[:, None] * drift
        squares -= sums * sums / columns.mass

    # Most of such a mixture's length is the other directions, let in by the Gram matrix's error.
    leaks = products[:, used] / lengths[used] @ strong.T / roots
    norms = np.sqrt(columns.squares[columns.features])
    threshold = rank_threshold(1, eps) * np.linalg.norm(mixtures * norms, -2)
    if not np.abs(squares - (leaks * leaks).sum(axis=1)).sum() < (threshold / 2) ** 2:
        return None
    exact = mixtures[:, used] * lengths[used] - leaks / roots @ strong
    root, target = np.zeros((len(lengths), len(lengths))), np.zeros(columns.cross.T.shape)
    lines = strong * roots[:, None]
    root[: len(roots), used] = (lines - lines @ exact.T @ exact) * lengths[used]
    target[: len(roots)] = strong @ (columns.cross[:, used] / lengths[used]).T / roots[:, None]
    return root, target, eps / roots[0] ** 2


def nonzero(scales: Host) -> Host:
    return np.where(scales > 0, scales, 1.0)


def centred_gram(columns: Columns, scales: Host) -> Host:
    drift = columns.drift[columns.features]
    gram: Host = (-columns.mass * drift)[:, None] * drift
    gram += columns.products
    gram *= scales
    gram *= scales[:, None]
    return gram

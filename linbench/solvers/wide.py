"""More features than rows: work on the transpose, so that no matrix is features by features."""

from __future__ import annotations

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.columns import Table, standardized, summarize
from linbench.solvers.factor import gram_root, nonzero, rank_threshold
from linbench.solvers.gram import gram_pass


def solve_wide(ops: Backend, table: Table, intercept: bool, style: str) -> tuple[Host, int]:
    """The coefficients of least norm in the user's units, and the rank."""
    columns, features = table.columns, table.X.shape[1]
    eps = float(np.finfo(ops.dtype).eps)
    norms = nonzero(np.sqrt(columns.squares[:-1]))
    tall, target = independent_rows(ops, table, intercept, style)
    if len(target) == 0:
        return np.zeros(features), 0

    # Back to the user's units, heavy rows first: that keeps QR accurate in the light ones.
    spreads = np.sqrt(columns.centred_squares[:-1])
    weights = np.where(spreads > rank_threshold(1, eps) * norms, norms * table.units[:-1], 0)
    weights /= weights.max()
    order = np.argsort(-weights * spreads / norms, kind="stable")
    constraints = ops.take(tall * ops.floats(weights[:, None]), ops.array(order))
    orthogonal, triangle = ops.qr(constraints)
    lower = ops.numpy(triangle).astype(float).T
    solution, residual = np.zeros(features), target
    for _ in range(3):
        solution += ops.numpy(orthogonal @ ops.floats(np.linalg.solve(lower, residual)))
        residual = target - ops.numpy(ops.floats(solution) @ constraints)
    coef = np.empty(features)
    coef[order] = solution
    return coef * weights / norms, len(target)


def independent_rows(ops: Backend, table: Table, intercept: bool, style: str) -> tuple[Array, Host]:
    """As many combinations of the centred rows as the rank, transposed, with their targets.

    Each feature is divided by its uncentred norm, as the rule for the rank asks.
    """
    columns, features = table.columns, table.X.shape[1]
    if not columns.centred_squares[:-1].any():
        return None, np.zeros(0)
    Z = standardized(ops, table.X, columns, nonzero(np.sqrt(columns.squares[:-1])))
    target = ops.numpy(table.y).astype(float) - columns.means[-1]
    if intercept:
        Z, target = _without_mean_direction(Z), _without_mean_direction(target)

    tall, unused = Z.T, ops.floats(np.zeros(features))
    row_sums = summarize(ops, tall, unused, gram_pass(ops, style), None)
    _, singular_values, right = np.linalg.svd(gram_root(ops, tall, unused, row_sums, False)[0])
    threshold = rank_threshold(singular_values[0], float(np.finfo(ops.dtype).eps))
    rank = int((singular_values > threshold).sum())
    if rank == 0:
        return None, np.zeros(0)
    if rank < len(target):
        tall, target = tall @ ops.floats(right[:rank].T), right[:rank] @ target
    return tall, target


def _without_mean_direction(rows: Array) -> Array:
    """Reflect the all-ones direction, which centring has emptied, into the first row; drop it."""
    unit = len(rows) ** -0.5
    return rows[1:] - (rows.sum(0) * unit + rows[0]) * (unit / (1 + unit))

"""More features than rows: work on the transpose, so that no matrix is features by features."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend
from linbench.solvers.closed_form.gram import gram_pass
from linbench.solvers.closed_form.roots import gram_root, nonzero, rank_threshold
from linbench.solvers.columns import MeasuredData, standardized, summarize


def solve_wide(
    ops: Backend, table: MeasuredData, intercept: bool, strength: float, style: str
) -> tuple[Host, int]:
    """Each target's coefficients of least norm in the user's units, and the rank.

    A penalty of this strength makes the residuals unknowns too, whose norm counts with theirs.
    """
    columns, features = table.columns, table.X.shape[1]
    eps = ops.eps
    norms = nonzero(np.sqrt(columns.squares[:features]))
    tall, targets = independent_rows(ops, table, intercept, style)
    rank = len(targets)
    if rank == 0:
        return np.zeros(columns.cross.shape), 0

    # Back to the user's units, heavy rows first: that keeps QR accurate in the light ones.
    spreads = np.sqrt(columns.centred_squares[:features])
    weights = np.where(spreads > rank_threshold(1, eps) * norms, norms * table.units[:features], 0)
    heaviest = max(weights.max(), strength**0.5)
    weights /= heaviest
    constraints, sizes = tall * ops.floats(weights[:, None]), weights * spreads / norms
    if strength:
        slack = strength**0.5 / heaviest
        constraints = ops.join([constraints.T, ops.floats(slack * np.eye(rank))]).T
        sizes = np.append(sizes, np.full(rank, slack))
    order = np.argsort(-sizes, kind="stable")
    constraints = ops.take(constraints, ops.array(order))
    orthogonal, triangle = ops.qr(constraints)
    lower = ops.numpy(triangle).astype(float).T
    solution, residual = np.zeros((len(order), targets.shape[1])), targets
    for _ in range(3):
        solution += ops.numpy(orthogonal @ ops.floats(np.linalg.solve(lower, residual)))
        residual = targets - ops.numpy(constraints.T @ ops.floats(solution))
    return solution[np.argsort(order)[:features]].T * weights / norms, rank


def independent_rows(
    ops: Backend, table: MeasuredData, intercept: bool, style: str
) -> tuple[Array, Host]:
    """As many combinations of the centred rows as the rank, transposed, with their targets.

    Each feature is divided by its uncentred norm, as the rule for the rank asks.
    """
    columns, (rows, features) = table.columns, table.X.shape
    if not columns.centred_squares[:features].any():
        return None, np.zeros(0)
    Z = standardized(ops, table.X, columns, nonzero(np.sqrt(columns.squares[:features])))
    y, roots = ops.numpy(table.y).astype(float).reshape(rows, -1), np.ones((rows, 1))
    targets = y[:, : len(columns.cross)] - columns.means[features:]
    if table.weighted:
        roots = np.sqrt(y[:, -1:])
        Z, targets = Z * ops.floats(roots), targets * roots
    if intercept:
        direction = roots / np.linalg.norm(roots)
        Z, targets = _without(ops.floats(direction), Z), _without(direction, targets)

    tall, unused = Z.T, ops.floats(np.zeros(features))
    no_shift = np.zeros(tall.shape[1] + 1, ops.dtype)
    row_sums = summarize(ops, tall, unused, features, gram_pass(ops, style), no_shift, False)
    _, singular_values, right = np.linalg.svd(gram_root(ops, tall, unused, row_sums, False)[0])
    threshold = rank_threshold(singular_values[0], ops.eps)
    rank = int((singular_values > threshold).sum())
    if rank == 0:
        return None, np.zeros(0)
    if rank < len(targets):
        tall, targets = tall @ ops.floats(right[:rank].T), right[:rank] @ targets
    return tall, targets


def _without(direction: Array, rows: Array) -> Array:
    """Reflect a unit direction, which centring has emptied, into the first row; drop that row."""
    return rows[1:] - direction[1:] / (direction[:1] + 1) * (direction.T @ rows + rows[:1])

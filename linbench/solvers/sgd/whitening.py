"""The features that default SGD steps on: whitened, unless they are well conditioned already."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.closed_form.factor import cholesky_factor, stable_factor
from linbench.solvers.closed_form.gram import gram_pass
from linbench.solvers.closed_form.roots import nonzero
from linbench.solvers.closed_form.wide import independent_rows
from linbench.solvers.columns import MeasuredData, summarize
from linbench.solvers.problem import with_weights
from linbench.solvers.sgd.passes import turned
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.scaling import Scaling

WELL_CONDITIONED = 10  # the ratio of the largest curvature to the least
SAMPLE_ROWS, SAMPLE_ROWS_A_FEATURE = 1024, 8


@dataclass(frozen=True)
class Basis:
    """Features, with the range of the loss's curvature along their directions."""

    data: Prepared
    least_curvature: float = 1.0
    most_curvature: float = 1.0
    certain_curvature: float = 0.5  # a bound from below, where the other two are estimates
    matrix: Host | None = None  # which made whitened features of the standardized ones

    def standardized(self, parameters: Host) -> Host:
        """The same model on the standardized features."""
        if self.matrix is None:
            return parameters
        weight, bias = np.split(parameters, [self.data.outputs * self.data.features])
        return np.append(weight.reshape(self.data.outputs, -1) @ self.matrix.T, bias)


def well_conditioned(data: Prepared, most_ratio: float = WELL_CONDITIONED) -> Basis | None:
    """The standardized features as they are, if a sample of rows shows that they will do."""
    if data.features >= data.rows:
        return None
    sample = data.sample(max(SAMPLE_ROWS, SAMPLE_ROWS_A_FEATURE * data.features))
    moments = second_moments(data, sample.X, sample.weights, data.intercept)
    with data.ops.host_factoring(len(moments)):
        curvatures = np.linalg.eigvalsh(moments).tolist()
    # All the rows have a mean curvature of 1, whatever the sample has.
    least, most = curvatures[0], max(curvatures[-1], 1.0)
    if least * most_ratio < most:
        return None
    # The other rows can only add curvature to what the sample has.
    return Basis(data, least, most, least * sample.rows / data.rows)


def whitened(data: Prepared, scaling: Scaling) -> Basis:
    """Uncorrelated features of unit variance, as many as the closed form's rank.

    Dependent columns share their weight as under plain descent, or as a penalty has them do.
    """
    ops, table = data.ops, scaling.table
    assert table
    shared_in = np.ones(data.features) if data.penalties else scaling.scales
    find = _for_wide if data.features > data.rows else _for_tall
    matrix = find(data, table, shared_in / table.units[: data.features])
    matrix *= (scaling.scales / shared_in)[:, None] * math.sqrt(table.columns.mass)
    rank = matrix.shape[1]
    if rank == 0:  # nothing varies, and a column of zeros stands for that
        matrix = np.zeros((data.features, 1))
    if data.penalties:  # turn the features so that the penalty keeps them apart
        roots = np.sqrt(data.penalties[0])[:, None]
        matrix = matrix @ np.linalg.svd(roots * matrix, full_matrices=False)[2].T
    matrix = matrix.astype(ops.dtype).astype(float)
    features = ops.map_rows(turned, data.X, None, ops.floats(matrix))
    if data.penalties:
        penalties = [data.penalties[0] @ matrix**2]
        return Basis(
            replace(data, X=features, penalties=penalties, known_trace=None), matrix=matrix
        )
    if 0 < rank < data.features:  # dependent columns are so only up to rounding, which now shows
        curvatures, directions = np.linalg.eigh(second_moments(data, features, data.weights, False))
        correction = directions / np.sqrt(curvatures)
        features = ops.map_rows(turned, features, None, ops.floats(correction))
        matrix = matrix @ correction
    return Basis(replace(data, X=features, known_trace=None), matrix=matrix)


def second_moments(data: Prepared, rows: Array, weights: Array | None, ones: bool) -> Host:
    """The weighted mean of each row times its transpose, with a 1 appended if asked."""
    ops, unused = data.ops, data.y.reshape(data.rows, -1)[: len(rows), 0]
    y = unused if weights is None else with_weights(ops, unused, weights)
    products, _, sums, *_ = gram_pass(ops, "tuned")(rows, y, None, ops.floats([0]))
    if ones:
        mass = len(rows) if weights is None else float(weights.sum())
        products = np.block([[products, sums[:, None]], [sums, mass]])
    return products / len(rows)


def _for_tall(data: Prepared, table: MeasuredData, scales: Host) -> Host:
    """What turns the table's centred features, over `scales`, into orthonormal columns."""
    ops, columns = data.ops, table.columns
    columns = summarize(
        ops, table.X, table.y, columns.mass, gram_pass(ops, "tuned"), table.shift, data.intercept
    )
    with ops.host_factoring(data.features):
        factor = cholesky_factor(ops, columns)
    factor = factor or stable_factor(ops, replace(table, columns=columns), data.intercept, None)
    matrix: Host = factor.inverse
    if factor.dependence is not None and matrix.shape[1] > 0:
        matrix = factor.dependence.least_norm(matrix.T, 1 / scales).T
    return matrix * scales[:, None]


def _for_wide(data: Prepared, table: MeasuredData, scales: Host) -> Host:
    ops = data.ops
    rows, targets = independent_rows(ops, table, data.intercept, "tuned")
    if len(targets) == 0:
        return np.zeros((data.features, 0))
    sizes = nonzero(np.sqrt(table.columns.squares[: data.features])) / scales
    order = np.argsort(-sizes, kind="stable")  # QR keeps light rows accurate if heavy ones lead
    scaled = ops.take(rows * ops.floats(sizes[:, None]), ops.array(order))
    orthogonal, triangle = map(ops.numpy, ops.qr(scaled))
    return np.asarray(orthogonal @ np.linalg.inv(triangle.astype(float)).T)[np.argsort(order)]

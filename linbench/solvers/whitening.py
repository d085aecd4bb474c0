"""The features that default SGD steps on: whitened, unless they are well conditioned already."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.columns import measure
from linbench.solvers.factor import cholesky_factor, nonzero, stable_factor
from linbench.solvers.gram import gram_pass
from linbench.solvers.prepared import Prepared
from linbench.solvers.wide import independent_rows

WELL_CONDITIONED = 10  # the ratio of the largest curvature to the least
SAMPLE_ROWS, SAMPLE_ROWS_A_FEATURE = 1024, 8


@dataclass(frozen=True)
class Basis:
    """Features, with the range of the loss's curvature along their directions."""

    data: Prepared
    least_curvature: float = 1.0
    most_curvature: float = 1.0
    certain_curvature: float = 0.5  # a bound from below, where the other two are estimates
    to_standardized: Host | None = None  # the matrix that made whitened features

    def standardized(self, parameters: Host) -> Host:
        """The same model on the standardized features."""
        if self.to_standardized is None:
            return parameters
        rank = self.to_standardized.shape[1]
        return np.append(self.to_standardized @ parameters[:rank], parameters[rank:])


def well_conditioned(data: Prepared) -> Basis | None:
    """The standardized features as they are, if a sample of rows shows that they will do."""
    if data.features >= data.rows:
        return None
    stride = max(1, data.rows // max(SAMPLE_ROWS, SAMPLE_ROWS_A_FEATURE * data.features))
    sample = data.X[::stride]
    if data.intercept:
        sample = data.ops.join([sample, data.ops.floats(np.ones((len(sample), 1)))])
    hessian = _hessian(data.ops, sample)
    with data.ops.host_factoring(len(hessian)):
        curvatures = np.linalg.eigvalsh(hessian).tolist()
    # All the rows have a mean curvature of 1, whatever the sample has.
    least, most = curvatures[0], max(curvatures[-1], 1.0)
    if least * WELL_CONDITIONED < most:
        return None
    # The other rows can only add curvature to what the sample has.
    return Basis(data, least, most, least * len(sample) / data.rows)


def whitened(data: Prepared) -> Basis:
    """Uncorrelated features of unit variance, as many as the closed form's rank."""
    ops = data.ops
    matrix = _for_wide(data) if data.features > data.rows else _for_tall(data)
    rank = matrix.shape[1]
    if rank == 0:  # nothing varies, and a column of zeros stands for that
        matrix = np.zeros((data.features, 1))
    matrix = (matrix * math.sqrt(data.rows)).astype(ops.dtype).astype(float)
    features = data.X @ ops.floats(matrix)
    if 0 < rank < data.features:  # dependent columns are so only up to rounding, which now shows
        curvatures, directions = np.linalg.eigh(_hessian(ops, features))
        correction = directions / np.sqrt(curvatures)
        features, matrix = features @ ops.floats(correction), matrix @ correction
    return Basis(Prepared(ops, features, data.y, data.intercept, False), to_standardized=matrix)


def _hessian(ops: Backend, rows: Array) -> Host:
    return np.asarray(ops.numpy(rows.T @ rows) / len(rows), float)


def _for_tall(data: Prepared) -> Host:
    ops = data.ops
    table = measure(ops, data.table.X, data.table.y, data.intercept, gram_pass(ops, "tuned"))
    with ops.host_factoring(data.features):
        factor = cholesky_factor(table.columns, float(np.finfo(ops.dtype).eps))
    factor = factor or stable_factor(ops, table.X, table.y, table.columns, data.intercept)
    scales = data.scales / (data.table.units * table.units)[:-1]
    matrix: Host = factor.inverse * scales[:, None]
    if factor.dependence is None or matrix.shape[1] == 0:
        return matrix
    # Dependent columns share their weight, as they do under plain descent.
    basic = factor.dependence.basic
    mixing = factor.dependence.mixing * scales[basic, None] / scales
    return np.asarray(np.linalg.lstsq(mixing, matrix[basic], rcond=None)[0])


def _for_wide(data: Prepared) -> Host:
    ops, table = data.ops, data.table
    rows, targets = independent_rows(ops, table, data.intercept, "tuned")
    if len(targets) == 0:
        return np.zeros((data.features, 0))
    norms = nonzero(np.sqrt(table.columns.squares[:-1])) * table.units[:-1]
    in_standard_units: Array = rows * ops.floats((norms / data.scales)[:, None])
    orthogonal, triangle = map(ops.numpy, ops.qr(in_standard_units))
    return np.asarray(orthogonal @ np.linalg.inv(triangle.astype(float)).T)

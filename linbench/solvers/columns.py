"""Means and norms of the columns, whatever their offsets and units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend
from linbench.solvers.inputs import largest, require_finite_problem
from linbench.solvers.problem import Problem, total_weight, with_weights

# Mean squares between which no product that the solvers form can underflow or overflow.
SAFE_MEAN_SQUARES = {4: (1e-18, 1e26), 8: (1e-100, 1e100)}
SAMPLE_ROWS = 32

# A pass over the data. Given X, y and their shifts, it returns the sums that `column_sums` does.
Pass = Callable[[Array, Array, Array | None, Array], list[Host]]


@dataclass
class Columns:
    """Weighted sums over the rows. Each vector has an entry for each feature, then each target."""

    rows: int
    mass: float  # the sum of the rows' weights
    means: Host  # zero without an intercept
    drift: Host  # the means less the shift that the pass subtracted
    shifted_squares: Host  # rounding errors are in proportion to these
    centred_squares: Host
    squares: Host
    products: Host  # of the shifted features with each other, if the pass formed them
    cross: Host  # of the centred targets with the centred features

    @property
    def features(self) -> slice:
        return slice(self.cross.shape[1])

    @property
    def targets(self) -> slice:
        return slice(self.cross.shape[1], None)

    def of_target(self, index: int) -> Columns:
        """Those of the features and of one target."""
        targets, features = self.cross.shape
        if targets == 1:
            return self
        kept = np.append(np.arange(features), features + index)
        vectors = "means", "drift", "shifted_squares", "centred_squares", "squares"
        changes = {name: getattr(self, name)[kept] for name in vectors}
        return replace(self, cross=self.cross[index : index + 1], **changes)


@dataclass
class MeasuredData:
    """Data whose columns are of safe magnitude: the user's, divided by `units`."""

    X: Array
    y: Array  # a vector; or else the targets, then any weights
    weighted: bool
    columns: Columns
    units: Host  # powers of two, so the division is exact
    sample: Host  # a few rows of X and y, each column sorted
    shift: Host  # what a pass subtracts from each column; zero without an intercept

    def shifts(self, ops: Backend) -> tuple[Array | None, Array]:
        """Of the features and of the targets, as a pass takes them."""
        return _placed_shifts(ops, self.shift, self.X.shape[1])

    def repetition(self) -> Host:
        """For each column, the chance that two rows share a value whose sums are not exact."""
        chances = np.zeros(len(self.shift))
        repeats = np.flatnonzero((self.sample[1:] == self.sample[:-1]).any(axis=0))
        if len(repeats):
            values = (self.sample - self.shift)[:, repeats]
            others_alike = (values[:, None] == values).sum(axis=0) - 1
            chances[repeats] = (others_alike * (values != 0)).sum(axis=0) / len(values) ** 2
            if values.dtype == "float64" and not self.weighted:  # it adds short values exactly
                mantissas = np.frexp(values)[0] * 2**16
                chances[repeats] *= (mantissas != np.rint(mantissas)).any(axis=0)
        return chances


def column_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    Z, targets, roots = weighted_rows(shifted(X, shift), y, y_shift)
    return (roots * 0 + 1) @ (Z * Z), *linear_sums(Z, targets, roots)


def shifted(X: Array, shift: Array | None) -> Array:
    return X if shift is None else X - shift


def weighted_rows(Z: Array, y: Array, y_shift: Array) -> tuple[Array, Array, Array]:
    """The features and the shifted targets, each row times the root of its weight; the roots."""
    if len(y.shape) == 1:
        return Z, y - y_shift, y * 0 + 1
    count = len(y_shift)
    if y.shape[1] == count:
        return Z, y - y_shift, (y[:, :1] * 0 + 1).reshape(-1)
    roots = y[:, count:] ** 0.5
    return Z * roots, (y[:, :count] - y_shift) * roots, roots.reshape(-1)


def summed_product(left: Array, right: Array, block_rows: int) -> Array:
    """left'right, a block of rows at a time.

    Real columns repeat their values, and equal terms all round the same way, so long sums drift.
    """
    whole = len(left) - len(left) % block_rows
    if whole == 0:
        return left.T @ right
    lefts = left[:whole].reshape(-1, block_rows, left.shape[1])
    rights = right[:whole].reshape(-1, block_rows, right.shape[1])
    total = (lefts.swapaxes(1, 2) @ rights).sum(0)
    return total if whole == len(left) else total + left[whole:].T @ right[whole:]


def linear_sums(Z: Array, targets: Array, roots: Array) -> tuple[Array, Array, Array, Array]:
    if len(targets.shape) == 1:  # a product sums columns faster than .sum(0) does
        return targets @ Z, roots @ Z, targets @ targets, targets.sum()
    return targets.T @ Z, roots @ Z, (roots * 0 + 1) @ (targets * targets), roots @ targets


def measure(
    ops: Backend, problem: Problem, intercept: bool, summed: Pass | None = None
) -> MeasuredData:
    """Make one pass, which also validates the data; a second only if its units are extreme."""
    run: Pass = summed or (lambda *data: ops.sum_tiles(column_sums, *data))
    X, y, weighted = problem.X, problem.y, problem.weights is not None
    mass = len(X) if problem.weights is None else total_weight(ops, problem.weights)
    units = np.ones(X.shape[1] + problem.outputs)

    def table_of(X: Array, y: Array) -> MeasuredData:
        sample = _sorted_sample(ops, X, y)
        if weighted:
            y = with_weights(ops, y, problem.placed_weights(ops))
        shift = _typical_row(sample, X.shape[1]) if intercept else np.zeros_like(sample[0])
        columns = summarize(ops, X, y, mass, run, shift, intercept)
        return MeasuredData(X, y, weighted, columns, units, sample, shift)

    table = table_of(X, y)
    squares, features = table.columns.squares, X.shape[1]
    least, most = (bound * mass for bound in SAFE_MEAN_SQUARES[ops.dtype.itemsize])
    if squares.min() > least and squares.max() < most:
        return table
    if not np.isfinite(squares).all():
        require_finite_problem(ops, X, y)
    for index in np.flatnonzero(~((squares > least) & (squares < most))).tolist():
        column = X[:, index] if index < features else y.reshape(len(y), -1)[:, index - features]
        if (size := largest(ops, column)) > 0:
            limits = np.finfo(ops.dtype)
            exponent = np.clip(np.frexp(size)[1], limits.minexp + 2, limits.maxexp - 3)
            units[index] = 2.0 ** int(exponent)
    if (units == 1).all():
        return table
    return table_of(X / ops.floats(units[:features]), y / ops.floats(units[features:]))


def summarize(
    ops: Backend, X: Array, y: Array, mass: float, run: Pass, shift: Host, intercept: bool
) -> Columns:
    """Sum the data less `shift`, then centre the sums if there is an intercept."""
    count = X.shape[1]
    products, cross, sums, target_squares, target_sums = run(
        X, y, *_placed_shifts(ops, shift, count)
    )
    squares = np.empty(len(shift))
    squares[:count] = products.diagonal() if products.ndim == 2 else products
    squares[count:] = target_squares
    drift = np.zeros(len(shift))
    if intercept:
        drift[:count], drift[count:] = sums, target_sums
        drift /= mass
    means = shift + drift
    centred = np.maximum(squares - mass * drift * drift, 0)
    cross = cross - (mass * drift[count:, None]) * drift[:count]
    uncentred = centred + mass * means * means
    return Columns(len(X), mass, means, drift, squares, centred, uncentred, products, cross)


def _placed_shifts(ops: Backend, shift: Host, features: int) -> tuple[Array | None, Array]:
    of_features = ops.array(shift[:features]) if shift[:features].any() else None
    return of_features, ops.array(shift[features:])


def standardized(ops: Backend, X: Array, columns: Columns, scales: Host) -> Array:
    """(X - means) / scales. The mean is subtracted in two parts, as one float may not hold it."""
    means, drift = columns.means[columns.features], columns.drift[columns.features]
    shift, leading = (means - drift).astype(ops.dtype), means.astype(ops.dtype)
    remainder = (shift.astype(float) - leading) + drift
    return ops.map_rows(shift_and_scale, X, *map(ops.floats, (leading, remainder, 1 / scales)))


def shift_and_scale(X: Array, leading: Array, remainder: Array, factors: Array) -> Array:
    Z = X - leading
    Z -= remainder
    Z *= factors
    return Z


def sample_rows(X: Array, y: Array) -> tuple[Array, Array]:
    step = max(1, len(X) // SAMPLE_ROWS) | 1
    return X[::step], y[::step]


def _sorted_sample(ops: Backend, X: Array, y: Array) -> Host:
    rows, targets = ops.fetch(ops.compile(sample_rows)(X, y))
    sample = np.concatenate([rows, targets.reshape(len(rows), -1)], axis=1)
    sample.sort(axis=0)
    return sample


def _typical_row(sample: Host, features: int) -> Host:
    """Medians of a few rows. Subtracting them first keeps a large offset from drowning the sums."""
    medians: Host = sample[len(sample) // 2].copy()
    edge = len(sample) // 16
    if (2 * np.abs(medians) <= sample[-1 - edge] - sample[edge])[:features].all():
        medians[:features] = 0  # nearly centred already, so the pass can skip the subtraction
    return medians

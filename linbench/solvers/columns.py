"""Means and norms of the columns, whatever their offsets and units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbench.solvers.backend import Array, Backend, Host
from linbench.solvers.inputs import require_finite_problem

# Mean squares between which no product that the solvers form can underflow or overflow.
SAFE_MEAN_SQUARES = {4: (1e-18, 1e26), 8: (1e-100, 1e100)}
SAMPLE_ROWS = 32

# A pass over the data. Given X, y and their shifts, it returns the sums that `column_sums` does.
Pass = Callable[[Array, Array, Array | None, Array], list[Host]]


@dataclass
class Columns:
    """Sums over the rows. Every vector has an entry for each feature, then one for the target."""

    rows: int
    means: Host  # zero without an intercept
    drift: Host  # the means less the shift that the pass subtracted
    shifted_squares: Host  # rounding errors are in proportion to these
    centred_squares: Host
    squares: Host
    products: Host  # of the shifted features with each other, if the pass formed them
    cross: Host  # of the centred features with the centred target


@dataclass
class Table:
    """Data whose columns are of safe magnitude: the user's, divided by `units`."""

    X: Array
    y: Array
    columns: Columns
    units: Host  # powers of two, so the division is exact
    sample: Host  # a few rows of X and y, each column sorted

    def repetition(self) -> float:
        """The largest share of a column that is repeats of values whose sums are not exact."""
        repeats = self.sample[1:] == self.sample[:-1]
        if not repeats.any():
            return 0.0
        if self.sample.dtype == "float64":  # it adds short values, such as counts, exactly
            mantissas = np.frexp(self.sample)[0] * 2**16
            repeats = repeats[:, (mantissas != np.rint(mantissas)).any(axis=0)]
        return float(repeats.mean(axis=0).max(initial=0))


def column_sums(X: Array, y: Array, shift: Array | None, y_shift: Array) -> Any:
    Z = shifted(X, shift)
    return (y * 0 + 1) @ (Z * Z), *linear_sums(Z, y - y_shift)


def shifted(X: Array, shift: Array | None) -> Array:
    return X if shift is None else X - shift


def linear_sums(Z: Array, target: Array) -> tuple[Array, Array, Array, Array]:
    ones = target * 0 + 1  # a product sums columns faster than .sum(0) does
    return target @ Z, ones @ Z, target @ target, target.sum()


def measure(ops: Backend, X: Array, y: Array, intercept: bool, summed: Pass | None = None) -> Table:
    """Make one pass, which also validates the data; a second only if its units are extreme."""
    run: Pass = summed or (lambda *data: ops.sum_tiles(column_sums, *data))
    sample = _sorted_sample(ops, X, y)
    columns = summarize(ops, X, y, run, _typical_row(sample) if intercept else None)
    units = np.ones(len(columns.means))
    least, most = (bound * len(X) for bound in SAFE_MEAN_SQUARES[ops.dtype.itemsize])
    if not (columns.squares.min() > least and columns.squares.max() < most):
        if not np.isfinite(columns.squares).all():
            require_finite_problem(ops, X, y)
        for index in np.flatnonzero(~((columns.squares > least) & (columns.squares < most))):
            largest = np.abs(ops.numpy(y if index == X.shape[1] else X[:, int(index)])).max()
            if largest > 0:
                limits = np.finfo(ops.dtype)
                exponent = np.clip(np.frexp(largest)[1], limits.minexp + 2, limits.maxexp - 3)
                units[index] = 2.0 ** int(exponent)
        if (units != 1).any():
            X, y = X / ops.floats(units[:-1]), y / ops.floats(units[-1:])
            sample = _sorted_sample(ops, X, y)
            columns = summarize(ops, X, y, run, _typical_row(sample) if intercept else None)
    return Table(X, y, columns, units, sample)


def summarize(ops: Backend, X: Array, y: Array, run: Pass, shift: Host | None) -> Columns:
    """Sum the data less `shift`, then centre the sums. No shift means no intercept."""
    centre = shift is not None
    shift = np.zeros(X.shape[1] + 1, ops.dtype) if shift is None else shift
    feature_shift = ops.array(shift[:-1]) if shift[:-1].any() else None
    products, cross, sums, target_square, target_sum = run(
        X, y, feature_shift, ops.array(shift[-1:])
    )
    rows = len(X)
    squares = np.empty(len(shift))
    squares[:-1] = products.diagonal() if products.ndim == 2 else products
    squares[-1] = target_square.item()
    drift = np.zeros(len(shift))
    if centre:
        drift[:-1], drift[-1] = sums, target_sum.item()
        drift /= rows
    means = shift + drift
    centred = np.maximum(squares - rows * drift * drift, 0)
    cross -= rows * drift[-1] * drift[:-1]
    return Columns(
        rows, means, drift, squares, centred, centred + rows * means * means, products, cross
    )


def standardized(ops: Backend, X: Array, columns: Columns, scales: Host) -> Array:
    """(X - means) / scales. The mean is subtracted in two parts, as one float may not hold it."""
    shift = (columns.means - columns.drift)[:-1].astype(ops.dtype)
    leading = columns.means[:-1].astype(ops.dtype)
    remainder = (shift.astype(float) - leading) + columns.drift[:-1]
    return ops.map_rows(shift_and_scale, X, *map(ops.floats, (leading, remainder, 1 / scales)))


def shift_and_scale(X: Array, leading: Array, remainder: Array, factors: Array) -> Array:
    Z = X - leading
    Z -= remainder
    Z *= factors
    return Z


def _sorted_sample(ops: Backend, X: Array, y: Array) -> Host:
    step = max(1, len(X) // SAMPLE_ROWS) | 1
    sample = np.concatenate([ops.numpy(X[::step]), ops.numpy(y[::step])[:, None]], axis=1)
    sample.sort(axis=0)
    return sample


def _typical_row(sample: Host) -> Host:
    """Medians of a few rows. Subtracting them first keeps a large offset from drowning the sums."""
    medians: Host = sample[len(sample) // 2].copy()
    edge = len(sample) // 16
    if (2 * np.abs(medians) <= sample[-1 - edge] - sample[edge])[:-1].all():
        medians[:-1] = 0  # nearly centred already, so the pass can skip the subtraction
    return medians

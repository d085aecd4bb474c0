"""Turn what a caller passes into float arrays, or say what is wrong with it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Backend

NUMBERS = (Real, Decimal, np.bool_, type(None))  # None becomes NaN, which is reported by its row
# The share of a column's range that converting its whole numbers may round away, by item size.
LARGEST_ROUNDING = {4: 1e-3, 8: 1e-6}


def as_problem(
    X: Any, y: Any, dtype: np.dtype[Any], ops: Backend | None = None
) -> tuple[Array, Array]:
    """X and y as host arrays, or on the device of `ops`.

    Finiteness is left to the solvers: a NaN shows in their sums, which saves a pass.
    """

    def placed(values: Any, name: str) -> Array:
        if ops and ops.owns(values):
            cast = ops.cast(values, dtype.name)
            may_blur = "int" in str(values.dtype) and 0 not in cast.shape
            if not (may_blur and largest(ops, cast) >= 2 / ops.eps):
                return cast
        is_array = type(values) in (np.ndarray, np.memmap)
        if ops and name == "X" and is_array and values.ndim == 2 and values.dtype.kind == "f":
            return ops.features(np.asarray(values))
        numbers = as_numbers(values, dtype, name)
        if numbers is not values and numbers.ndim in (1, 2):
            require_distinguishable(values, dtype, name)
        return ops.array(numbers) if ops else numbers

    X, y = _as_matrix(placed(X, "X")), placed(y, "y")
    if len(y.shape) == 2 and y.shape[1] == 1:
        y = y.reshape(-1)
    if len(y.shape) not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(f"y must have a column for each target, but has shape {tuple(y.shape)}")
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} rows but y has {len(y)}; their lengths must match")
    if len(X) == 0:
        raise ValueError("X has no rows")
    if X.shape[1] == 0:
        raise ValueError("X has no feature columns")
    return X, y


def as_features(X: Any, dtype: np.dtype[Any]) -> Host:
    matrix: Host = _as_matrix(as_numbers(X, dtype, "X"))
    return matrix


def as_numbers(values: Any, dtype: np.dtype[Any], name: str) -> Host:
    if type(values) is np.ndarray and values.dtype == dtype:
        return values
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
    rows = values if isinstance(values, list | tuple) else []
    if np.ma.is_masked(values) or any(map(np.ma.is_masked, _masked_arrays(rows))):
        raise ValueError(f"{name} has masked (missing) values; drop or fill those rows")
    try:
        array = to_host(values)
        for kind in set(map(type, array.flat)) if array.dtype == object else [array.dtype.type]:
            if not issubclass(kind, NUMBERS) or issubclass(kind, np.timedelta64):
                raise TypeError(f"it has values of type {kind.__name__}")
        with np.errstate(over="ignore"):
            return array.astype(dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        hint = '. For labels, pass loss="logistic" or "softmax"' if name == "y" else ""
        raise ValueError(f"{name} must hold real numbers: {error}{hint}") from None


def to_host(values: Any) -> Host:
    """Any framework's array as a NumPy one."""
    if hasattr(values, "detach") and hasattr(values, "cpu"):
        values = values.detach().cpu().numpy()
    elif hasattr(values, "asnumpy"):
        values = values.asnumpy()
    elif hasattr(values, "iloc") and np.asarray(values).dtype == object:
        values = values.to_numpy(object, na_value=None)
    return np.asarray(values)


@np.errstate(all="ignore")
def require_distinguishable(values: Any, dtype: np.dtype[Any], name: str) -> None:
    """Refuse whole numbers that differ mostly in digits which the dtype cannot hold."""
    table = np.array(values, object) if isinstance(values, list | tuple) else to_host(values)
    if table.dtype.kind not in "iuO" or table.itemsize < 4 or table.size == 0:
        return
    rounded = table.astype(dtype).reshape(len(table), -1)
    largest = np.abs(rounded).max(axis=0)
    for index in np.flatnonzero(largest >= 2 / np.finfo(dtype).eps):
        column, floats = table.reshape(len(table), -1)[:, index], rounded[:, index]
        blurred = np.spacing(largest[index]) > LARGEST_ROUNDING[dtype.itemsize] * np.ptp(floats)
        if blurred and (column != column[0]).any():
            raise ValueError(
                f"{name} has whole numbers, such as {column[0]}, that differ in digits which "
                f"{dtype} cannot hold; subtract a common offset from them first"
            )


def require_finite(values: Host, name: str) -> None:
    for start in range(0, len(values), 1 << 16):
        bad = ~np.isfinite(values[start : start + (1 << 16)])
        if bad.any():
            row, *column = np.argwhere(bad)[0]
            what = (
                "NaN (a missing value)"
                if np.isnan(values[(start + row, *column)])
                else f"infinity, or a value too large for {values.dtype},"
            )
            where = f"row {start + row}" + "".join(f", column {index}" for index in column)
            raise ValueError(f"{name} has {what} at {where}, counting from 0")


def require_finite_problem(ops: Backend, X: Array, y: Array) -> None:
    for values, name in ((X, "X"), (y, "y")):
        if not math.isfinite(float(values.sum())):  # only then need the rows leave the device
            require_finite(ops.numpy(values), name)


def require_finite_squares(ops: Backend, X: Array, y: Array, squares: float) -> None:
    """Name what made a sum of the data's squares non-finite, if it is."""
    if not math.isfinite(squares):
        require_finite_problem(ops, X, y)
        raise ValueError(f"the squares of the data overflow {ops.dtype}; rescale it")


def largest(ops: Backend, values: Array) -> float:
    """The largest magnitude."""
    return float(abs(values if ops.owns(values) else ops.numpy(values)).max())


def _masked_arrays(rows: Sequence[Any]) -> Iterator[Any]:
    """NumPy drops the masks of the rows that it stacks."""
    return (row for row in rows if isinstance(row, np.ma.MaskedArray))


def _as_matrix(X: Array) -> Array:
    if len(X.shape) == 1:
        return X.reshape(-1, 1)
    if len(X.shape) != 2:
        raise ValueError(f"X must be rows by features, but has shape {tuple(X.shape)}")
    return X

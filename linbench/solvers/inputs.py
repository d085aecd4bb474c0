"""Turn what a caller passes into a float matrix and vector, or say what is wrong with it."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.solvers.backend import Array, Backend, Host


def as_problem(
    X: Any, y: Any, dtype: np.dtype[Any], ops: Backend | None = None
) -> tuple[Array, Array]:
    """X and y as host arrays, or on the device of `ops`.

    Finiteness is left to the solvers: a NaN shows in their sums, which saves a pass.
    """

    def placed(values: Any, name: str) -> Array:
        if ops is None:
            return as_numbers(values, dtype, name)
        if ops.owns(values):
            return ops.cast(values, dtype.name)
        return ops.array(as_numbers(values, dtype, name))

    if hasattr(X, "iloc") and hasattr(y, "iloc"):
        _require_same_order(X.index, y.index)
    X, y = _as_matrix(placed(X, "X")), placed(y, "y")
    if len(y.shape) == 2 and y.shape[1] == 1:
        y = y.reshape(-1)
    if len(y.shape) != 1:
        raise ValueError(f"y must be one column of values, but has shape {tuple(y.shape)}")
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
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked (missing) values; drop or fill those rows")
    try:
        array = _from_pandas(values, dtype) if hasattr(values, "iloc") else to_host(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its values are of type {array.dtype}")
        with np.errstate(over="ignore"):
            return array.astype(dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a table of real numbers: {error}") from None


def to_host(values: Any) -> Host:
    """Any framework's array as a NumPy one."""
    if hasattr(values, "detach") and hasattr(values, "cpu"):
        values = values.detach().cpu().numpy()
    elif hasattr(values, "asnumpy"):
        values = values.asnumpy()
    return np.asarray(values)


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
    require_finite(ops.numpy(X), "X")
    require_finite(ops.numpy(y), "y")


def _require_same_order(rows: Any, targets: Any) -> None:
    if (
        not rows.equals(targets)
        and len(rows) == len(targets)
        and rows.isin(targets).all()
        and targets.isin(rows).all()
    ):
        raise ValueError(
            "X and y have the same index in different orders; pass y.loc[X.index] to pair rows "
            "by label, or y.to_numpy() to pair them by position"
        )


def _from_pandas(table: Any, dtype: np.dtype[Any]) -> Host:
    kinds = list(table.dtypes.items()) if table.ndim == 2 else [(table.name, table.dtype)]
    for index, (column, kind) in enumerate(kinds):
        values = table.iloc[:, index] if kind.kind == "O" and table.ndim == 2 else table
        if kind.kind in "Mmc" or kind.kind == "O" and any(isinstance(v, str) for v in values):
            raise TypeError(f"column {column!r} is of type {kind}; encode or drop it")
    plain = all(isinstance(kind, np.dtype) and kind.kind != "O" for _, kind in kinds)
    with np.errstate(over="ignore"):
        array: Host = table.to_numpy(dtype) if plain else table.to_numpy(dtype, na_value=np.nan)
    return array


def _as_matrix(X: Array) -> Array:
    if len(X.shape) == 1:
        return X.reshape(-1, 1)
    if len(X.shape) != 2:
        raise ValueError(f"X must be rows by features, but has shape {tuple(X.shape)}")
    return X

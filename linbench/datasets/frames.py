"""pandas, Polars and Arrow tables as features, matched by name and encoded as files are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from linbench.arrays import Host
from linbench.datasets.powers import Powers
from linbench.solvers.inputs import as_features, as_numbers, require_distinguishable

if TYPE_CHECKING:
    import polars as pl

    from linbench.datasets.encoding import Encoding

FLOAT64 = np.dtype("float64")


@dataclass(frozen=True)
class FrameEncoder:
    """Treats a new table as the one that a model was fitted on."""

    columns: tuple[Any, ...]
    encoding: Encoding | None  # None where every column is a number
    powers: Powers | None = None
    units: dict[str, str] = field(default_factory=dict)  # that a file's cells had, such as kg

    @property
    def features(self) -> tuple[Any, ...]:
        features = self.encoding.features if self.encoding else self.columns
        return self.powers.names(features) if self.powers else features

    def with_text_names(self) -> FrameEncoder:
        return replace(self, columns=tuple(map(str, self.columns)))

    @property
    def warnings(self) -> tuple[str, ...]:
        categories = self.encoding.categories.values() if self.encoding else ()
        return tuple(note for category in categories for note in category.notes())

    def __call__(self, X: Any) -> tuple[Any, Host | None]:
        """The features of the rows that lack no value; and which those are, unless all.

        What has no names is taken to be encoded already.
        """
        frame, complete = self._frame(X), None
        if frame is not None:
            X = self._encoded(frame)
            is_gap = np.isnan(X.sum(axis=1))
            is_gap[is_gap] = np.isnan(X[is_gap]).any(axis=1)  # infinities may add up to NaN too
            if is_gap.any():
                X, complete = X[~is_gap], ~is_gap
        if self.powers:
            X = as_features(X, FLOAT64) if frame is None else X
            X = self.powers.expand(X) if X.shape[1] == len(self.powers.centres) else X
        return X, complete

    def _encoded(self, frame: Any) -> Host:
        if not self.encoding:
            return _matrix(frame, FLOAT64)
        return self.encoding.matrix(_series(frame, self.encoding.categories))

    def _frame(self, X: Any) -> Any:
        """Just the columns that are needed, in their order; None if X has no names."""
        if _is_series(X) and hasattr(X, "iloc"):
            if len(self.columns) > 1 or len(X) == 1 and X.index[0] == self.columns[0]:
                X = X.to_frame().T.infer_objects()  # one row of a DataFrame
        elif _is_series(X) and len(self.columns) > 1:
            return None  # one row, without names
        frame = _as_frame(X)
        if frame is not None and tuple(frame.columns) != self.columns:
            counts = Counter(frame.columns)
            if missing := [name for name in self.columns if not counts[name]]:
                raise ValueError(f"X lacks the columns {missing} that the model was fitted on")
            if twice := [name for name in self.columns if counts[name] > 1]:
                raise ValueError(f"X has several columns named {twice[0]!r}")
            frame = frame[list(self.columns)]
        return frame


def read_frame(
    X: Any, beside: Sequence[Any], dtype: str, intercept: bool
) -> tuple[Any, FrameEncoder | None]:
    """X as features, and how it was encoded. What has no names comes back as it is.

    `beside` is the other values that go with its rows: the targets and any weights.
    """
    indexes = [each.index for each in (X, *beside) if hasattr(each, "iloc")]
    for index in indexes[1:]:
        _require_same_order(indexes[0], index)
    frame = _as_frame(X)
    if frame is None:
        return X, None
    names, categories = tuple(frame.columns), []
    for index, kind in enumerate(frame.dtypes):
        if getattr(kind, "kind", "") not in ("f", "b") and len(frame):
            column = _column(frame, index)
            if _is_category(column):
                categories.append(index)
            else:
                as_numbers(values := _numbers(column), FLOAT64, _called(column))
                require_distinguishable(values, np.dtype(dtype), _called(column))
    if not categories:
        return _matrix(frame, np.dtype(dtype)), FrameEncoder(names, None)
    from linbench.datasets.encoding import Encoding

    columns = _series(frame, categories)
    encoding = Encoding.learn([str(name) for name in names], columns, intercept)
    return encoding.matrix(columns), FrameEncoder(names, encoding)


def _require_same_order(rows: Any, targets: Any) -> None:
    """Labels that only one side has, as with a lagged target, say nothing about the pairing."""

    def shared(labels: Any, others: Any) -> Host:
        kept = labels[labels.isin(others)].to_numpy()
        return np.append(kept[:1], kept[1:][kept[1:] != kept[:-1]])

    if rows.equals(targets) or len(rows) != len(targets) or rows.nlevels != targets.nlevels:
        return
    if not np.array_equal(shared(rows, targets), shared(targets, rows)):
        raise ValueError(
            "X, y or the weights share index labels, but in different orders; pass "
            "y.loc[X.index] to pair rows by label, or y.to_numpy() to pair them by position, "
            "and likewise the weights"
        )


def _as_frame(X: Any) -> Any:
    """A pandas or Polars DataFrame, or None if X does not name its columns."""
    if hasattr(type(X), "column_names") and hasattr(X, "__arrow_c_stream__"):
        import polars as pl

        return pl.DataFrame(X)
    if hasattr(type(X), "categories"):  # a bare pd.Categorical, or an index of one
        import pandas as pd

        X = pd.Series(X)
    if _is_series(X):
        is_numeric = _kind(X) in "biuf" and not _is_declared(X)
        return None if X.name in (None, "") and is_numeric else X.to_frame()
    return X if hasattr(X, "shape") and hasattr(X, "columns") else None


def _is_series(X: Any) -> bool:
    return hasattr(type(X), "to_frame") and hasattr(type(X), "head")


def _kind(column: Any) -> str:
    """NumPy's letter for the column's type."""
    return str(column.head(0).to_numpy().dtype.kind)


def _column(frame: Any, index: int) -> Any:
    return frame.iloc[:, index] if hasattr(frame, "iloc") else frame[:, index]


def _called(column: Any) -> str:
    return f"column {column.name!r} of X"


def _is_declared(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "enum", "dictionary"))


def _is_category(column: Any) -> bool:
    """Text that is no category is refused, where a file's column would be left out."""
    if _is_declared(column):
        return True
    if _kind(column) != "O" or not any(isinstance(v, str) for v in column):
        return False
    from linbench.datasets.levels import why_no_category
    from linbench.datasets.spelling import MISSING_NUMBER, tidy

    cells = _levels(column)
    filled = tidy(cells, MISSING_NUMBER)
    reason = why_no_category(cells)
    if 2 * filled.cast(float, strict=False).count() >= filled.count() > 0:
        reason = "it holds numbers as text"
    if reason:
        raise ValueError(
            f"{_called(column)} is no feature, as {reason}; drop it, make it numeric, or give "
            "it a categorical dtype"
        )
    return True


def _levels(column: Any) -> pl.Series:
    import polars as pl

    from linbench.datasets.levels import as_levels

    if not hasattr(column, "iloc"):
        return as_levels(column)
    codes, values = column.factorize()  # a missing value has the code -1
    texts = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values]
    return pl.Series([*texts, None], dtype=pl.String).gather(codes)


def _numbers(column: Any) -> Host:
    """With NaN for what is missing, and whole numbers still whole."""
    if hasattr(column, "iloc") and column.dtype.kind not in "Mm" and column.hasnans:
        return np.asarray(column.to_numpy(object, na_value=np.nan))
    return np.asarray(column.to_numpy())


def _matrix(frame: Any, dtype: np.dtype[Any]) -> Host:
    if hasattr(frame, "iloc") and all(_is_real(kind) for kind in frame.dtypes):
        with np.errstate(over="ignore"):
            return np.asarray(frame.to_numpy(dtype))  # for one block of this dtype, no copy
    matrix = np.empty(frame.shape, dtype, order="F")
    for index in range(frame.shape[1]):
        column = _column(frame, index)
        matrix[:, index] = as_numbers(_numbers(column), dtype, _called(column))
    return matrix


def _is_real(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "biuf"


def _series(frame: Any, categories: Container[int]) -> list[pl.Series]:
    import polars as pl

    columns = [_column(frame, index) for index in range(frame.shape[1])]
    return [
        _levels(column)
        if index in categories
        else pl.Series(as_numbers(_numbers(column), FLOAT64, _called(column)))
        for index, column in enumerate(columns)
    ]

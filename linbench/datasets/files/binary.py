"""Read the formats that a library parses whole: Parquet, xlsx, NumPy archives and libsvm."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import polars as pl

from linbench.datasets.files.header import HEAD_ROWS, Header, find_header
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.memory import require_memory
from linbench.datasets.names import listed, pick
from linbench.datasets.options import ReadingOptions


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """A damaged file can make these libraries raise nearly anything."""
    try:
        yield
    except (Exception, pl.exceptions.PanicException) as error:
        raise ValueError(f"this is not a readable {kind}: {error}") from None


def read_parquet(path: Path) -> Sheet:
    with _reading("Parquet file"):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        rows, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    require_memory(16 * rows * width, f"reading {rows:,} rows of {width:,} columns")
    with _reading("Parquet file"):
        frame = scan.collect()
    return Sheet(frame.columns, frame.get_columns())


def read_libsvm(text: bytes) -> Sheet:
    from sklearn.datasets import load_svmlight_file

    with _reading("libsvm file"):
        X, y = load_svmlight_file(io.BytesIO(text))
    rows, width = X.shape
    require_memory(16 * rows * width, f"reading {rows:,} rows of {width:,} columns")
    names = [*(f"X{number}" for number in range(1, width + 1)), "y"]
    return Sheet(names, list(map(pl.Series, [*X.toarray(order="F").T, y])), usual_target="y")


def read_npz(path: Path, target: str | None) -> Sheet:
    """Vectors are columns, and a matrix X is the columns X1, X2 and so on."""
    with _reading(".npz archive"):
        size = _unpacked_size(path)
    require_memory(3 * size, "unpacking the archive")
    with _reading(".npz archive of plain arrays"), np.load(path, allow_pickle=False) as stored:
        arrays = {name: np.asarray(stored[name]) for name in stored}
    notes = []
    pair = [name for name in arrays if name.lower() in ("x", "y")]
    if sorted(map(str.lower, pair)) == ["x", "y"] and (target or "y").strip().lower() == "y":
        # Beside vectors x and y, further vectors are columns of the same table.
        if (others := [name for name in arrays if name not in pair]) and (
            target is None or any(arrays[name].ndim > 1 for name in pair)
        ):
            notes.append(f"Left out the arrays {listed(others)}: only X and y are read.")
            arrays = {name: arrays[name] for name in pair}
        target = "y"
    names, columns = [], []
    for name, array in arrays.items():
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufU":
            raise ValueError(
                f"array {name!r} must be a vector or matrix of real numbers or text, "
                f"but has shape {array.shape} and type {array.dtype}"
            )
        vectors = np.atleast_2d(array.T)
        for index, vector in enumerate(vectors, 1):
            names.append(name if len(vectors) == 1 else f"{name}{index}")
            kind = {"U": str, "i": "int64", "u": "uint64"}.get(array.dtype.kind, float)
            columns.append(pl.Series(vector.astype(kind)))
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(array):,}" for name, array in arrays.items())
        raise ValueError(f"the arrays must have the same number of rows, but {lengths}")
    return Sheet(names, columns, notes=notes, usual_target=target)


def read_workbook(path: Path, options: ReadingOptions) -> Sheet:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, never values
        with _reading("Excel workbook"):
            book = load_workbook(path, read_only=True, data_only=True)
            size = _unpacked_size(path)
        with closing(book):
            require_memory(3 * size, "reading the workbook")
            titles = [page.title for page in book.worksheets]
            titles = titles if options.sheet is None else [pick(titles, options.sheet, "sheet")]
            heads = {title: _cells(book[title], HEAD_ROWS) for title in titles}
            headers = {title: find_header(head, options) for title, head in heads.items() if head}
            title = _choose_sheet(headers, options.target)
            header = headers[title]
            rows = _cells(book[title], None)[header.start :]
    names = [repr(float(name)) if isinstance(name, _Number) else name for name in header.names]
    columns = [pl.Series(str(i), [row[i] for row in rows], pl.String) for i in range(len(names))]
    notes = [f"Read the sheet {title!r}."] if len(titles) > 1 else []
    return Sheet(names, columns, header.start + 1, notes + header.notes, for_people=True)


def _unpacked_size(path: Path) -> int:
    with ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _choose_sheet(headers: dict[str, Header], target: str | None) -> str:
    fitting = [title for title, header in headers.items() if header.has_target]
    if len(fitting or headers) == 1:
        return (fitting or list(headers))[0]
    if fitting:
        raise ValueError(f"{listed(fitting)} all have a column {target!r}; choose one with --sheet")
    sheets = "; ".join(f"{title!r} has {listed(head.names)}" for title, head in headers.items())
    raise ValueError(f"choose a --sheet or a --target: {sheets or 'no sheet has any cells'}")


def _cells(sheet: Any, count: int | None) -> list[list[str]]:
    """The first rows as text, all of one length; none if they are all empty."""
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table
    with _reading("Excel workbook"):
        rows = [list(map(_text, row)) for row in islice(sheet.values, count)]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows] if any(map(any, rows)) else []


class _Number(str):
    """A stored number as 644e-1: without a decimal mark, it reads the same under either."""


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    return _Number(f"{'-' if sign else ''}{''.join(map(str, digits))}e{exponent}")

"""Read Parquet files, Excel workbooks and NumPy archives."""

from __future__ import annotations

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

from linbench.datasets.memory import require_memory
from linbench.datasets.names import listed, pick
from linbench.datasets.table import HEAD_ROWS, Header, Table, find_header, text_columns


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """A damaged file can make these libraries raise nearly anything."""
    try:
        yield
    except (Exception, pl.exceptions.PanicException) as error:
        raise ValueError(f"this is not a readable {kind}: {error}") from None


def read_parquet(path: Path) -> Table:
    with _reading("Parquet file"):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        rows, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    require_memory(16 * rows * width, f"reading {rows:,} rows of {width:,} columns")
    with _reading("Parquet file"):
        frame = scan.collect()
    return Table.of(frame.columns, frame)


def read_npz(path: Path, target: str | None) -> tuple[Table, str | None]:
    """Vectors are columns, and a matrix X is the columns X1, X2 and so on."""
    with _reading(".npz archive"), ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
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
            columns.append(pl.Series(vector.astype(str if array.dtype.kind == "U" else float)))
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(array):,}" for name, array in arrays.items())
        raise ValueError(f"the arrays must have the same number of rows, but {lengths}")
    table = Table.of(names, columns)
    table.notes += notes
    return table, target


def read_workbook(path: Path, target: str | None, sheet: str | None) -> Table:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, never values
        with _reading("Excel workbook"):
            book = load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            titles = [page.title for page in book.worksheets]
            titles = titles if sheet is None else [pick(titles, sheet, "sheet")]
            heads = {title: list(islice(_cells(book[title]), HEAD_ROWS)) for title in titles}
            heads = {title: head for title, head in heads.items() if any(map(any, head))}
            headers = {title: find_header(head, target) for title, head in heads.items()}
            title = _choose_sheet(headers, target)
            header, width = headers[title], max(map(len, heads[title]))
            columns = text_columns(islice(_cells(book[title]), header.start, None), width)
    names = [*map(_as_typed, header.names), *[""] * width][:width]
    table = Table.of(names, columns, header.start + 1)
    table.is_sheet = True
    table.notes += [f"Read the sheet {title!r}."] * (len(titles) > 1) + header.notes
    return table


def _choose_sheet(headers: dict[str, Header], target: str | None) -> str:
    if not headers:
        raise ValueError("there are no cells to read")
    fitting = [title for title, header in headers.items() if header.has_target]
    if len(fitting or headers) == 1:
        return (fitting or list(headers))[0]
    if fitting:
        raise ValueError(
            f"the sheets {listed(fitting)} all have a column {target!r}; choose one with --sheet"
        )
    sheets = "; ".join(f"{title!r} has {listed(head.names)}" for title, head in headers.items())
    raise ValueError(f"name one of these columns with --target: {sheets}")


def _cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table
    with _reading("Excel workbook"):
        for row in sheet.iter_rows(values_only=True):
            yield [_text(value) for value in row]


class _Number(str):
    """A stored number as 644e-1: without a decimal mark, it reads the same under either."""


def _text(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    if not isinstance(exponent, int):
        return repr(value)
    return _Number(f"{'-' * sign}{''.join(map(str, digits))}e{exponent}")


def _as_typed(cell: str) -> str:
    return repr(float(cell)) if isinstance(cell, _Number) else cell

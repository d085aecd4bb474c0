"""Read a user's file as a regression problem."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from linbench.datasets.dataset import Dataset
from linbench.datasets.names import listed, pick
from linbench.datasets.spelling import looks_numeric

if TYPE_CHECKING:
    from linbench.datasets.table import Table

_FORMATS = {
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".npz": "npz",
}
_UNREAD = ".xls .xlsb .ods .npy .pkl .pickle .json .jsonl .feather .h5 .gz .bz2 .xz .zst .zip"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def read_file(
    path: Path,
    target: str | None,
    *,
    features: Sequence[str] = (),
    drop: Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read delimited text, Parquet, xlsx or .npz. The notes say what was left out or encoded."""
    from linbench.datasets.features import to_dataset

    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"--separator must be one character, tab or space, not {separator!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , but is {decimal!r}")
    try:
        table, target = _read_table(path, target, separator, decimal, encoding, sheet)
        return to_dataset(table, path.name, _target(table, target), features, drop, decimal)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror or error}") from None
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def _read_table(
    path: Path,
    target: str | None,
    separator: str | None,
    decimal: str | None,
    encoding: str | None,
    sheet: str | None,
) -> tuple[Table, str | None]:
    from linbench.datasets import binary, delimited

    path.stat()  # says plainly that the file is absent
    if not path.is_file():
        raise ValueError("this is a folder or a pipe, not a file")
    kind = _FORMATS.get(path.suffix.lower())
    if path.suffix.lower() in _UNREAD.split():
        raise ValueError(f"{path.suffix} files are not read; use CSV, TSV, Parquet, xlsx or .npz")
    if sheet is not None and kind != "xlsx":
        raise ValueError("--sheet applies only to xlsx workbooks")
    if kind and (separator or encoding):
        raise ValueError(f"--separator and --encoding apply only to text files, not to {kind}")
    path = path.absolute()  # or Polars would expand a leading ~
    if kind == "npz":
        return binary.read_npz(path, target)
    if kind == "Parquet":
        return binary.read_parquet(path), target
    if kind == "xlsx":
        return binary.read_workbook(path, target, sheet), target
    return delimited.read_delimited(path, target, separator, decimal, encoding), target


def _target(table: Table, target: str | None) -> str:
    names = [name for name in table.names if name]
    if any("\0" in name for name in names):
        raise ValueError("this is not a text table, or it needs an --encoding such as utf-16-le")
    try:
        if target is None:
            raise ValueError(f"choose the column to predict with --target: {listed(names)}")
        target = pick(names, target)
        if len(names) == 1 and len(table.columns) < 2:
            raise ValueError(f"{target!r} is the only column, so there are no features")
        return target
    except ValueError as error:
        if all(map(looks_numeric, names)):
            raise ValueError(f"{error}. The table needs a header row that names them") from None
        if table.separator and len(names) == 1:
            raise ValueError(f"{error}. If that is several, name the --separator") from None
        raise

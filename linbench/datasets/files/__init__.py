"""Read a user's file as a regression problem."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from linbench.datasets.dataset import Dataset
from linbench.datasets.files import binary
from linbench.datasets.files.delimited import read_delimited
from linbench.datasets.files.features import to_dataset
from linbench.datasets.files.sheet import Sheet
from linbench.datasets.files.text import read_utf8
from linbench.datasets.options import ReadingOptions

_WORKBOOKS, _PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
_UNREAD = ".xls .xlsb .ods .npy .pkl .pickle .json .jsonl .feather .h5 .zst .tar .tgz"
_LIBSVM = {".libsvm", ".svm", ".svmlight"}
_LIBSVM_ROW = re.compile(rb"[-+.\deE]+(?:[ \t]+[01]:[-+.\deE]+|(?:[ \t]+\d+:[-+.\deE]+){2,})\s*\n")


def read_file(path: Path, target: str | None, **options: Any) -> Dataset:
    """`options` are those of `ReadingOptions`. The notes say what was left out or encoded."""
    given = ReadingOptions(target=target, **options)
    with reading(path):
        return to_dataset(read_table(path, given), path.name, given)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts the file's name into any error."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror or error}") from None
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def read_table(path: Path, options: ReadingOptions) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in _UNREAD.split():
        raise ValueError(f"{suffix} files are not read; use CSV, Parquet, xlsx, libsvm or .npz")
    if options.sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError("--sheet applies only to xlsx workbooks")
    if suffix in (*_WORKBOOKS, *_PARQUET, ".npz") and (options.separator or options.encoding):
        raise ValueError(f"--separator and --encoding apply only to text files, not to {suffix}")
    if suffix == ".npz":
        return binary.read_npz(path, None if options.predicts else options.target)
    if suffix in _PARQUET:
        return binary.read_parquet(path.absolute())  # or Polars would expand a leading ~
    if suffix in _WORKBOOKS:
        return binary.read_workbook(path, options)
    text, notes = read_utf8(path, options.encoding)
    is_libsvm = _LIBSVM.intersection(path.suffixes) or _LIBSVM_ROW.match(text)
    table = binary.read_libsvm(text) if is_libsvm else read_delimited(text, options)
    table.notes[:0] = notes
    return table

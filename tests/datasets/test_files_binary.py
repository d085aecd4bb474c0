"""Parquet, xlsx and .npz files, and the memory guard."""

from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from openpyxl import Workbook

from linbench.datasets import memory
from linbench.datasets.files import read_file


def workbook(folder, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def archive(folder, **arrays):
    np.savez(folder / "arrays.npz", **arrays)
    return folder / "arrays.npz"


def test_parquet_columns_keep_their_types(tmp_path):
    frame = {
        "__index_level_0__": [0, 1, 2, 3, 4],
        "area": [Decimal("1.234"), Decimal("2.5"), Decimal(3), Decimal(4), Decimal(5)],
        "lift": [True, False, True, True, False],
        "side": pl.Series(["n", "s", "n", "s", "s"], dtype=pl.Categorical),
        "sold": [date(2024, 1, day) for day in range(1, 6)],
        "tags": [[1], [2], [], [3], [4]],
        "Price": [1, 2, None, float("nan"), 5],
    }
    pl.DataFrame(frame, strict=False).write_parquet(tmp_path / "a.parquet")
    path = (tmp_path / "a.parquet").rename(tmp_path / "it's [a]*.PARQUET")
    data = read_file(path, "price")
    assert data.features == ("area", "lift", "side=s")
    assert (data.X.tolist(), data.y.tolist()) == (
        [[1.234, 1, 0], [2.5, 0, 1], [5, 0, 1]],
        [1, 2, 5],
    )
    assert "2 of 5 rows" in " ".join(data.notes)


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_a_workbook_keeps_stored_numbers_under_any_decimal_mark(tmp_path, decimal):
    rows = [
        ["Flats sold"],
        [],
        [None, "sold", "area", 0.5, "Price"],
        [None, date(2024, 1, 5), 1.234, -1e-7, 6],
        [],
        [None, date(2024, 1, 6), "68", 0.1 + 0.7, 7.5],
        [None, date(2024, 1, 7), "NA", 1, 1],
        [None, "Total", 69.234, 1.8, 14.5],
    ]
    data = read_file(workbook(tmp_path, notes=[["Read me"]], flats=rows), "price", decimal=decimal)
    assert data.features == ("area", "0.5")
    assert (data.X.tolist(), data.y.tolist()) == ([[1.234, -1e-7], [68, 0.1 + 0.7]], [6, 7.5])
    assert "Read the sheet 'flats'." in data.notes


def test_text_among_stored_numbers_is_read_or_named(tmp_path):
    def with_cell(cell):
        path = workbook(tmp_path, one=[["a", "y"], [1.5, 1], [cell, 2], [2.5, 3]])
        return read_file(path, "y")

    assert with_cell("12,5").X[1, 0] == 12.5
    with pytest.raises(ValueError, match="row 3, column 'a': '1,234'.*--decimal"):
        with_cell("1,234")
    with pytest.raises(ValueError, match="row 3, column 'a': '2024-01-05"):
        with_cell(date(2024, 1, 5))


def test_two_sheets_with_the_target_need_a_choice(tmp_path):
    path = workbook(tmp_path, Old=[["a", "y"], [1, 2]], New=[["a", "y"], [3, 4]])
    assert read_file(path, "y", sheet="new").y.tolist() == [4]
    for target, sheet, message in [
        ("y", None, "'Old', 'New' all have.*--sheet"),
        ("y", "Nw", "did you mean 'New'"),
        (None, None, "--target: 'Old' has 'a', 'y'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_file(path, target, sheet=sheet)


def test_an_archive_of_x_and_y_needs_no_target(tmp_path):
    X = np.array([[1, 2], [3, np.nan], [5, 6]], "f4")
    path = archive(tmp_path, X=X, y=[[7], [8], [9]], coef=[1, 2])
    data = read_file(path, None)
    assert (data.features, data.X.dtype) == (("X1", "X2"), np.float64)
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 2], [5, 6]], [7, 9])
    assert read_file(path, "Y", drop=["x2"]).X.tolist() == [[1], [3], [5]]


def test_an_archive_of_vectors_is_a_table(tmp_path):
    data = read_file(archive(tmp_path, a=[1, 2, 4], k=["u", "v", "u"], price=[3, 4, 5]), "price")
    assert (data.features, data.X.tolist()) == (("a", "k=v"), [[1, 0], [2, 1], [4, 0]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": [1, 2], "y": [1, 2, 3]}, "'X' has 2, 'y' has 3"),
        ({"X": np.array([1, {}], object), "y": [1, 2]}, "plain arrays.*Object arrays"),
        ({"X": [1j, 2], "y": [1, 2]}, "complex128"),
        ({"X": [1, np.inf], "y": [1, 2]}, "row 2, column 'X'.*not finite"),
        ({"X": [1, 2], "y": np.eye(2)}, "no column 'y'.*'y1', 'y2'"),
        ({"X": np.empty((0, 2)), "y": []}, "no rows"),
        ({"a": [1], "b": [2]}, "--target: 'a', 'b'"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, arrays, message):
    with pytest.raises(ValueError, match=message):
        read_file(archive(tmp_path, **arrays), None)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "npz"])
@pytest.mark.parametrize("content", [b"", b"a,y\n1,2\n"])
def test_a_damaged_file_is_bad_input(tmp_path, suffix, content):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match="not a readable"):
        read_file(tmp_path / f"a.{suffix}", "y")


def test_the_memory_guard_says_what_is_needed_and_free():
    memory.require_memory(1000, "a small problem")
    with pytest.raises(ValueError, match=r"this needs about 8 PB of memory, but only [\d.]+ .B is"):
        memory.require_memory(8 * 10**15, "this")


def test_a_container_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 3000\nfile 5000\nshmem 1000\n")
    (tmp_path / "memory.max").write_text("10000\n")
    assert memory.free_bytes() == 6000
    (tmp_path / "memory.max").write_text("max\n")
    assert memory.free_bytes() > 10000


def test_files_and_encodings_too_large_are_refused(tmp_path, monkeypatch):
    frame = pl.DataFrame({"name": [f"n{row}" for row in range(2000)], "y": range(2000)})
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    paths = [tmp_path / "a.csv", tmp_path / "a.parquet", archive(tmp_path, y=np.zeros(2000))]
    paths.append(workbook(tmp_path, one=[frame.columns, *frame.head(300).rows()]))
    monkeypatch.setattr(memory, "free_bytes", lambda: 10**6)
    with pytest.raises(ValueError, match="2,000 rows of 1,999 features needs about 32 MB"):
        read_file(paths[0], "y", features=["name"])
    monkeypatch.setattr(memory, "free_bytes", lambda: 10**4)
    for path in paths:
        with pytest.raises(ValueError, match="only 10 kB is free"):
            read_file(path, "y")

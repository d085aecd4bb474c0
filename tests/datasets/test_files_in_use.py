"""Files that lack a header, are packed, or have gaps and codes, through to the right fit."""

import bz2
import gzip
import json
import lzma
import shlex
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import linbench
from linbench.datasets import memory
from linbench.datasets.files import read_file
from linbench.datasets.source import Source

FILES = Path(__file__).with_name("faults")
LINE = {"x": 1.785873, "intercept": 2.460412}


def fitted(path, target="y", **options):
    data = Source(str(path), target=target, **options).load()
    fit = linbench.fit(data.X, data.y, intercept=options.get("intercept", True))
    return data, dict(zip(data.features, fit.coef, strict=True)) | {"intercept": fit.intercept}


@pytest.mark.parametrize(
    ("name", "target", "feature"),
    [
        ("headerless.txt", "column 2", "column 1"),
        ("gbk_header.csv", "价格", "面积"),
        ("r_write_table_comma.csv", "y", "x"),
        ("spaces_then_tab.data", "y", "x"),
        ("small.csv.gz", "y", "x"),
        ("small.libsvm", "y", "X1"),
        ("small.libsvm", None, "X1"),
        ("caret_header.csv", "y", "x^2"),
    ],
)
def test_each_file_gives_the_line(name, target, feature):
    data, terms = fitted(FILES / name, target)
    assert len(data.y) == 12
    assert terms == pytest.approx({feature: LINE["x"], "intercept": LINE["intercept"]}, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "rows", "slope", "levels"),
    [
        ("sparse_column.csv", {}, 12, 1.915724, "pool=Good pool=NA"),
        ("na_is_north_america.csv", {}, 24, 2.001048, "g=EU g=NA"),
        ("gbk_levels.csv", {}, 12, 1.675246, "side=城南 side=城西"),
        ("three_plus.csv", {"categorical": ["g"]}, 24, 2.000936, "g=1 g=2 g=3+"),
    ],
)
def test_every_level_keeps_its_rows(name, options, rows, slope, levels):
    data, terms = fitted(FILES / name, **options)
    assert (len(data.y), data.features) == (rows, ("x", *levels.split()))
    assert terms["x"] == pytest.approx(slope, abs=1e-6)


def test_an_encoding_other_than_utf_8_is_named():
    assert "GB18030" in fitted(FILES / "gbk_levels.csv")[0].notes[0]


def test_without_an_intercept_every_level_has_a_column(cli):
    command = "fit", "--data", FILES / "no_intercept_category.csv", "--target=y", "--no-intercept"
    expected = {"x": 2.001048, "g=High": 14.940608, "g=Low": 29.981651, "g=Mid": 19.923876}
    result = json.loads(cli(*command, "--json").stdout)
    assert result["coef"] == pytest.approx(expected, abs=1e-6)
    assert result["train"]["r2"] < result["train"]["r2_uncentred"] < 1
    assert "R squared (centred)" in cli(*command).stdout


def test_without_an_intercept_only_one_category_is_whole(tmp_path):
    rows = [f"same,{'ab'[n % 2]},{'uvw'[n % 3]},{n}" for n in range(12)]
    (tmp_path / "a.csv").write_text("\n".join(["c,g,h,y", *rows]))
    data = read_file(tmp_path / "a.csv", "y", intercept=False)
    assert data.features == ("g=a", "g=b", "h=v", "h=w")


@pytest.mark.parametrize("name", ["three_plus.csv", "ticket_codes.csv"])
def test_numbers_among_codes_are_refused_with_both_remedies(name):
    with pytest.raises(ValueError, match="--categorical.*--drop"):
        fitted(FILES / name)


def test_numeric_codes_can_be_categories_in_any_data(tmp_path):
    frame = pl.DataFrame({"zip": [10.0, 20, None, 10, 20], "y": [1, 2, 3, 4, 5]})
    frame.write_parquet(tmp_path / "a.parquet")
    data = read_file(tmp_path / "a.parquet", "y", categorical=["zip"])
    assert data.features == ("zip=20", "zip=(missing)")
    assert Source("diabetes", categorical=["sex"]).load().features[:2] == ("age", "sex=2")


def test_a_value_is_never_offered_as_a_name():
    with pytest.raises(ValueError, match="no column '10.92'.*'column 2'.*--header"):
        fitted(FILES / "headerless.txt", "10.92")
    assert len(fitted(FILES / "headerless.txt", "10.92", header=True)[0].y) == 11


@pytest.mark.parametrize(
    "text",
    [
        "1.5,7\n2,8.5\n4,9\n",
        "1,5;7\n2;8,5\n4;9\n",
        "1,5 7\n2 8,5\n4 9\n",
        "  1.5\t 7\n  2\t 8.5\n  4\t 9\n",
        "Two columns\n\n1.5,7\n2,8.5\n4,9\n",
        "#\n1.5 7 Ann\n2 8.5 Bo\n4 9 Cy\n",
        '1.5  7\t"car a"\n2  8.5\t"car b"\n4  9\t"car c"\n',
        "1.5,7,Ann\n2,8.5,Bo\n4,9,Cy",
        "1.5,7,Ann\n2,8.5,\n4,9,\n",
        "?,6\n1.5,7\n2,8.5\n4,9\n",
    ],
)
def test_a_first_row_of_numbers_is_data(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    data = read_file(tmp_path / "a.txt", "column 2")
    assert (data.X.tolist(), data.y.tolist()) == ([[1.5], [2], [4]], [7, 8.5, 9])


def test_the_column_numbers_that_pandas_writes_are_names(tmp_path):
    (tmp_path / "a.csv").write_text(",0,1,2\n0,1.5,3,7\n1,2,1,8.5\n")
    data = read_file(tmp_path / "a.csv", "2")
    assert (data.features, data.y.tolist()) == (("0", "1"), [7, 8.5])


@pytest.mark.parametrize(
    ("header", "target", "by_position"),
    [("k,2020,2019", "2019", "3"), ("k,400,450", "450", None), (",0,1", "1", "3")],
)
def test_whole_numbers_can_be_names(tmp_path, header, target, by_position):
    (tmp_path / "a.csv").write_text(f"{header}\nAnn,1.5,3.1\nBo,2.5,4.9\nCy,3.5,7.1\n")
    assert read_file(tmp_path / "a.csv", target).y.tolist() == [3.1, 4.9, 7.1]
    if by_position:
        with pytest.raises(ValueError, match="could hold names or data"):
            read_file(tmp_path / "a.csv", f"column {by_position}")


def test_numbers_among_mostly_dashes_are_no_category(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "-,1\n" * 5 + "10,2\n20,3\n30,4\n")
    with pytest.raises(ValueError, match="row 2, column 'x': '-' is not a number"):
        read_file(tmp_path / "a.csv", "y")


def zipped(data, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/a.csv", data)
        archive.writestr("__MACOSX/._a.csv", "x")
    return path.read_bytes()


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_packed_text_is_read_unless_damaged_or_too_large(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"a.csv.{suffix}"
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
    packed = packers.get(suffix, lambda data: zipped(data, path))(b"x,y\n" + b"1,2\n3,5\n" * 5000)
    path.write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="a.csv"):
        read_file(path, "y")
    path.write_bytes(packed)
    assert read_file(path, "y").y.tolist() == [2, 5] * 5000
    monkeypatch.setattr(memory, "free_bytes", lambda: 30_000)
    with pytest.raises(ValueError, match="unpacks to over 10,000 bytes"):
        read_file(path, "y")


def test_libsvm_needs_no_extension_and_leaves_zeros_out(tmp_path):
    (tmp_path / "housing_scale").write_text("3 1:0.5 3:2 \n-1 2:4\n")
    data = read_file(tmp_path / "housing_scale", None)
    assert (data.X.tolist(), data.y.tolist()) == ([[0.5, 0, 2], [0, 4, 0]], [3, -1])


def test_losing_most_rows_is_an_error_that_names_the_columns(cli, tmp_path):
    random = np.random.default_rng(0)
    table = random.normal(size=(200, 5))
    table[random.random((200, 5)) < [0, 0.05, 0.9, 0.7, 0]] = np.nan
    names = ["a", "few gaps", "pool area", "fence", "y"]
    pl.DataFrame(table, names, nan_to_null=True).write_csv(tmp_path / "a.csv")
    command = "fit", "--data", tmp_path / "a.csv", "--target=y"
    refused = cli(*command)
    assert refused.returncode == 2 and "--drop 'fence,pool area' to keep" in refused.stderr

    lost = np.isnan(table[:, 1]).sum()
    kept = cli(*command, *shlex.split("--drop 'fence,pool area'"))
    assert f"{lost} of 200 rows left out" in kept.stdout.splitlines()[0]
    accepted = json.loads(cli(*command, "--drop-incomplete", "--json").stdout)
    complete = int(np.isfinite(table).all(axis=1).sum())
    assert (accepted["rows"], accepted["incomplete_rows"]) == (complete, 200 - complete)


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_a_very_long_cell_is_only_text(tmp_path, line_end):
    rows = ["x,essay,y", f'1, "{"word, " * 40_000}",3', "2,short,5", "4,other,9"]
    (tmp_path / "a.csv").write_text(line_end.join(rows))
    assert read_file(tmp_path / "a.csv", "y").y.tolist() == [3, 5, 9]


def test_whole_numbers_that_float64_blurs_are_refused(tmp_path):
    frame = pl.DataFrame({"t": [2**60 + 100 * k for k in range(9)], "y": range(9)})
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="column 't' has whole numbers.*subtract"):
            read_file(path, "y")


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("x", "degree", "term"),
    [
        (1.7e9 + np.arange(0, 86_400, 600), 3, "(x-1700040000)^3"),
        (np.arange(1990.0, 2026), 6, "(x-2010)^6"),
        (-np.arange(1990.0, 2026), 2, "(x+2010)^2"),
        (np.linspace(3, 9, 50), 10, "x^10"),
    ],
)
def test_powers_of_a_column_with_an_offset_fit_a_polynomial(tmp_path, x, degree, term, intercept):
    y = np.polyval(np.arange(degree + intercept) % 3 + 1, (x - x.mean()) / x.std())
    y = y if intercept else y * x
    pl.DataFrame({"x": x, "y": y}).write_csv(tmp_path / "a.csv")
    data = Source(str(tmp_path / "a.csv"), target="y", degree=degree, intercept=intercept).load()
    fit = linbench.fit(data.X, data.y, intercept=intercept)
    assert np.mean((fit.predict(data.X) - y) ** 2) < 1e-12 * y.var()
    if intercept:
        assert data.features[-1] == term
    for name, column in zip(data.features, data.X.T, strict=True):  # each name is its formula
        assert eval(name.replace("^", "**"), {"x": x}) == pytest.approx(column, rel=1e-12)


def test_a_name_outside_the_outputs_encoding_is_printed(cli, tmp_path):
    (tmp_path / "a.csv").write_text("β,y\n1,3\n2,5\n4,8\n", encoding="utf-8")
    done = cli(
        "fit", "--data", tmp_path / "a.csv", "--target=y", env={"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0 and "\\u03b2" in done.stdout

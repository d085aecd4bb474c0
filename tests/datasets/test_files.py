"""Delimited text, as people save it."""

import re
import subprocess
import sys

import numpy as np
import pytest

import linbench
from linbench.datasets.files import read_file
from linbench.datasets.names import pick_columns

CLEAN = "area,age,price\n1064.5,31,6100.5\n68,-21,6250\n74.25,19,780\n"
SEMICOLONS = CLEAN.replace(",", ";")
VALUES = [[1064.5, 31, 6100.5], [68, -21, 6250], [74.25, 19, 780]]


@pytest.fixture
def read(tmp_path):
    def read(content, target="price", name="flats.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(tmp_path / name, target, **options)

    return read


def values(data):
    return np.column_stack([data.X, data.y]).tolist()


FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted after a space": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1064.5", '"1,064.5"').replace("6250", '"6,250"'),
    "thousands points": "area;age;price\n1.064,5;31;6.100,5\n68;-21;6.250\n74,25;19;780\n",
    "thousands spaces": "area;age;price\n1\u202f064,5;31;6\xa0100,5\n68;-21;6 250\n74,25;19;780\n",
    "thousands apostrophes": CLEAN.replace("6250", "6'250"),
    "minus sign": CLEAN.replace("-", "−"),
    "brackets": CLEAN.replace("-21", "(21)"),
    "trailing minus": CLEAN.replace("-21", "21-"),
    "full-width digits": CLEAN.replace("68", "６８"),
    "currency": re.sub(r",([\d.]+)\n", r",$\1\n", CLEAN),
    "units": re.sub(r"\n([\d.]+)", r"\n\1 m²", CLEAN),
    "title": "Flats and their price\n\n" + CLEAN,
    "title that is the target": "Price,,\n,,\n" + CLEAN,
    "title over two lines": '"Flats,\nsold",,\n' + CLEAN,
    "settings above": "target,price\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "units row": CLEAN.replace("price\n", "price\nm2,years,$\n"),
    "empty rows": CLEAN.replace("\n68", "\n\n,,\n  \n68") + "\n\n",
    "comment": CLEAN.replace("\n68", "\n# checked\n68"),
    "repeated header": CLEAN.replace("\n68", "\narea,age,price\n68"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("price", "price,"),
    "trailing separator in the rows": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "total and source": CLEAN + "Total,29,13130.5\nAverage,9.7,4376.8\n\nSource: a survey\n",
    "padded after a quote": re.sub(r"[^,\n]+", r'"\g<0>" ', CLEAN),
    "spaces and tabs": CLEAN.replace(",", " \t ", 4).replace(",", "\t"),
    "tabs only in the header": CLEAN.replace(",", "\t", 2).replace(",", " "),
    "np.savetxt": "# " + CLEAN.replace(",", " "),
    "write.table with commas": '"area","age","price"\n'
    + "".join(f'"{n * n}",{row}\n' for n, row in enumerate(CLEAN.split()[1:])),
    "write.table": '"area" "age" "price"\n"1" 1064.5 31 6100.5\n"2" 68 -21 6250\n"3" 74.25 19 780',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_numbers(read, form):
    data = read(FORMS[form])
    assert (data.features, data.target, values(data)) == (("area", "age"), "price", VALUES)


FAULTS = [
    ("", "the file is empty"),
    ("area,price\n", "no rows below the header"),
    ("1,2\n3,4\n", "'column 1', 'column 2'.*--header"),
    ("area:price\n1:2\n", "--separator"),
    (CLEAN.encode("utf-16-le"), "--encoding"),
    (b"area,price\n\x81,1\n", "--encoding"),
    (CLEAN.replace("68", "6B"), "row 3, column 'area': '6B' is not a number"),
    (CLEAN.replace("6250", "625O"), "row 3, column 'price': '625O' is not a number"),
    ("Title\n\n" + CLEAN.replace("\n68", "\n\n#REF!"), "row 6, column 'area': '#REF!'"),
    (CLEAN.replace("31", "thirty"), "row 2, column 'age': 'thirty'"),
    (CLEAN.replace("68", "68 ft"), "row 3, column 'area'"),
    (CLEAN.replace("68", "10²"), "row 3, column 'area'"),
    (CLEAN.replace("-21", "(-21)"), "row 3, column 'age'"),
    (CLEAN.replace("68", "1e999"), "row 3, column 'area'.*not finite"),
    (CLEAN.replace("68", "inf"), "row 3, column 'area'"),
    ("w,price\n1 kg,1\n2 kg,2\n5 lb,3\n", "row 4, column 'w': '5 lb' is not a number in 'kg'"),
    (SEMICOLONS.replace("68", "6,8"), "row 3, column 'area': '6,8'.*--decimal"),
    ("area;price\n1.234;5\n12;6\n", "row 2, column 'area': '1.234'.*--decimal"),
    ('area,price\n12,5\n"1,234",6\n', "row 3, column 'area': '1,234'.*--decimal"),
    ("area\tprice\n1.234\t5\n2.345\t6\n3,5\t7\n", "'1.234'.*--decimal"),
    ('area,price\n"1,234",5.5\n"2,345",6\n"3,45",7\n', "'1,234'.*--decimal"),
    (CLEAN.replace("68,", ""), "row 3 has 2 cells but the header has 3.*--separator"),
    (CLEAN.replace("6250", "6,250"), "row 3 has 4 cells"),
    (CLEAN.replace(".", ","), "row 2 has 5 cells"),
    ("a,price,\n1,2,\n1,234,5\n3,4,\n", "row 3, column 'column 3'.*without a header"),
    ('a,price,note\n1,2,x\n2,3,"y\n3,4,z\n', "row 3 has a quote that is not closed"),
    (CLEAN.replace("age", "area"), "2 columns are named 'area'.*--drop"),
    (CLEAN.replace("age", "price"), "2 columns are named 'price'"),
    ("a,price\n1,low\n2,high\n", "'price' must be numbers, but row 2 has 'low'"),
    ("a,price\n1,NA\n2,\n", "'price' has no values"),
    ("a,b,price\n1,,1\n,2,2\n", "lose 2 of 2 rows.*--drop b"),
    ("id,price\n1,5\n2,7\n", "no column is left.*numbers the rows"),
    ("price\n1\n2\n", "the only column"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_a_fault_is_named(read, content, message):
    with pytest.raises(ValueError, match="^flats.csv: .*" + message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("a;price\n1.234;5\n12;6\n", {"decimal": "."}, 1.234),
        ("a;price\n1.234;5\n12;6\n", {"decimal": ","}, 1234),
        ("a;price\n1,234;5\n12;6\n", {"decimal": "."}, 1234),
        ("a;price\n1,234;5\n12;6\n", {"decimal": ","}, 1.234),
        ("a,price\n1.234,5\n12,6\n", {}, 1.234),
        ("a;price\n1.234;5.5\n12;6\n", {}, 1.234),
        ("a;price\n1.234;5,5\n12;6,5\n", {}, 1234),
        ("a;price\n1,234;5,5\n12;6\n", {}, 1.234),
        ("a;b;price\n1.234;0,5;5\n12;0,7;6\n", {"drop": ["b"]}, 1234),
        ('a,price\n"1,234",5.5\n12,6\n', {}, 1234),
        ('a,price\n"12,34,567",5\n12,6\n', {}, 1234567),
        ("a:price\n7:5\n12:6\n", {"separator": ":"}, 7),
        ("a\tprice\n7\t5\n12\t6\n", {"separator": "tab"}, 7),
        ("a,b,b,price\n7,1,1,5\n12,2,2,6\n", {"drop": ["b"]}, 7),
        ("a,b,price\n7,1,5\n12,x,6\n", {"features": ["a"]}, 7),
    ],
)
def test_other_cells_or_an_option_settle_a_doubt(read, content, options, first):
    assert read(content, **options).X.tolist() == [[first], [12]]


@pytest.mark.parametrize(
    ("name", "encoding", "option"),
    [
        ("área m² €", "cp1252", None),
        ("área m² €", "utf-8", None),
        ("面积 ✅§¤", "utf-8", None),
        ("v٣v", "utf-8", None),
        ("面积", "utf-16", None),
        *[(name, "gbk", None) for name in ("面积", "男", "温度℃", "房屋面积（平方米）")],
        *[(name, "cp1252", None) for name in ("São Paulo", "año", "°C", "Größe", "informação")],
        ("площадь", "cp1251", "cp1251"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_names_survive_their_encoding(read, name, encoding, option, line_end):
    content = CLEAN.replace("area", name).replace("\n", line_end).encode(encoding)
    assert read(content, encoding=option).features == (name, "age")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "--target: 'area', 'age', 'price'"),
        ({"target": "prise"}, "did you mean 'price'"),
        ({"target": "6250"}, "no column '6250'"),
        ({"features": ["aera"]}, "did you mean 'area'"),
        ({"features": ["price"]}, "is the target"),
        ({"separator": ";;"}, "--separator must be"),
        ({"decimal": ";"}, "--decimal must be"),
        ({"encoding": "utf-9"}, "--encoding utf-9"),
        ({"sheet": "one"}, "--sheet applies only"),
        ({"name": "flats.pkl"}, ".pkl files are not read"),
    ],
)
def test_a_bad_option_is_named(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **options)


def test_an_absent_file_or_a_folder_is_bad_input(tmp_path):
    with pytest.raises(ValueError, match="No such file"):
        read_file(tmp_path / "absent.csv", "y")
    with pytest.raises(ValueError, match="directory"):
        read_file(tmp_path, "y")


def test_names_match_whatever_their_case_and_spaces(read):
    data = read(CLEAN, " PRICE ", features=["Age ", "AREA"])
    assert (data.features, data.X[0].tolist()) == (("age", "area"), [31, 1064.5])
    assert pick_columns(["t", "T", "Año"], ["T", "an\u0303o", "AÑO"]) == ["T", "Año"]
    with pytest.raises(ValueError, match="could be the column 'Ab', 'aB'"):
        pick_columns(["Ab", "aB"], ["ab"])


def test_a_year_can_name_a_column(read):
    data = read("Sales\ncountry,2019,2020\nFiji,1,2\nPeru,3,5\nMali,4,9\n", "2020")
    assert (data.features, values(data)) == (("2019",), [[1, 2], [3, 5], [4, 9]])


def test_odd_file_and_column_names_stay_text(read):
    read("a,price\n9,9\n", name="it's a.csv")
    data = read('"a""); --",^.*$,*,price\n1,2,3,4\n', name="it's [a]*.csv")
    assert (data.features, values(data)) == (('a"); --', "^.*$", "*"), [[1, 2, 3, 4]])


@pytest.mark.parametrize("word", ["", "NA", "?", "n/a", "NaN", " na ", "null", "None", "#N/A", "."])
def test_rows_with_a_missing_value_are_counted(read, word):
    data = read(CLEAN + f"{word},5,6\n7,8,{word}\n\n")
    assert values(data) == VALUES
    assert data.notes == ("Left out 2 of 5 rows for missing values (1 in 'area', 1 in 'price').",)


def test_a_row_of_missing_values_is_not_an_empty_row(read):
    assert "1 of 4 rows" in read(CLEAN + "NA,NA,NA\n").notes[0]


def test_text_with_few_levels_is_one_hot_encoded(read):
    levels = ["north", "South", "None", " north", "NORTH", "South", "None", "NA"]
    data = read("side,price\n" + "".join(f"{level},{n}\n" for n, level in enumerate(levels)))
    assert data.features == ("side=north", "side=South", "side=NA")
    assert [np.flatnonzero(column).tolist() for column in data.X.T] == [[0, 3, 4], [1, 5], [7]]
    assert "relative to 'None'" in data.notes[0] and "'NORTH'" in data.notes[1]


@pytest.mark.parametrize(
    "levels",
    ["AA/Aa/aa", "1st/2nd/3rd", "10-19/20-29/30-39", "Q1/Q2/Q3", "1. Poor/2. Fair/3. Good"],
)
def test_codes_are_levels(read, levels):
    data = read("k,price\n" + "".join(f"{level},1\n" for level in levels.split("/") * 2))
    assert data.features == tuple(f"k={level}" for level in levels.split("/")[1:])


def test_a_level_only_in_incomplete_rows_gets_no_column(read):
    data = read("k,price\na,\na,\nb,1\nb,2\nc,3\nc,4\n")
    assert (data.features, data.X.ravel().tolist()) == (("k=c",), [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("header", "cells", "reason"),
    [
        ("name", "Ann,Bob,Cy,", "names"),
        ("remark", ",sold twice,,damp", "names"),
        ("sold", "2024-01-05,2024-01-05,2024-02-05,2024-02-05", "dates"),
        ("sold", "31.01.2024,31.01.2024,1.2.2024,", "dates"),
        ("sold", "5 Jan,5 Jan,6 Jan,6 Jan", "dates"),
        ("", "0,1,2,3", "numbers the rows"),
        ("Unnamed: 0", "0,1,2,3", "numbers the rows"),
        ("", "7,0,12,3", "numbers the rows"),
        ("sex", "1. Male,1. Male,1. Male,1. Male", "one value"),
        ("ID", "101,102,103,104", "numbers the rows"),
        ("country", "Peru,Peru,Peru,Peru", "one value"),
        ("spare", ",NA,,", "no values"),
    ],
)
def test_what_is_no_feature_is_left_out_and_costs_no_rows(read, header, cells, reason):
    rows = [f"{cell},{day},{day * day}\n" for day, cell in enumerate(cells.split(","), 1)]
    data = read(f"{header},day,price\n" + "".join(rows))
    assert (data.features, data.X.ravel().tolist()) == (("day",), [1, 2, 3, 4])
    assert len(data.notes) == 1 and reason in data.notes[0]


def test_an_id_is_a_feature_if_it_skips_or_is_asked_for(read):
    assert read("id,price\n1,5\n2,6\n4,8\n").features == ("id",)
    data = read("id,name,price\n1,a,5\n2,b,6\n3,c,8\n", features=["id", "name"])
    assert data.features == ("id", "name=b", "name=c")


def test_totals_are_left_out_but_not_rows_that_only_sound_like_them(read):
    grouped = "shop,a,price\nA,1,2\nB,2,5\nEast total,3,7\nC,4,1\nTotal Wine,6,3\nWest total,10,4\n"
    assert read(grouped.replace("Total Wine", "D")).y.tolist() == [2, 5, 1, 3]
    assert read("shop,a,price\nA,1,2\nB,2,5\nTotal Wine,6,3\n").y.tolist() == [2, 5, 3]
    assert read("grade,a,price\ngood,1,2\nbad,2,5\naverage,6,3\n").y.tolist() == [2, 5, 3]
    assert len(read("a,price\n1,2\n2,3\n4,1\n3,3\n5,7\n15,16\n").y) == 5
    assert len(read("a,price\n1,2\n2,4\n3,6\n").y) == 3


def outcome(read, content):
    try:
        data = read(content)
    except ValueError as error:
        return re.sub(r"row \d+", "row", str(error))
    return data.features, sorted(values(data)), data.notes


@pytest.mark.parametrize(
    "odd",
    [
        b"NA,1,east,2",
        b"None,1,east,2",
        b"1,1,east,",
        b"1,2.5,east,2",
        b'"1,234.5",1,east,2',
        b"1.5 ,1,east,2",
        b"1x,1,east,2",
        b"1,1,east",
        b"1,1,east,2,3",
        b"1,1,caf\xe9,2",
        b'1,1,"a,\nb",',
        b'1,1, "east",2',
        b'1,1,5" pipe,2',
        b"1,1,east,2\r2,2,west,3",
        b"NA,NA,NA,NA",
        b"\n,,,",
    ],
)
def test_an_oddity_far_down_is_treated_as_at_the_top(read, odd):
    rows = [b"%d.5,%d,%s,%d" % (n, n % 7, (b"east", b"west")[n % 2], n % 11) for n in range(3000)]

    def with_odd_row(at, line_end):
        lines = [b"a,b,side,price", *rows[:at], odd, *rows[at:]]
        return outcome(read, line_end.join(lines))

    # Some oddities have the rows rewritten, and then only once the first parse has met them.
    assert with_odd_row(2990, b"\n") == with_odd_row(2, b"\n") == with_odd_row(2990, b"\r")


@pytest.mark.parametrize("seed", range(24))
def test_random_tables_come_back_exactly(read, seed):
    rng = np.random.default_rng(seed)
    table = (rng.normal(size=(rng.integers(5, 400), 4)) * 10.0 ** rng.integers(0, 7, 4)).round(2)
    separator, decimal = rng.choice(list(",;\t|")), rng.choice(list(".,"))
    group = rng.choice(["", " ", "'", "." if decimal == "," else ","])
    gaps = rng.random(table.shape) < 0.02
    gaps[:3] = False

    def cell(value, gap):
        text = f"{value:,.2f}".translate({ord(","): str(group), ord("."): str(decimal)})
        return rng.choice(["", "NA", "?"]) if gap else f'"{text}"' if separator in text else text

    rows = [separator.join(map(cell, *pair)) for pair in zip(table, gaps, strict=True)]
    lines = ["Flats sold"] * (seed % 2) + [separator.join(["a", "b", "c", "price"]), *rows]
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    data = read(str(rng.choice(["\n", "\r\n"])).join(lines).encode(encoding))
    assert values(data) == table[~gaps.any(axis=1)].tolist()


def test_reading_a_csv_does_not_import_pandas(tmp_path):
    (tmp_path / "flats.csv").write_text("k,a,price\nx,1,2\ny,NA,3\nx,2,5\ny,4,4\n")
    code = (
        "import sys, pathlib; from linbench.datasets.files import read_file; "
        "read_file(pathlib.Path('flats.csv'), 'price'); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


def test_the_shared_forms_give_one_fit(shared_data):
    paths = sorted((shared_data / "forms").iterdir())
    assert paths
    for path in paths:
        data = read_file(path, "price")
        fit = linbench.fit(data.X, data.y)
        assert len(data.y) == 7, path.name
        expected = [0.086452112121, -0.040740909318, 1.597605617145]
        assert [*fit.coef, fit.intercept] == pytest.approx(expected, abs=1e-11), path.name


@pytest.mark.parametrize(
    ("name", "target", "shape", "intercept"),
    [
        ("winequality-red.csv", "quality", (1599, 11), 21.965208),
        ("Auto.csv", "mpg", (392, 7), -17.218435),
        ("Advertising.csv", "Sales", (200, 3), 2.9388894),
    ],
)
def test_real_files_fit_and_default_sgd_comes_close(shared_data, name, target, shape, intercept):
    data = read_file(shared_data / "real" / name, target)
    exact, descent = linbench.fit(data.X, data.y), linbench.fit(data.X, data.y, linbench.SGD())
    assert data.X.shape == shape
    assert exact.intercept == pytest.approx(intercept, rel=3e-8)
    best, reached = (np.mean((fit.predict(data.X) - data.y) ** 2) for fit in (exact, descent))
    assert reached <= 1.01 * best


@pytest.mark.parametrize("later", ["total loss", "partial loss"])
def test_a_row_that_adds_up_by_chance_is_kept(tmp_path, later):
    rows = ["x,loss,y", "5,partial loss,1", "2,partial loss,2", "3,total loss,3", f"4,{later},8"]
    (tmp_path / "claims.csv").write_text("\n".join([*rows, "5,partial loss,3", f"6,{later},9"]))
    assert list(read_file(tmp_path / "claims.csv", "y").y) == [1, 2, 3, 8, 3, 9]

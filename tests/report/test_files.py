import csv
import re
import subprocess
import sys
from html import unescape
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from linbench.report.model import Chart
from linbench.report.pictures import to_svg
from linbench.report.render import markdown_text
from linbench.report.write import write_report

MARKUP, FORMULA = "</script><b>", "=1+1"
AWKWARD = "'\"]|*a*`{{x}}\\ [l](u)"


def chart_labels(page):
    return {unescape(label) for label in re.findall(r"<text[^>]*>([^<]*)</text>", page)}


def test_the_csv_has_every_case_and_no_formula(awkward_report, whole_run):
    with (awkward_report / "cases.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    records = whole_run().records
    assert [float(row["seconds"] or 0) for row in rows] == [r.seconds or 0 for r in records] * 2
    assert {row["dataset"] for row in rows} == {"generated 1000x20", MARKUP, f"'{FORMULA}"}
    assert {row["run"] for row in rows} == {"1", "2"}


def test_markdown_shows_its_pictures_and_names_stay_text(awkward_report):
    html = (
        MarkdownIt()
        .enable("table")
        .render((awkward_report / "report.md").read_text(encoding="utf-8"))
    )
    pictures = {awkward_report / source for source in re.findall(r'<img src="([^"]+)"', html)}
    assert pictures == set(awkward_report.glob("charts/*"))
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in pictures)
    assert not re.search("<(b|a|em|/script)[ >]", html)
    assert {AWKWARD, MARKUP} <= {unescape(cell) for cell in re.findall("<td>(.*)</td>", html)}


@pytest.mark.parametrize(
    "text", ["# a", "1. a", "- a", "> a", "---", "a_b_ ~~c~~ &amp; ![i](u) <u@v.w>", "a\\*b*"]
)
def test_markdown_text_is_never_syntax(text):
    html = MarkdownIt().enable("strikethrough").render(markdown_text(text))
    assert html.count("<") == 2
    assert unescape(html) == f"<p>{text}</p>\n"


@pytest.mark.parametrize("title", ["a\\", 'a\\"b', "a\u2028b", "a\nb", AWKWARD])
def test_an_axis_title_is_never_an_expression(title):
    x = {"field": "x", "type": "quantitative", "title": title}
    spec = {"data": {"values": [{"x": 1}]}, "mark": "point", "encoding": {"x": x, "tooltip": [x]}}
    shown = " ".join(title.split()).replace("\\", "\N{SET MINUS}")
    assert shown in chart_labels(to_svg(Chart("A chart", spec)))


def test_a_rebuild_replaces_its_own_charts_only(tmp_path, record, run_of):
    def sized(method):
        return run_of(
            record("numpy", rows, rows=rows, method=method, dataset="a\x01b") for rows in (1, 9)
        )

    write_report([sized("sgd")], tmp_path, png=True)
    (picture,) = tmp_path.glob("charts/*.png")
    assert picture.read_bytes().startswith(b"\x89PNG")
    (tmp_path / "charts" / "01-mine.svg").write_text("mine")
    write_report([sized("closed_form")], tmp_path)
    names = {path.name for path in tmp_path.glob("charts/*")}
    assert names == {"01-mine.svg", "01-linear-regression-closed-form-20-features.svg"}


def test_an_empty_run_has_a_report_but_no_runs_is_an_error(tmp_path, run_of):
    write_report([run_of([])], tmp_path)
    assert "No case was shown to agree" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="at least one run"):
        write_report([], tmp_path)


def test_no_framework_is_imported():
    code = "import sys, linbench.report.write; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "jax", "mxnet", "numba", "sklearn", "statsmodels"} & set(loaded)

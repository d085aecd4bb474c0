import csv
import os
import re
import shutil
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

MARKUP = "</script><b>"
FORMULA = "=1+1"
AWKWARD = "'\"]|*a*`{{x}}\\ [l](u)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, whole_run):
    folder = tmp_path_factory.mktemp("report")
    runs = [whole_run(MARKUP, host=AWKWARD), whole_run(FORMULA, host=MARKUP)]
    runs[0].info.command = f"linbench run --target '{MARKUP}```'"
    for record in runs[0].records:
        record.env = AWKWARD if record.backend == "jax" else ""
    write_report(runs, folder)
    return folder


@pytest.fixture(scope="module")
def browse(tmp_path_factory):
    """Opens a file with no network; gives the finished page and the console's messages."""
    browser = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")

    def browse(path):
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--dump-dom"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        flags += ["--enable-logging=stderr", "--virtual-time-budget=20000"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += [f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        done = subprocess.run(
            [browser, *flags, path.as_uri()], capture_output=True, timeout=120, check=True
        )
        page = re.sub(r"(?s)<script.*?</script>", "", done.stdout.decode())
        return page, re.findall(r":CONSOLE.*", done.stderr.decode())

    return browse


def drawn_figures(page):
    figures = re.findall(r"(?s)<figure.*?</figure>", page)
    return [figure for figure in figures if re.search("role-mark[^>]*><(path|line|text) ", figure)]


def chart_labels(page):
    return {unescape(label) for label in re.findall(r"<text[^>]*>([^<]*)</text>", page)}


def test_every_chart_draws_offline_and_names_stay_text(folder, browse):
    page, console = browse(folder / "report.html")
    assert console == []
    pictures = list(folder.glob("charts/*.svg"))
    assert len(drawn_figures(page)) == page.count("<figure") == len(pictures) >= 12
    assert {MARKUP, FORMULA, f"jax@{AWKWARD}"} <= chart_labels(page)
    assert page.count("<b>") == page.count("<li><b>")  # only the findings' leads are bold


def test_a_study_draws_with_its_slider_and_the_users_columns(browse, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text(f"{MARKUP},{FORMULA}\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(30)))
    command = [sys.executable, "-c", "from linbench.cli import main; main()", "study", "watch"]
    command += ["--data", data, "--target", FORMULA, "--backend", "numpy"]
    subprocess.run([*command, "--out", tmp_path / "run"], check=True, capture_output=True)
    page, console = browse(tmp_path / "run" / "report.html")
    assert console == []
    assert len(drawn_figures(page)) == page.count("<figure") > 0
    assert 'type="range"' in page
    assert {MARKUP, FORMULA} <= chart_labels(page)
    assert "<b>" not in page


def test_the_browser_check_can_fail(folder, browse, tmp_path):
    page = (folder / "report.html").read_text(encoding="utf-8")
    broken = tmp_path / "broken.html"
    broken.write_text(page.replace('id="specs">', 'id="specs">!'), encoding="utf-8")
    page, console = browse(broken)
    assert "SyntaxError" in console[0]
    assert drawn_figures(page) == []


def test_the_csv_has_every_case_and_no_formula(folder, whole_run):
    with (folder / "cases.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    records = whole_run().records
    assert [float(row["seconds"] or 0) for row in rows] == [r.seconds or 0 for r in records] * 2
    assert {row["dataset"] for row in rows} == {"generated 1000x20", MARKUP, f"'{FORMULA}"}
    assert {row["run"] for row in rows} == {"1", "2"}


def test_markdown_shows_its_pictures_and_names_stay_text(folder):
    html = MarkdownIt().enable("table").render((folder / "report.md").read_text(encoding="utf-8"))
    pictures = {folder / source for source in re.findall(r'<img src="([^"]+)"', html)}
    assert pictures == set(folder.glob("charts/*"))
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
    write_report([run_of([record(method="sgd", dataset="a\x01b")])], tmp_path, png=True)
    (picture,) = tmp_path.glob("charts/*.png")
    assert picture.read_bytes().startswith(b"\x89PNG")
    (tmp_path / "charts" / "01-mine.svg").write_text("mine")
    write_report([run_of([record()])], tmp_path)
    names = {path.name for path in tmp_path.glob("charts/*")}
    assert names == {"01-mine.svg", "01-closed-form-float64-correct-digits.svg"}


def test_an_empty_run_has_a_report_but_no_runs_is_an_error(tmp_path, run_of):
    write_report([run_of([])], tmp_path)
    assert "No case was shown to agree" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="at least one run"):
        write_report([], tmp_path)


def test_no_framework_is_imported():
    code = "import sys, linbench.report.write; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "jax", "mxnet", "numba", "sklearn", "statsmodels"} & set(loaded)

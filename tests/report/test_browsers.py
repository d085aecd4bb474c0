"""The report as its reader meets it, in Chromium and in Firefox."""

import base64
import io
import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from linbench.report.write import write_report
from linbench.runs.store import open_run

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.slow
PUBLISHED = Path(__file__).parents[2] / "results" / "published"
MARKUP, FORMULA = "</script><b>", "=1+1"
DESKTOP, PHONE = (1280, 800), (390, 800)
LINE = "//figure[h3='The line, epoch by epoch']"


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return found


def start(name, downloads, dark):
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium", "google-chrome")
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        flags += ["--force-dark-mode", "--enable-features=WebContentsForceDark"] if dark else []
        flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        options.arguments.extend(flags)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.enable_bidi = True
        return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    options.set_preference("layout.css.prefers-color-scheme.content-override", 0 if dark else 1)
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return result


class Reader:
    def __init__(self, name, downloads, dark=False):
        self.name, self.downloads, self.driver = name, downloads, start(name, downloads, dark)
        self.run = self.driver.execute_script

    def open(self, folder, size=DESKTOP):
        self.resize(size)
        self.driver.get((folder / "report.html").as_uri())
        until(lambda: self.run("return document.body.dataset.ready"))
        return self

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport)

    def find(self, path):
        element = self.driver.find_element("xpath", path)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return [text.replace("\xa0", " ") for text in self.run(script, selector)]

    def cases(self):
        columns, cells = self.texts("#cases th"), self.texts("#cases td")
        return [
            dict(zip(columns, cells[at : at + len(columns)], strict=True))
            for at in range(0, len(cells), len(columns))
        ]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    write_report([open_run(PUBLISHED)], folder)
    return folder


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def reader(request, tmp_path_factory):
    reader = Reader(request.param, tmp_path_factory.mktemp("downloads"))
    yield reader
    reader.driver.quit()


def seconds(text):
    number, unit = text.split()
    return float(number.replace(",", "")) * {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1}[unit]


def test_the_first_screen_is_in_plain_words(reader, report):
    header = reader.open(report).find("//header")
    assert header.rect["y"] + header.rect["height"] <= DESKTOP[1]
    for words in ("Linear regression", "neural network", "PyTorch", "agree", "Fastest", "autograd"):
        assert words in header.text
    assert not re.search(
        "peer|composed|target of|Quoted|\\b0 B\\b", " ".join(reader.texts("header, section"))
    )


def test_a_figure_leads_to_its_cases_and_stands_in_its_section(reader, report):
    cell = "//tr[td='Linear regression, SGD' and td='autograd']/td[6]/a"
    figure = reader.open(report).find(f"//header{cell}")
    text = figure.text
    assert text == reader.find(f"//section{cell}").text
    reader.find(f"//header{cell}").click()
    times = {
        case["Style"]: seconds(case["Time"])
        for case in reader.cases()
        if case["Framework"] == "JAX"
    }
    assert len(reader.cases()) == 2 and text in reader.texts("#cited")[0]
    assert times["vectorized"] / times["autograd"] == pytest.approx(
        float(text.split("×")[0]), rel=0.015
    )


def test_one_frameworks_time_on_one_data_set(reader, report):
    records = open_run(PUBLISHED).records
    assert f"of {len(records):,} entries" in reader.open(report).texts(".dt-info")[0]
    for title, value in (("Framework", "PyTorch"), ("Style", "tuned"), ("Part", "agreement")):
        reader.find(f"//select[@aria-label='{title}']/option[.='{value}']").click()
    reader.find("//input[@type='search']").send_keys("longley closed")
    (shown,) = until(lambda: len(reader.cases()) == 1 and reader.cases())
    wanted = "torch", "tuned", "agreement", "longley", "closed_form"
    (case,) = [r for r in records if (r.backend, r.style, r.suite, r.dataset, r.method) == wanted]
    assert seconds(shown["Time"]) == pytest.approx(case.seconds, rel=5e-3)

    reader.open(report).find("//table[@id='cases']//th[.='Time']").click()
    least = min(r.seconds for r in records if r.seconds)
    until(lambda: seconds(reader.cases()[0]["Time"]) == pytest.approx(least, rel=5e-3), 5)


def test_a_first_use_says_what_it_was_spent_on(reader, report):
    rows = reader.open(report).texts("#what-does-a-first-use-cost tr")
    assert all(words in rows[0] for words in ("Import", "First call", "Overtakes NumPy"))
    assert "NumPy" in rows[1] and "warming up" in rows[1]
    assert re.search("Numba.*(compiling|loading compiled code)", rows[5])


def test_a_chart_is_saved_with_its_title(reader, report):
    title = reader.open(report).texts("figure h3")[0]
    saved = {}
    for kind in ("png", "svg"):
        reader.find(f"//figure//button[@value='{kind}']").click()
        (file,) = until(
            lambda kind=kind: [f for f in reader.downloads.glob(f"*.{kind}") if f.stat().st_size]
        )
        saved[kind] = file.read_bytes()
    assert title in saved["svg"].decode() and "PyTorch" in saved["svg"].decode()
    assert np.ptp(pixels(saved["png"])[:50]) > 100  # the title's rows are not blank


def test_the_contents_lead_to_every_section(reader, report):
    assert set(reader.open(report).texts("nav a")) == set(reader.texts("section > h2"))
    assert len(set(reader.texts("summary"))) == len(reader.texts("summary"))
    reader.find("//nav//a[.='Study: Optimizers']").click()
    top = reader.run("return document.querySelector(':target h2').getBoundingClientRect().top")
    assert reader.texts(":target h2") == ["Study: Optimizers"] and 0 <= top < 100


def test_every_chart_prints_whole(reader, report):
    import pypdfium2

    titles = reader.open(report).texts("figure h3")
    labels = reader.texts("figure .role-axis-title text")
    printed = ""
    for page in pypdfium2.PdfDocument(base64.b64decode(reader.driver.print_page())):
        text = page.get_textpage()
        printed += text.get_text_range()
        rights = [text.get_charbox(at)[2] for at in range(text.count_chars())]
        assert max(rights, default=0) < page.get_width() - 20
    printed = re.sub(r"\W", "", printed).replace("ﬁ", "fi")
    for words in {*titles, *labels}:
        assert printed.count(re.sub(r"\W", "", words)) >= max(
            titles.count(words), labels.count(words)
        ), words


def pixels(png):
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(png)).convert("L"), float)


def test_dark_mode_is_legible(reader, report):
    dark = Reader(reader.name, reader.downloads, dark=True)
    try:
        dark.open(report)
        for path in (
            "//header//td",
            "//figure//*[contains(@class, 'role-axis-title')]",
            "//figure//*[contains(@class, 'role-legend-label')]",
        ):
            box = dark.run("return arguments[0].getBoundingClientRect().toJSON()", dark.find(path))
            top, bottom, left, right = (
                int(box[side]) for side in ("top", "bottom", "left", "right")
            )
            shades = pixels(dark.driver.get_screenshot_as_png())[top:bottom, left:right]
            assert np.median(shades) < 70 and shades.max() > 150, path
    finally:
        dark.driver.quit()


def test_on_a_phone_nothing_is_cut_off_and_a_tap_gives_values(reader, report):
    from selenium.webdriver.common.actions.action_builder import ActionBuilder
    from selenium.webdriver.common.actions.pointer_input import PointerInput

    reader.open(report, PHONE)
    assert reader.run("return document.documentElement.scrollWidth") <= PHONE[0]
    assert reader.run(
        "return [...document.querySelectorAll('header .scroll')].every((e) => e.scrollWidth "
        "<= e.clientWidth)"
    )
    point = reader.find("//figure//*[contains(@class, 'mark-symbol role-mark')]/*")
    finger = ActionBuilder(reader.driver, mouse=PointerInput("touch", "finger"))
    finger.pointer_action.move_to(point, 6, 0).pointer_down().pointer_up()
    finger.perform()
    assert re.search(r"time: [\d.]+ [µm]s", until(lambda: reader.texts("output")[0], 5))


def test_the_line_plays_and_a_resize_keeps_its_place(reader, report):
    def epoch():
        return int(reader.find(f"{LINE}//input").get_property("value"))

    def width():
        return reader.find(f"{LINE}//*[name()='svg']").get_dom_attribute("width")

    reader.open(report).find(f"{LINE}//button[.='Play']").click()
    until(lambda: 2 < epoch() < 20)
    reader.find(f"{LINE}//button[.='Pause']").click()
    paused, before = epoch(), width()
    reader.resize((900, 800))
    until(lambda: width() != before)
    assert 2 < epoch() == paused < 30


def test_every_chart_draws_and_names_stay_text(reader, awkward_report):
    drawn = (
        "return [...document.querySelectorAll('figure')].filter((f) => "
        "f.querySelector('.role-mark > *')).length"
    )
    assert reader.open(awkward_report).run(drawn) == len(list(awkward_report.glob("charts/*"))) >= 8
    assert any(MARKUP in case["Data"] for case in reader.cases())
    assert len(reader.texts("b")) == 1  # the page's own, above the table of cases


def test_a_study_draws_the_users_columns(reader, cli, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text(f"{MARKUP},{FORMULA}\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(30)))
    cli(
        "study",
        "watch",
        "--data",
        data,
        "--target",
        FORMULA,
        "--backend=numpy",
        "--out",
        tmp_path / "run",
    )
    assert {MARKUP, FORMULA} <= set(reader.open(tmp_path / "run").texts("svg text"))

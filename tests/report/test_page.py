import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from linbench.harness.record import VERDICTS
from linbench.report import names
from linbench.report.all_cases import COLUMNS, cases_json
from linbench.report.page import MOST_ROWS, build_page
from linbench.report.render import to_markdown
from linbench.report.vega import OTHER_COLOUR, PALETTE, framework_marks, log_axis
from linbench.runs.store import open_run

UNITS = {"µs": 1e-6, "ms": 1e-3, "s": 1}


def section(page, words):
    return next(section for section in page.sections if words in section.title)


@pytest.fixture(scope="module")
def published():
    return build_page([open_run(Path(__file__).parents[2] / "results" / "published")])


def number(text):
    return float(re.search(r"[\d,.]+(?=×| [µm]?s\b)", text)[0].replace(",", ""))


def test_each_first_screen_figure_follows_from_the_cases_that_it_names(published):
    fastest, styles = published.summary.tables
    assert len(fastest.rows) >= 8 and len(styles.rows) == 6
    for model, data, winner, time, following in fastest.rows:
        best = min(winner.cases, key=lambda r: r.seconds)
        assert len({r.group for r in winner.cases}) == 1 and time.cases == (best,)
        assert model.lower().startswith(names.model(best)) and names.framework(best) in winner
        assert f"{best.rows:,} × {best.features}" in data and data.startswith(
            best.dataset.split()[0].strip(",")
        )
        assert number(time) * UNITS[time.split()[1]] == pytest.approx(best.seconds, rel=5e-3)
        other = following.cases[1]
        assert other in winner.cases and following.startswith(names.framework(other))
        assert number(following) == pytest.approx(other.seconds / best.seconds, rel=5e-3)

    below = section(published, "What do loops").tables[0].rows
    for model, style, data, *cells in styles.rows:
        assert [model, style, data, *cells] in below
        for framework, cell in zip(styles.columns[3:], cells, strict=True):
            if "×" in cell:
                styled, plain = cell.cases
                assert (plain.group, plain.backend, plain.style) == (
                    styled.group,
                    styled.backend,
                    "vectorized",
                )
                assert names.framework(styled) == framework and names.style(styled) in style
                sizes = re.search(
                    r"(\d+) × (\d+)(?:.* few as (\d+))?", data.replace(",", "")
                ).groups()
                most, features, least = (int(size or sizes[0]) for size in sizes)
                assert (
                    data.startswith(styled.dataset)
                    and least <= styled.rows <= most
                    and features == styled.features
                )
                ratio = (styled.seconds / plain.seconds) ** (1 if "slower" in cell else -1)
                assert number(cell) == pytest.approx(ratio, rel=5e-3)


def test_the_first_screen_accounts_for_every_case(published):
    sentences = [published.verdict, *published.summary.paragraphs[:1]]
    counts = re.findall(r"(?:in|Another|remaining) ([\d,]+)", " ".join(sentences))
    assert sum(int(each.replace(",", "")) for each in counts) == len(published.cases)
    assert sum(len(sentence.cases) for sentence in sentences) == len(published.cases)


def test_no_two_cases_have_one_label(published):
    label = [
        COLUMNS.index(name) for name in ("Model", "Data", "Framework", "Style", "Part", "Settings")
    ]
    keys = {}
    for case, row in zip(published.cases, cases_json(published.cases)["rows"], strict=True):
        assert keys.setdefault(str([row[at] for at in label]), case) is case, row


def test_a_legend_names_things_as_the_tables_do(published):
    frameworks = {row[COLUMNS.index("Framework")] for row in cases_json(published.cases)["rows"]}
    for each in published.sections:
        words = str([[t.columns, t.rows] for t in each.tables]).lower().replace("-", " ")
        for chart in each.charts:
            points = chart.spec["data"]["values"]
            assert {point["framework"] for point in points if "framework" in point} <= frameworks
            curves = {point["line"] for point in points if "value" in point and "line" in point}
            if chart.title != "Loss at several rates":  # its table follows one of them
                assert all(curve.lower() in words for curve in curves), chart.title


def test_a_cell_shows_its_worst_case(record, run_of):
    def cell(*records):
        return section(build_page([run_of(records)]), "agree").tables[0].rows[0][1]

    assert cell(record(digits=15.2), record(digits=12.99)) == "12.9"
    assert cell(record(digits=6), record(digits=9, verdict="disagree")) == "disagree"


def test_a_fault_is_explained_on_the_first_screen(record, run_of):
    wrong = record("jax", verdict="disagree", reason="it is off\nCause: no intercept.")
    first = build_page([run_of([record("numpy", 1), wrong])]).summary.tables[0]
    assert first.rows == [["JAX tuned", "generated 1,000 × 20", "it is off. Cause: no intercept."]]


def test_the_terms_explain_every_data_set_of_the_first_screen(published):
    terms = {row[0] for row in section(published, "Words and data").tables[0].rows}
    fastest, styles = published.summary.tables
    used = [row[1] for row in fastest.rows] + [row[2] for row in styles.rows]
    assert {data.split()[0] for data in used} <= terms


def test_reasons_notes_and_merged_steps_are_shown(record, run_of):
    records = [record("mxnet", rows=n, verdict="unavailable", reason="no wheel") for n in (1, 2)]
    records.append(record("mxnet", style="module", note="rounds the rate"))
    records.append(record("jax", 1, suite="race", method="sgd", techniques=["composed steps"]))
    text = to_markdown(build_page([run_of(records)]))
    assert re.search(r"\| MXNet tuned \| unavailable \| 2 \| generated 1 .* no wheel \|", text)
    assert "| MXNet high-level API | 1 | rounds the rate |" in text
    assert "may merge several steps" in text


def test_machines_stand_side_by_side_on_the_same_axes(record, run_of):
    runs = [
        run_of(record("numpy", rows * cost, rows=rows, host=host) for rows in (1, 10))
        for host, cost in (("desk", 1), ("lab", 3))
    ]
    sizes = section(build_page(runs), "is fastest")
    desk, lab = (chart.spec["layer"][0]["encoding"]["y"] for chart in sizes.charts)
    assert desk == lab
    times = [(row[0].split()[-1], row[3]) for row in sizes.tables[0].rows]
    assert times == [("desk", "1 s"), ("desk", "10 s"), ("lab", "3 s"), ("lab", "30 s")]


def test_long_tables_are_folded_and_cut(record, run_of):
    run = run_of(record(rows=n, verdict="failed", reason=f"error {n}") for n in range(1, 400))
    table = section(build_page([run]), "agree").tables[-1]
    assert table.folded
    assert len(table.rows) == MOST_ROWS
    assert "cases.csv" in table.title


def test_a_backend_keeps_its_colour():
    scale = framework_marks(["lstsq", "JAX (old)", "jax@old", "NumPy"])["color"]["scale"]
    assert scale["domain"] == ["NumPy", "JAX (old)", "jax@old", "lstsq"]
    assert scale["range"] == [PALETTE[0], PALETTE[2], PALETTE[2], OTHER_COLOUR]


def test_a_log_axis_spans_its_values_with_few_ticks():
    rng = random.Random(2)
    for _ in range(300):
        low = 10 ** rng.uniform(-9, 3)
        high = low * 10 ** rng.expovariate(0.3)
        axis = log_axis("x", "x", [low, 0, high])
        start, end = axis["scale"]["domain"]
        assert start < low <= high < end
        assert 1 <= len(axis["axis"]["values"]) <= 7


def test_any_subset_of_a_run_makes_a_page(whole_run, run_of):
    rng = random.Random(3)
    whole = whole_run()
    for _ in range(60):
        records = rng.sample(whole.records, rng.randrange(len(whole.records)))
        for i, record in enumerate(records):
            damage = [{}, {}, {"seconds": None}, {"low": None, "high": None}]
            damage += [{"verdict": rng.choice(VERDICTS), "digits": None}, {"suite": "study:x"}]
            records[i] = replace(record, **rng.choice(damage))
        text = to_markdown(build_page([run_of(records, **rng.choice([{}, vars(whole.info)]))]))
        assert "None" not in text
        assert "inf×" not in text
        assert text.count("reference") >= 2  # the verdict and the method

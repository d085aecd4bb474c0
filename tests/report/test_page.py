import random
from dataclasses import replace

from linbench.harness.record import VERDICTS
from linbench.report.page import MOST_ROWS, build_page
from linbench.report.render import to_markdown
from linbench.report.vega import BACKEND_COLOURS, log_axis, series_colour


def section(page, title):
    return next(section for section in page.sections if section.title.startswith(title))


def test_a_cell_shows_its_worst_case(record, run_of):
    def cell(*records):
        (chart,) = section(build_page([run_of(records)]), "Agreement").charts
        (only,) = chart.spec["data"]["values"]
        return only["text"]

    assert cell(record(digits=15.2), record(digits=12.9)) == "12"
    assert cell(record(digits=6), record(digits=9, verdict="disagree", host="lab")) == "×"


def test_reasons_notes_and_composed_steps_are_shown(record, run_of):
    records = [record("mxnet", rows=n, verdict="unavailable", reason="no wheel") for n in (1, 2)]
    records.append(record("mxnet", style="module", note="rounds the rate"))
    records.append(record("jax", 1, suite="race", method="sgd", techniques=["composed steps"]))
    text = to_markdown(build_page([run_of(records)]))
    data = "1 × 20 (closed form) and 2 × 20 (closed form)"
    assert f"| mxnet tuned | unavailable | 2 | {data} | no wheel |" in text
    assert "| mxnet module | 1 | rounds the rate |" in text
    assert "tuned SGD on jax (up to 20 features)" in text
    assert "only for linear models" in text


def test_targets_stand_beside_the_limit(whole_run):
    text = to_markdown(build_page([whole_run()]))
    assert "10 GB/s and 100 GFLOP/s" in text
    judged = "| 8× | 4× | met | lstsq | 7.24× to 8.84× |"
    assert f"{judged} 10 ms | 15.0 | numpy.linalg.lstsq | 80 ms | 15.0 | 16.8 µs |" in text


def test_machines_stand_side_by_side_on_the_same_axes(record, run_of):
    runs = [
        run_of(record("numpy", rows * cost, rows=rows, host=host) for rows in (1, 10))
        for host, cost in (("desk", 1), ("lab", 3))
    ]
    sizes = section(build_page(runs), "What is fastest")
    desk, lab = (chart.spec["layer"][0]["encoding"]["y"] for chart in sizes.charts)
    assert desk == lab
    assert sizes.tables[-1].columns[-2:] == ["desk", "lab"]
    assert [row[-2:] for row in sizes.tables[-1].rows] == [["1 s", "3 s"], ["10 s", "30 s"]]


def test_long_tables_are_folded_and_cut(record, run_of):
    run = run_of(record(rows=n, verdict="failed", reason=f"error {n}") for n in range(1, 400))
    (table,) = section(build_page([run]), "Agreement").tables
    assert table.folded
    assert len(table.rows) == MOST_ROWS
    assert "cases.csv" in table.title


def test_a_backend_keeps_its_colour():
    scale = series_colour(["lstsq", "jax@old", "jax cuda", "numpy"])["scale"]
    assert scale["domain"] == ["numpy", "jax cuda", "jax@old", "lstsq"]
    assert scale["range"][:3] == [BACKEND_COLOURS[name] for name in ("numpy", "jax", "jax")]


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

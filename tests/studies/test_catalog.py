import json
from dataclasses import replace

import numpy as np
import pytest

from linbench.datasets.builtin import generate, longley
from linbench.datasets.dataset import Dataset
from linbench.harness.settings import Settings
from linbench.report.pictures import to_svg
from linbench.report.study_charts import study_sections
from linbench.runs.run import Info, Run
from linbench.solvers.registry import BUILT_IN
from linbench.studies.catalog import STUDIES, find_study, study_groups, summarize

NUMPY = Settings(backends=("numpy",))


def awkward():
    """Far from the textbook's scale, with an indicator, a constant and names that are markup."""
    random = np.random.default_rng(1)
    X = np.column_stack([random.normal(5e4, 1e3, 60), random.integers(0, 2, 60), np.full(60, 7.0)])
    y = 0.3 * X[:, 0] + 2000 * X[:, 1] + random.normal(0, 100, 60)
    return Dataset("mine", X, y, ("a.b['c']", "=1+1", "constant"), "</script><b>")


MINE = awkward()


def test_studies_are_found_by_name_or_number():
    assert len(STUDIES) == 11
    assert find_study("3") == find_study("rates") == "rates" and find_study("11") == "watch"
    for name in ("0", "12", "nothing"):
        with pytest.raises(ValueError, match="loop, convenience, rates"):
            find_study(name)


@pytest.mark.parametrize("name", STUDIES)
def test_plans_repeat_and_put_the_first_seed_on_every_backend(name):
    def cases(data):
        groups = study_groups(name, Settings(dtype="float32"), data)
        return [record for group in groups for record in group.blank_records(group.data, "host")]

    planned = cases(MINE)
    assert planned == cases(awkward())
    assert len({record.key for record in planned}) == len(planned)
    assert {(record.suite, record.dtype) for record in planned} == {(f"study:{name}", "float32")}
    for tags in {str(record.tags): record.tags for record in planned}.values():
        backends = {record.backend for record in planned if record.tags == tags}
        assert backends == ({"numpy"} if tags.get("seed") else set(BUILT_IN))


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_runs_and_draws_on_the_users_data(study, name):
    done = study(name, MINE)
    assert {record.verdict for record in done.records} <= {"agree", "diverged", "inconclusive"}
    assert all(record.dataset.startswith("mine") for record in done.records)
    saved = json.loads(json.dumps(done.summary, allow_nan=False))
    for table in saved["tables"]:
        assert {len(row) for row in table["rows"]} == {len(table["columns"])}
        assert all(isinstance(cell, str) for row in table["rows"] for cell in row)
    (section,) = study_sections(Run(Info(studies={name: saved}), done.records))
    assert section.charts and section.paragraphs == saved["findings"]
    for chart in section.charts:
        picture = to_svg(chart)
        assert "mark-symbol role-mark" in picture or "mark-line" in picture
        assert "NaN" not in picture and "<b>" not in picture


def test_rates_suit_the_users_data(study):
    diverged = [row[-1] for row in study("rates", MINE).rows]
    assert diverged[:5] == ["0 of 21"] * 5 and diverged[-1] == "21 of 21"
    assert [r.verdict for r in study("descent", MINE).records] == ["agree"] * 3 + ["diverged"] * 3
    assert [r.status for r in study("scale", MINE).records].count("diverged") == 1
    stops = [record.status for record in study("stopping", MINE).records]
    assert stops[:3] == ["tol", "loss_tol", "epochs"] and stops[-1] == "diverged"


def test_pictures_use_a_continuous_feature_before_a_stronger_indicator(study):
    assert study("watch", MINE).summary["plots"][2]["x"] == "a.b['c']"


def test_a_second_backend_is_checked_and_listed(study, require):
    require("torch")
    done = study("stopping", backends=("numpy", "torch"), dtype="float32")
    assert [row[:2] for row in done.summary["tables"][-1]["rows"]] == [
        ["NumPy", "4 agree, 1 diverged"],
        ["PyTorch", "4 agree, 1 diverged"],
    ]
    assert all(r.loss_digits > 5 for r in done.records if r.verdict == "agree")


def test_sgd_that_never_gets_there_is_reported_and_not_timed(study):
    done = study("crossover", longley())
    (missed,) = [r for r in done.records if r.method == "sgd" and r.features == 6]
    assert missed.seconds is None and "6 features, no rate tried came within 5%" in done.text


def test_long_data_is_sampled_and_the_summary_says_so(study):
    done = study("watch", generate(rows=3000, features=2))
    assert done.records[0].rows == 200 and "250 evenly spaced rows of the 3,000" in done.text


@pytest.mark.parametrize(
    "name, X, y, cause",
    [
        ("rates", [1, 2, 3], [1, 2, 4], "4 or more rows"),
        ("descent", [1, 2, 3, 4], [5, 5, 5, 5], "vary"),
        ("scale", [1, 1, 1, 1], [1, 2, 3, 4], "vary"),
        ("overfitting", [0, 1, 0, 1, 0, 1], [1, 2, 3, 4, 5, 6], "three or more distinct"),
    ],
)
def test_unsuitable_data_is_refused_with_the_cause(name, X, y, cause):
    data = Dataset("mine", np.array(X, float)[:, None], np.array(y, float), ("x",))
    with pytest.raises(ValueError, match=cause):
        study_groups(name, NUMPY, data)


@pytest.mark.parametrize("verdict", ["disagree", "failed", "unavailable"])
def test_no_figure_comes_from_a_case_that_is_wrong_or_did_not_run(study, verdict):
    *sound, last = study("stopping").records
    summary = summarize("stopping", NUMPY, None, [*sound, replace(last, verdict=verdict)])
    assert summary["plots"] == [] and f"verdict {verdict}" in summary["findings"][1]
    assert f"1 {verdict}" in summary["tables"][0]["rows"][0][1]
    assert "not all" in summarize("stopping", NUMPY, None, sound)["findings"][1]


def test_timings_are_compared_by_their_intervals_beside_an_unavailable_backend(study):
    loop, vectorized = study("loop").records
    absent = [
        replace(each, backend="mxnet", key=each.style, verdict="unavailable", seconds=None)
        for each in (loop, vectorized)
    ]
    settings = Settings(backends=("mxnet", "numpy"))
    for low, finding in ((9.0, "NumPy 5× slower."), (2.5, "NumPy perhaps 5× slower.")):
        timed = [
            replace(loop, seconds=10.0, low=low, high=11.0),
            replace(vectorized, seconds=2.0, low=1.0, high=3.0),
        ]
        summary = summarize("loop", settings, None, absent + timed)
        assert summary["findings"][1].endswith(f"code: {finding}")
        assert summary["tables"][0]["rows"][0][:3] == ["MXNet", "Python loop", "unavailable"]


def test_the_turning_point_is_where_sgd_wins_from_then_on(study):
    sgd_seconds = {1: 0.5, 3: 0.25}
    for first, expected in ((0.5, "from 1 feature"), (2.0, "from 3 features")):
        records = []
        for record in study("crossover", MINE).records:
            seconds = (sgd_seconds | {1: first})[record.features] if record.method == "sgd" else 1.0
            records.append(replace(record, seconds=seconds, low=seconds, high=seconds))
        finding = summarize("crossover", NUMPY, MINE, records)["findings"][1]
        assert finding.endswith(f"NumPy {expected} (4× faster at 3).")

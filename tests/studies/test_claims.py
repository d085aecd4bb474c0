"""Each study on its own data, held against the textbook."""

from statistics import median

import numpy as np
import pytest

from linbench.datasets.builtin import generate
from linbench.studies.problems import least_loss, loss

# The loss after epochs 1 and 3: 5% to 95% over 40 seeds of an independent NumPy script.
RANGES = {
    0.01: ((0.62, 2.7), (0.012, 0.054)),
    0.02: ((0.084, 0.38), (7.9e-5, 2.3e-4)),
    0.03: ((0.011, 0.051), (4.7e-5, 5.4e-5)),
    0.05: ((2.2e-4, 1.0e-3), (4.7e-5, 5.3e-5)),
    0.1: ((4.8e-5, 5.4e-5), (4.7e-5, 5.4e-5)),
    0.5: ((5.1e-5, 6.1e-5), (4.9e-5, 6.5e-5)),
    1: ((5.2e-5, 1.1e-4), (5.1e-5, 1.2e-4)),
    1.5: ((6e-5, 7.7e-4), (5.9e-5, 8.4e-4)),
    1.8: ((2.1e-4, 1.7e5), (1.1e-4, 3.8e7)),
    1.9: ((0.45, 5.7e12), (0.07, 2.9e31)),
    2: ((3.3e5, 1.3e19), (2.2e14, 1e55)),
}


@pytest.mark.parametrize("rate", RANGES)
def test_the_median_loss_at_each_rate_lies_in_the_stated_range(study, rate):
    done = study("rates")
    seeds = [record for record in done.records if record.tags["rate"] == rate]
    assert len({record.data_hash for record in seeds}) == 21
    for epoch, (low, high) in zip((1, 3), RANGES[rate], strict=True):
        measured = median(record.losses[epoch - 1] for record in seeds)
        assert low <= measured <= high
        shown, lowest, highest = done.lines(1)[f"epoch {epoch}"][rate]
        assert shown == pytest.approx(measured, rel=1e-3) and lowest < shown < highest


def test_high_rates_diverge_as_the_reference_does(study):
    done = study("rates")
    verdicts = {r.tags["rate"]: set() for r in done.records}
    for record in done.records:
        verdicts[record.tags["rate"]].add(record.verdict)
    assert verdicts[1.5] == {"agree"} and verdicts[2] == {"diverged"}
    assert verdicts[1.8] == {"agree", "diverged"}
    assert "2 (21 of 21)" in done.text and done.rows[0][-1] == "1.89, 0.26, 0.03"


def test_larger_batches_learn_less_in_an_epoch(study):
    done = study("batches")
    first, last = (done.lines(1)[f"epoch {epoch}"] for epoch in (1, 3))
    for size, quoted in {10: (2.9e-4, 4.7e-5), 20: (0.077, 4.8e-5), 50: (0.76, 0.013)}.items():
        assert first[size][1] < quoted[0] < first[size][2]
        assert last[size][0] == pytest.approx(quoted[1], rel=1 if size == 50 else 0.2)
    assert "batch size 10 and 20 came within 10%" in done.text


def test_descent_meets_the_closed_form_below_the_limit(study):
    done = study("descent")
    assert done.cells("x", "intercept") == [
        ["2.02758653", "4.65437429"],
        ["2.03199884", "4.62502942"],
    ]
    assert "is 0.0584. Stable rates: 0.02 and 0.058. Diverging rates: 0.06, 0.2 and 1." in done.text


def test_standardizing_cures_a_bad_scale_and_clipping_contains_it(study):
    narrow, wide, standardized, clipped = study("scale").records
    assert {r.settings["lr"] for r in (narrow, wide, standardized, clipped)} == {0.2}
    assert wide.verdict == "diverged"
    assert narrow.losses[-1] == pytest.approx(1.62981, rel=0.01)
    assert standardized.parameters == pytest.approx([2.02758653e-3, 4.65437429])
    assert clipped.verdict == "agree" and 2 * 1.63 < min(clipped.losses) < max(clipped.losses) < 130


def test_each_rule_stops_the_descent_on_a_parabola(study):
    done = study("stopping")
    assert done.cells("First coefficient", "Outcome") == [
        ["10, 6, 3.6, 2.16", "stops after 15 steps"],
        ["10, 6, 3.6, 2.16", "stops after 10 steps"],  # 32 * 0.36**9 is the first under 0.005
        ["10, 6, 3.6, 2.16", "runs all 30 steps"],
        ["10, 9.6, 9.216, 8.847", "runs all 30 steps"],
        ["10, -12, 14.4, -17.28", "diverges by epoch 13"],  # 1.2**26 is the first over 100
    ]


def test_training_loss_falls_with_the_degree_while_held_out_loss_turns_up(study):
    done = study("overfitting")
    training, held_out = (
        {degree: values[0] for degree, values in done.lines(0)[part].items()}
        for part in ("training", "held out")
    )
    assert list(training.values()) == sorted(training.values(), reverse=True)
    best = min(held_out, key=held_out.get)
    assert 3 <= best <= 7 and f"degree {best} is the lowest" in done.text
    assert held_out[1] > 3 * held_out[best] and held_out[15] > 10 * held_out[best]
    assert {record.rows for record in done.records} == {24}  # of 30


def test_only_adaptive_rules_cope_with_bad_scaling(study):
    done = study("optimizers")
    well, badly = ({name: by[15][0] for name, by in done.lines(plot).items()} for plot in (0, 1))
    assert len(well) == 5 and max(well.values()) < 6e-5
    assert min(badly["sgd"], badly["momentum"]) > 1
    assert max(badly["adagrad"], badly["rmsprop"], badly["adam"]) < 1e-3


def test_the_line_settles_and_an_outlier_drags_it(study):
    done = study("watch")
    training, held_out = done.lines(1).values()
    assert training != held_out
    assert training[30][0] < training[0][0] / 50 and held_out[30][0] < held_out[0][0] / 50
    _, _, frames, outlier = done.summary["plots"]
    assert frames["at"] == [0, 10] and len(frames["lines"]) == 31
    assert frames["lines"][0]["y"] == [0, 0]
    assert frames["lines"][-1]["y"] == pytest.approx([4.65, 24.93], abs=0.5)
    x, y = (np.concatenate([dots[axis] for dots in outlier["dots"]]) for axis in "xy")
    clean, dragged = (line["y"] for line in outlier["lines"])
    assert dragged == pytest.approx(np.polyval(np.polyfit(x, y, 1), outlier["at"]))
    assert dragged[1] < clean[1] - 3


def test_a_loop_is_timed_beside_the_same_sum_vectorized(study):
    done = study("loop")
    loop, vectorized = done.records
    assert (loop.style, loop.rows, loop.group) == ("loop", 1000, vectorized.group)
    assert loop.verdict == vectorized.verdict == "agree"
    assert len(loop.samples) == len(vectorized.samples) == 7
    assert done.text.startswith("A Python loop against vectorized code: NumPy")


def test_autograd_and_the_high_level_api_are_priced_for_the_same_fit(study, require):
    require("torch")
    done = study("convenience", backends=("torch",))
    assert [record.style for record in done.records] == [
        "vectorized",
        "autograd",
        "module",
        "tuned",
    ]
    for record in done.records:
        assert record.verdict == "agree" and record.seconds
        assert record.parameters == pytest.approx([2, -3.4, 4.2], abs=3e-3)
    assert "Autograd against vectorized code: PyTorch" in done.text


def test_sgd_races_the_closed_form_only_to_the_same_loss(study):
    data = generate(rows=600, features=20, noise=2)
    done = study("crossover", data)
    *_, solved, descended, wide = done.records
    assert (solved.method, descended.method, descended.features) == ("closed_form", "sgd", 20)
    least = loss(data.X, data.y, np.array(solved.parameters))
    assert least == pytest.approx(least_loss(data))
    assert least < loss(data.X, data.y, np.array(descended.parameters)) <= 1.05 * least
    assert [row[1] for row in done.rows] == ["600 × 1", "600 × 4", "600 × 16", "600 × 20"]
    assert (wide.rows, wide.features, wide.rank) == (10, 20, 9) and "rank 9" in done.text

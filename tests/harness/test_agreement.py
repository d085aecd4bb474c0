import json
import sys

import numpy as np
import pytest

import linbench
from linbench import SGD
from linbench.datasets.builtin import REGRESSION, generate
from linbench.reference.verdicts import Judge
from linbench.solvers.registry import registration


@pytest.fixture(scope="module")
def default_check(cli):
    return json.loads(cli("check", "--json").stdout)["cases"]


def test_every_style_agrees_on_every_built_in_set(default_check, backend):
    cases = [case for case in default_check if case["backend"] == backend]
    assert [case for case in cases if case["verdict"] != "agree"] == []
    covered = {(case["dataset"], case["method"], case["style"]) for case in cases}
    assert covered >= {
        (name, method, style)
        for name in REGRESSION
        for method in ("closed_form", "sgd")
        for style in registration(backend).styles_for(method)
    }


def test_sgd_with_a_short_last_batch_matches_to_eleven_digits(default_check, backend):
    cases = [c for c in default_check if c["backend"] == backend and c["method"] == "sgd"]
    assert any(case["rows"] % case["settings"]["batch_size"] for case in cases)
    for case in cases:
        declared_float32 = (backend, case["style"]) == ("mxnet", "module")
        assert bool(case["note"]) == declared_float32
        assert min(case["digits"], case["loss_digits"]) >= (6 if declared_float32 else 11)


def test_planted_faults_are_caught(cli, faulty_backends):
    faults = ["doubled_rate", "dropped_batch", "narrowed", "not_a_number"]
    names = [f"--backend={name}" for name in ["sound", *faults]]
    done = cli("check", "--data=plane", "--method=sgd", "--json", *names, env=faulty_backends)
    verdicts = {case["backend"]: case["verdict"] for case in json.loads(done.stdout)["cases"]}
    assert verdicts == {"sound": "agree"} | dict.fromkeys(faults, "disagree")
    assert done.returncode == 1


def test_a_crash_or_a_hang_fails_one_case(cli, faulty_backends, tmp_path):
    names = [f"--backend={name}" for name in ("crashing", "hanging", "sound")]
    done = cli(
        "run", "--data=coins", "--time-limit=1", "--out", tmp_path, *names, env=faulty_backends
    )
    cases = linbench.load(tmp_path).set_index(["backend", "method"])
    assert done.returncode == 1
    assert "exit status 7" in cases.reason["crashing", "sgd"]
    assert "last words" in cases.reason["crashing", "sgd"]
    assert "time limit of 1 s" in cases.reason["hanging", "sgd"]
    assert list(cases.verdict).count("failed") == 2
    assert (cases.seconds > 0).sum() == (cases.verdict == "agree").sum() == 4


@pytest.mark.parametrize("optimizer", ["momentum", "adagrad", "rmsprop", "adam"])
def test_options_agree_with_the_replay(optimizer):
    data = generate(rows=50, features=3)
    method = linbench.SGD(0.02, 8, 3, init=(1, 2, 3, 4), clip=2.0, optimizer=optimizer)
    cases = linbench.check(data.X + 5, data.y, method, backend="numpy")
    assert set(cases.verdict) == {"agree"} and cases.tolerance.max() < 1e-10


def test_float32_agrees_or_says_it_cannot():
    easy, hard = generate(500, 4), generate(500, 4, condition=1e6)
    cases = linbench.check(easy.X, easy.y, backend="numpy", dtype="float32")
    assert set(cases.verdict) == {"agree"} and 5 < cases.digits.min() < 9
    with pytest.raises(ValueError, match="every case was inconclusive"):
        linbench.check(hard.X, hard.y, "closed_form", backend="numpy", dtype="float32")


def test_divergence_like_the_reference_is_its_own_verdict():
    data = generate(50, 2)
    cases = linbench.check(data.X, data.y, linbench.SGD(lr=5, epochs=20), backend="numpy")
    assert set(cases.verdict) == {"diverged"}


def test_a_loop_that_would_never_end_is_a_visible_skip():
    data = generate(700, 600)
    cases = linbench.check(data.X, data.y, "closed_form", backend="numpy").set_index("style")
    assert cases.verdict["loop"] == "unavailable" and "600 features" in cases.reason["loop"]
    assert cases.verdict["tuned"] == "agree"


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        linbench.check([1, np.nan], [1, 2])
    with pytest.raises(ValueError, match="unknown backend"):
        linbench.check([1, 2], [1, 2], backend="tensorflow")
    with pytest.raises(linbench.Unavailable, match="only on the CPU"):
        linbench.check([1, 2], [1, 2], backend="numpy", device="cuda")


def test_time_and_memory_are_those_of_a_known_delay_and_allocation(cli, faulty_backends, tmp_path):
    names = [f"--backend={name}" for name in ("sound", "slow", "hungry")]
    cli("run", "--data=coins", "--method=sgd", "--out", tmp_path, *names, env=faulty_backends)
    cases = linbench.load(tmp_path).set_index("backend")
    delay = 4 * 0.01  # two epochs, each of whole batches and a short one
    assert delay <= min(cases.samples["slow"]) < 1.5 * delay
    assert min(cases.samples["sound"]) < delay / 4
    if sys.platform == "linux":
        assert cases.peak_bytes["hungry"] == pytest.approx(50e6, rel=0.05)
        assert cases.peak_bytes["sound"] < 5e6


@pytest.mark.parametrize(
    "method", [SGD(optimizer="momentum", epochs=4), SGD(lr=0.01, batch_size=None), SGD()]
)
def test_check_runs_the_method_that_it_is_given(method):
    data = generate(rows=200, features=3)
    cases = linbench.check(data.X, data.y, method, backend="numpy")
    assert set(cases.verdict) == {"agree"}
    assert {(each["lr"], each["epochs"]) for each in cases.settings} == {(method.lr, method.epochs)}
    fit = linbench.fit(data.X, data.y, method)
    tuned = cases.query("suite == 'agreement' and style == 'tuned'").parameters.item()
    assert tuned == pytest.approx([*fit.coef, fit.intercept], rel=1e-12)


def test_default_sgd_disagrees_when_it_misses_the_least_loss():
    data = generate(rows=200, features=3)
    judge, fit = Judge(data.X, data.y), linbench.fit(data.X, data.y, SGD())
    assert judge.judge(SGD(), fit).verdict == "agree"
    fit.layers[0][1][0] += 0.02  # a fifth of the noise, so 4% of the loss
    assert judge.judge(SGD(), fit).verdict == "disagree"

"""Loading, isolating and timing a user's solver."""

import json
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import linbench
from linbench.harness.bench import Bench
from linbench.harness.settings import Settings
from linbench.models.objective import Objective
from linbench.ports.calling import prepare
from linbench.ports.checking import solver_groups
from linbench.testing import assert_agrees
from linbench.workers.jobs import Job

STEPS = """
import numpy as np

def descend(X, y, method):
    w, b = np.zeros(X.shape[1]), 0.0
    for rows in method.batches(len(X)):
        residuals = X[rows] @ w + b - y[rows]
        w -= method.lr * residuals @ X[rows] / len(rows)
        b -= method.lr * residuals.mean()
    return w, b
"""
UNRULY = """
import os, sys, time
from steps import descend
from . import steps

print("imported")

def noisy(X, y, method):
    os.write(1, b'{"result": 1}\\n' * 10_000)
    result = descend(X, y, method)
    X[:], y[:] = 0, 0
    return result

def raises(X, y, method):
    raise ValueError("no such layer")

def exits(X, y, method):
    sys.exit(0)

def crashes(X, y, method):
    os._exit(7)

def hangs(X, y, method):
    time.sleep(60)
"""


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my ports" / "package"
    folder.mkdir(parents=True)
    for name, text in {"steps": STEPS, "unruly": UNRULY, "__init__": "", "torn": "def f(:"}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def test_a_file_may_import_siblings_print_and_change_its_input(check, folder, data, capfd):
    records = check(f"{folder}/unruly.py:noisy", data)
    assert [(r.backend, r.style, r.verdict) for r in records] == [
        ("unruly.py:noisy", "user", "agree")
    ] * 2
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("unruly.py:raises", 'raised ValueError: no such layer\n  File "'),
        ("unruly.py:exits", "raised SystemExit: 0"),
        ("unruly.py:crashes", "exit status 7"),
        ("unruly.py:hangs", "time limit of 1 s"),
        ("torn.py:f", "SyntaxError"),
    ],
)
def test_a_broken_file_fails_with_its_error(check, folder, data, spec, reason):
    (record,) = check(f"{folder}/{spec}", data, time_limit=1 if "hangs" in spec else 30)
    assert record.verdict == "failed" and reason in record.reason


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("absent.py:train", {}, "does not exist"),
        ("steps.py:train", {}, "no function 'train'; it defines descend"),
        ("steps.py", {}, "FILE:FUNCTION"),
        ("steps.py:descend", {"solver_env": "old"}, "--solver-env takes mxnet"),
    ],
)
def test_a_wrong_name_is_bad_input(check, folder, spec, settings, message):
    with pytest.raises(ValueError, match=message):
        check(f"{folder}/{spec}", **settings)


def test_a_solver_runs_in_a_labelled_environment(check, folder):
    envs = (f"mine={sys.executable}",)
    (record,) = check(f"{folder}/steps.py:descend", envs=envs, solver_env="mine")
    assert (record.env, record.verdict) == ("mine", "agree")


def test_a_callable_gets_standardized_copies(descend, data):
    seen, before = [], data.X.copy()

    def train(X, y, method):
        seen.append((X.mean(axis=0), X.std(axis=0)))
        result = descend(X, y, method)
        X[:], y[:] = 0, 0
        return result

    assert list(linbench.check(data.X, data.y, solver=train).verdict) == ["agree", "agree"]
    np.testing.assert_allclose(seen, [[np.zeros(4), np.ones(4)]] * 2, atol=1e-12)
    assert (before == data.X).all() and data.y.all()


@pytest.mark.parametrize(
    ("returned", "verdict", "reason"),
    [
        (None, "failed", "must return (coef, intercept), not NoneType"),
        ((0.0, np.zeros(4)), "failed", "shapes () and (4,)"),
        ((np.zeros((2, 2)), 0), "failed", "shapes (2, 2) and ()"),
        (("text", 0), "failed", "cannot read"),
        ((np.full(4, np.nan), 0), "disagree", "not finite"),
        ((np.zeros(4), 0), "disagree", "never move"),
    ],
)
def test_a_useless_result_never_passes(check, returned, verdict, reason):
    (record,) = check(lambda X, y, method: returned)
    assert record.verdict == verdict and reason in record.reason


def test_a_solver_tied_to_one_row_count_is_told_so(check, descend, data):
    probed, own = check(lambda X, y, method: descend(X.reshape(71, 4), y, method), data)
    assert (probed.verdict, own.verdict) == ("failed", "agree")
    assert "cannot reshape" in probed.reason and "the probe, which has 27 rows" in probed.reason


def test_the_assertion(descend, data):
    assert_agrees(descend, data.X, data.y)
    with pytest.raises(AssertionError, match="not half MSE"):
        assert_agrees(partial(descend, rate=lambda step: 2))
    with pytest.raises(AssertionError, match="on the data: diverged"):
        assert_agrees(descend, data.X, data.y, linbench.SGD(lr=50))
    with pytest.raises(AssertionError, match="fits an intercept"):
        assert_agrees(descend, intercept=False)
    with pytest.raises(ValueError, match="both X and y"):
        assert_agrees(descend, data.X)


def test_a_run_times_the_solver_beside_ours(folder, data):
    settings = Settings(solvers=(f"{folder}/unruly.py:noisy",), backends=("numpy",))
    groups = solver_groups(settings, data)
    with Bench() as bench:
        probed, user, ours = bench.run(replace(g, rounds=min(g.rounds, 2)) for g in groups)
    assert {probed.verdict, user.verdict, ours.verdict} == {"agree"}
    assert (user.suite, user.group, user.rows) == ("race", ours.group, 71)
    assert [len(each.samples) for each in (probed, user, ours)] == [0, 2, 2]
    again = solver_groups(settings, data)[1]
    assert [r.key for r in again.blank_records(again.data, "")] == [user.key, ours.key]


def test_a_timed_call_copies_only_for_a_solver_that_changes_its_input(monkeypatch, data):
    given = []

    def train(X, y, method):
        given.append((X, X.copy()))
        X += method.seed
        return np.zeros(4), 0

    monkeypatch.setattr("linbench.ports.calling._load", lambda file, function: train)
    for changes in (False, True):
        method, options = linbench.SGD(seed=int(changes)), {"file": "", "function": ""}
        call = prepare(
            Job(None, data.X, data.y, None, Objective(), method, "", "user", True, options)
        )
        assert ("includes a copy" in call.checked().deviation.note) == changes
        call.timed()
        (first, _), (second, values) = given[-2:]
        assert (second is not first) == changes and first is not data.X
        assert (values == data.X).all()


def test_a_run_in_mxnet_has_settings_that_float32_holds_exactly(folder, data):
    settings = Settings(solvers=(f"{folder}/steps.py:descend",), solver_env="mxnet")
    for group in solver_groups(settings, data):
        lengths = {len(batch) for batch in group.method.batches(len(group.data.y))}
        assert len(lengths) == 2
        for value in (group.method.lr, *(1 / length for length in lengths)):
            assert float(np.float32(value)) == value


def test_every_solver_that_is_named_is_checked(cli, folder):
    (other := folder.parent / "other").mkdir()
    (other / "steps.py").write_text(STEPS.replace("w -= method.lr", "w -= 3 * method.lr"))
    solvers = [f"--solver={each / 'steps.py'}:descend" for each in (other, folder)]
    for command in (["check"], ["run", "--backend=numpy", "--rounds=1", "--out", other]):
        done = cli(*command, *solvers, "--json")
        verdicts = {(c["backend"], c["verdict"]) for c in json.loads(done.stdout)["cases"]}
        expected = {("other/steps.py:descend", "disagree"), ("package/steps.py:descend", "agree")}
        assert done.returncode == 1 and verdicts - {("numpy", "agree")} == expected


def test_a_timed_run_saves_its_diagnosis(cli, folder, tmp_path):
    (folder / "fast.py").write_text(STEPS.replace("w -= method.lr", "w -= 3 * method.lr"))
    solver, out = f"--solver={folder / 'fast.py'}:descend", tmp_path / "run"
    assert cli("run", "--backend=numpy", "--rounds=1", "--out", out, solver).returncode == 1
    first = (out / "report.md").read_text()
    assert cli("report", out).returncode == 0
    assert (out / "report.md").read_text() == first
    assert "Cause" in first or "step 1" in first


def test_a_notebook_is_told_what_to_do(check, tmp_path):
    (tmp_path / "port.ipynb").write_text('{"cells": []}')
    with pytest.raises(ValueError, match="is a notebook.*linbench.check"):
        check(f"{tmp_path / 'port.ipynb'}:train")

"""Losses, networks, penalties, weights and recipes on the command line."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, log_loss, r2_score

import linbench
from linbench.harness.plan import plan
from linbench.harness.settings import Settings
from linbench.runs import store


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    a, b, w = random.normal(size=60), random.normal(size=60), random.uniform(1, 3, 60)
    kind = np.array(["cat", "dog", "emu"])[np.digitize(a + random.normal(size=60), [-0.5, 0.5])]
    frame = pl.DataFrame({"a": a, "b": b, "w": w, "u": a + w, "v": a * b, "kind": kind})
    frame.write_csv(tmp_path / "a.csv")
    return frame, ("--data", tmp_path / "a.csv", "--features=a,b")


def test_weighted_ridge_of_two_targets(cli, table):
    frame, data = table
    command = "fit", *data, "--target=u,v", "--weights=w", "--l2=0.1"
    result = json.loads(cli(*command, "--json").stdout)
    X, y, w = frame["a", "b"].to_numpy(), frame["u", "v"].to_numpy(), frame["w"].to_numpy()
    ridge = Ridge(0.1 * w.sum()).fit(X, y, w)
    assert result["coef"]["v"] == pytest.approx(dict(zip("ab", ridge.coef_[1], strict=True)))
    assert result["train"]["r2"] == pytest.approx(r2_score(y, ridge.predict(X), sample_weight=w))
    assert "(intercept)" in cli(*command).stdout


@pytest.mark.parametrize("network", [False, True])
def test_text_labels_get_accuracy_and_log_loss(cli, table, network):
    frame, data = table
    command = (
        "fit",
        *data,
        "--target=kind",
        "--loss=softmax",
        *(["--hidden=4,3"] if network else []),
    )
    result = json.loads(cli(*command, "--json").stdout)
    X, y = frame["a", "b"].to_numpy(), frame["kind"].to_list()
    fit = linbench.fit(
        np.asfortranarray(X), y, None, linbench.MLP((4, 3)) if network else None, "softmax"
    )
    assert result["classes"] == ["cat", "dog", "emu"]
    assert result["train"]["accuracy"] == pytest.approx(accuracy_score(y, fit.predict(X)))
    assert result["train"]["log_loss"] == pytest.approx(log_loss(y, fit.predict_proba(X)), rel=1e-4)
    assert "log loss" in cli(*command, "--test-size=0.2").stdout


def test_numeric_labels_sort_as_numbers_and_a_missing_one_costs_its_row(cli, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,10\n2,9\n3,10\n4,9\n5,NA\n")
    done = cli("fit", "--data", tmp_path / "a.csv", "--target=y", "--loss=logistic")
    assert done.stdout.startswith("y = 10, against 9") and "1 of 5 rows left out" in done.stdout


def test_a_run_takes_a_whole_recipe_and_resumes_with_it(cli, table, tmp_path):
    recipe = "--lr=0.1,0.05", "--optimizer=adamw", "--betas=0.8,0.9", "--weight-decay=0.1"
    model = "--target=kind", "--loss=softmax", "--hidden=3", "--l2=0.01", "--weights=w"
    done = cli(
        "run", *table[1], *model, *recipe, "--backend=numpy", "--rounds=4", "--out", tmp_path / "r"
    )
    assert done.returncode == 0 and "Neural network, SGD" in done.stdout
    cases = linbench.load(tmp_path / "r")
    assert set(cases.verdict) == {"agree"} and (cases.seconds > 0).all()
    assert (cases.settings[0]["lr"], cases.settings[0]["weight_decay"]) == ([0.1, 0.05], 0.1)
    (tmp_path / "r" / "cases.jsonl").write_text("")
    assert cli("run", "--resume", tmp_path / "r").returncode == 0
    assert list(linbench.load(tmp_path / "r").key) == list(cases.key)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit --data=wine --method=closed_form", "has a closed form"),
        ("fit --data=wine --loss=logistic", "use softmax"),
        ("check --data=wine --loss=logistic", "use softmax"),
        ("fit --data=line --loss=softmax", "continuous"),
        ("fit --data=line --hidden=wide", "--hidden takes numbers"),
        ("fit --data=line --lr=0.1,0.2 --epochs=3", "one for each of 3 epochs"),
        ("fit --data=line --momentum=0.9", "only to --optimizer momentum or nesterov"),
        ("check --data=plane --weights=x1", "negative"),
    ],
)
def test_bad_input_exits_2_with_its_cause(cli, arguments, cause):
    done = cli(*arguments.split())
    assert done.returncode == 2 and cause in done.stderr


def test_every_case_of_a_released_run_is_still_planned():
    saved = store.open_run(Path(__file__).parents[1] / "runs" / "version-1")
    settings = Settings.from_json(saved.info.settings)
    groups = plan(settings, settings.source.load())
    keys = {record.key for group in groups for record in group.blank_records(group.data, "")}
    assert keys == {record.key for record in saved.records}


def test_labels_that_are_merged_are_named(cli, tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("x,y\n1,no\n2,yes\n3,no\n4,yes\n5,YES\n6,no\n")
    done = cli("fit", "--data", path, "--target", "y", "--loss", "logistic", "--json")
    result = json.loads(done.stdout)
    assert result["classes"] == ["no", "yes"] and "'YES'" in " ".join(result["notes"])

"""`run --baseline`. How often it is right on real delays is measured in bench/test_gate.py."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from linbench.bench.twins import twin_environment

from linbench.harness.gate import BATCH_ROUNDS, MOST_BATCHES, Gate, paired_ratio

SOLVERS = """
import sys, time
import numpy as np

IS_NEW = sys.prefix.endswith("new")

def right(X, y, method):
    solution = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
    return solution[:-1], solution[-1]

def slow(X, y, method):
    time.sleep(0.03 * IS_NEW)
    return right(X, y, method)

def wrong(X, y, method):
    return right(X, y + IS_NEW, method)
"""


def decided(true_ratio, seed):
    """Samples whose pace drifts and stalls, from processes that are each a little lucky or not."""
    random = np.random.default_rng(seed)
    place = {"group": "", "host": "", "backend": "", "style": "", "device": ""}
    old, new = (SimpleNamespace(**place, key=env, env=env, samples=[]) for env in ("old", "new"))
    while not old.samples or Gate("old", 0.1).undecided([old, new], BATCH_ROUNDS):
        pace = np.exp(random.normal(0, 0.3, BATCH_ROUNDS))
        for record, ratio in ((old, 1), (new, true_ratio)):
            noise = random.normal(random.normal(0, 0.03), 0.05, BATCH_ROUNDS)
            record.samples += list(
                ratio * pace * np.exp(noise + (random.random(BATCH_ROUNDS) < 0.05))
            )
    ratio, low, _ = paired_ratio(old, new, BATCH_ROUNDS)
    return ratio > 1.1 and low > 1, len(old.samples) // BATCH_ROUNDS


def test_doubtful_cases_get_more_rounds_until_they_are_decided():
    same, slower, far = (np.array([decided(r, seed) for seed in range(100)]) for r in (1, 1.2, 30))
    assert same[:, 0].sum() == 0 and slower[:, 0].sum() >= 98 and far[:, 0].all()
    assert (far[:, 1] == 2).all() and 3 <= slower[:, 1].min() < slower[:, 1].max() <= MOST_BATCHES


@pytest.fixture(scope="module")
def gate(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "mine.py").write_text(SOLVERS)
    for label in ("old", "new"):
        twin_environment(folder / label)

    def run(*options, labels=("old", "new")):
        envs = [f"--env={label}={folder / label}" for label in labels]
        fixed = "--data=housing", "--method=closed_form", f"--out={folder / 'runs'}", "--json"
        done = cli("run", *envs, *fixed, *options, cwd=folder)
        return done.returncode, json.loads(done.stdout or "null"), done.stderr

    return run


def test_a_solver_runs_in_every_environment_and_fails_the_gate_where_it_is_worse(gate):
    solvers = "--solver=mine.py:slow", "--solver=mine.py:wrong"
    code, result, _ = gate(*solvers, "--baseline=old")
    alarms = {
        (c["backend"], c["env"], c["outcome"])
        for c in result["comparison"]["cases"]
        if c["regression"]
    }
    assert code == 1 and alarms == {
        ("mine.py:slow", "new", "slower"),
        ("mine.py:wrong", "new", "lost agreement"),
    }
    assert {case["env"] for case in result["cases"]} == {"old", "new"}


def test_only_a_slowdown_against_the_baseline_counts(gate):
    code, result, _ = gate("--solver=mine.py:slow", "--baseline=new", labels=["new"])
    assert code == 0 and "faster" in {case["outcome"] for case in result["comparison"]["cases"]}
    assert gate("--solver=mine.py:slow", "--baseline=old")[0] == 1


def test_backends_are_gated_and_the_markdown_is_saved(gate):
    code, result, _ = gate("--backend=numpy", "--baseline=old", "--threshold=10000%")
    assert code == 0 and {case["style"] for case in result["cases"]} == {
        "loop",
        "vectorized",
        "tuned",
    }
    assert (
        Path(result["folder"], "comparison.md").read_text().startswith("## linbench: No regression")
    )


@pytest.mark.parametrize(
    ("option", "message"),
    [("--baseline=other", "label of an --env"), ("--threshold=5%", "needs --baseline")],
)
def test_bad_options(gate, option, message):
    code, _, error = gate(option)
    assert code == 2 and message in error

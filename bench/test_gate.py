"""How often `run --baseline` catches one case that is really 20% slower, and how often it errs."""

import json
import subprocess
import sys

import pytest
from linbench.bench.twins import twin_environment

pytestmark = pytest.mark.full
RUNS = 20
SOLVERS = """
import os, sys, time
import numpy as np

def steady(X, y, method):
    if method.name == "closed_form":
        solution = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
        return solution[:-1], solution[-1]
    w, b = np.zeros(X.shape[1]), 0.0
    for rows in method.batches(len(X)):
        residuals = X[rows] @ w + b - y[rows]
        w, b = w - method.lr * residuals @ X[rows] / len(rows), b - method.lr * residuals.mean()
    return w, b

def delayed(X, y, method):
    start = time.perf_counter()
    result = steady(X, y, method)
    if sys.prefix.endswith("new") and os.environ["DELAYED"] == method.name:
        end = start + 1.2 * (time.perf_counter() - start)
        while time.perf_counter() < end:
            pass
    return result
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """Runs the gate on six cases, in two copies of this environment. Returns its regressions."""
    folder = tmp_path_factory.mktemp("gate")
    (folder / "solvers.py").write_text(SOLVERS)
    command = [sys.executable, "-m", "linbench", "run", "--baseline=old", "--json", "--out=runs"]
    command += ["--data=correlated:rows=2e4,features=20", "--method=sgd", "--method=closed_form"]
    command += ["--solver=solvers.py:steady", "--solver=solvers.py:delayed", "--backend=numpy"]
    for label in ("old", "new"):
        command.append(f"--env={label}={twin_environment(folder / label)}")

    def run():
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        cases = json.loads(done.stdout)["comparison"]["cases"]
        found = {(case["backend"], case["method"]) for case in cases if case["regression"]}
        assert done.returncode == bool(found), done.stderr
        return found

    return run


def test_a_slowdown_of_one_case_is_caught(gate, monkeypatch):
    caught = others = 0
    for number in range(RUNS):
        method = ("sgd", "closed_form")[number % 2]
        monkeypatch.setenv("DELAYED", method)
        found, planted = gate(), {("solvers.py:delayed", method)}
        caught, others = caught + (planted <= found), others + bool(found - planted)
    print(f"caught {caught} of {RUNS}; {others} runs blamed another case too")
    assert caught >= RUNS - 1


def test_unchanged_code_passes(gate, monkeypatch):
    monkeypatch.setenv("DELAYED", "")
    alarms = sum(bool(gate()) for _ in range(RUNS))
    print(f"{alarms} false alarms in {RUNS}")
    assert alarms <= 1

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import linbench

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel, and the files that it should hold."""
    tmp_path = tmp_path_factory.mktemp("source")
    for name in ("linbench", "backends", "bench"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = [
        path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()
    ]
    expected = {name if name.startswith("linbench/") else f"linbench/{name}" for name in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", tmp_path], check=True, capture_output=True
    )
    (wheel,) = (tmp_path / "dist").iterdir()
    return wheel, expected


def test_the_wheel_holds_every_module_and_template(built):
    wheel, expected = built
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == expected
    assert any("templates/" in name for name in expected)


def test_pytest_benchmark_saves_json_that_linbench_reports(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # which would turn benchmarks off
    saved = tmp_path / "bench.json"
    selection = "agreement-closed_form-coins and numpy"
    options = [
        "--benchmark",
        "-k",
        selection,
        f"--benchmark-json={saved}",
        "-p",
        "no:cacheprovider",
    ]
    subprocess.run([sys.executable, "-m", "pytest", *options], check=True, cwd=ROOT)
    benchmarks = json.loads(saved.read_text())["benchmarks"]
    cases = linbench.load(saved).set_index("key")
    assert len(benchmarks) == 2 and len({each["group"] for each in benchmarks}) == 1
    for each in benchmarks:
        facts = each["extra_info"]
        assert facts["backend"] == "numpy" and facts["digits"] > 14 and "numpy" in facts["versions"]
        assert abs(each["stats"]["median"] / cases.seconds[facts["key"]] - 1) < 1e-6
    assert cli("report", saved).returncode == 0
    assert (tmp_path / "bench-report" / "report.html").exists()


THEIR_CONFTEST = """
def pytest_addoption(parser):
    parser.addoption("--benchmark", action="store_true")
    parser.addoption("--profile")
"""
THEIR_TESTS = """
import sys

def test_nothing_heavy_was_imported():
    assert not {"numpy", "linbench.api"} & set(sys.modules)

def train(X, y, method, factor=1):
    w, b = 0 * X[0], 0.0
    for rows in method.batches(len(X)):
        errors = factor * method.lr * (X[rows] @ w + b - y[rows])
        w, b = w - errors @ X[rows] / len(rows), b - errors.mean()
    return w, b

def test_right(benchmark_solver):
    benchmark_solver(train)

def test_in_a_worker(benchmark_solver):
    benchmark_solver(f"{__file__}:train", rounds=3)

def test_wrong(benchmark_solver):
    benchmark_solver(lambda X, y, method: train(X, y, method, 2))
"""


@pytest.fixture
def their_pytest(built, tmp_path, monkeypatch):
    """Runs pytest in an empty project, on the installed wheel. Returns its output and timings."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    zipfile.ZipFile(built[0]).extractall(tmp_path / "site")
    (tmp_path / "project").mkdir()

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--benchmark-json=out.json", *arguments],
            cwd=tmp_path / "project",
            env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
            capture_output=True,
            text=True,
        )
        saved = (tmp_path / "project" / "out.json").read_text()
        assert saved, done.stdout + done.stderr
        return done.stdout, json.loads(saved)

    return run


def test_the_benchmarks_run_from_the_wheel(their_pytest):
    options = ["--pyargs", "linbench.bench", "--benchmark", "--profile", "default", "-k"]
    output, saved = their_pytest(*options, "(agreement-closed_form-coins and numpy) or large_csv")
    assert "2 passed" in output and "4 skipped" in output and "Warning" not in output
    assert len(saved["benchmarks"]) == 2 and saved["linbench"]["complete"]


def test_another_project_keeps_its_options_and_may_time_its_solver(their_pytest, tmp_path):
    (tmp_path / "project" / "conftest.py").write_text(THEIR_CONFTEST)
    (tmp_path / "project" / "test_theirs.py").write_text(THEIR_TESTS)
    output, saved = their_pytest("--benchmark", "--profile=mine")
    assert "1 failed, 3 passed" in output and "not half MSE" in output
    timings = {each["name"]: each["stats"] for each in saved["benchmarks"]}
    assert {name: each["rounds"] for name, each in timings.items()} == {
        "test_right": 9,
        "test_in_a_worker": 3,
    }
    assert all(
        each["min"] > 1e-4 for each in timings.values()
    )  # the solver's time, not the replay's

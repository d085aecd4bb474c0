import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import linbench

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_module_and_template(tmp_path):
    for name in ("linbench", "backends"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        path.relative_to(tmp_path).as_posix().replace("backends/", "linbench/backends/")
        for path in tmp_path.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", tmp_path], check=True, capture_output=True
    )
    (wheel,) = (tmp_path / "dist").iterdir()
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

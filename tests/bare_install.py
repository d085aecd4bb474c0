"""Run by tox where only the wheel is installed: linbench runs what it can and names the rest."""

import subprocess
import sys
import tempfile
from pathlib import Path

import linbench

assert "site-packages" in linbench.__file__
with tempfile.TemporaryDirectory() as folder:
    command = [sys.executable, "-m", "linbench", "run", "--data", "housing", "--out", folder]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    cases = linbench.load(folder).query("style != 'peer'")
    assert Path(folder, "report.html").stat().st_size > 0

verdicts = {backend: set(group.verdict) for backend, group in cases.groupby("backend")}
assert verdicts.pop("numpy") == verdicts.pop("mxnet") == {"agree"}
assert verdicts == {name: {"unavailable"} for name in ("torch", "jax", "numba")}
assert all(f"[{name}]" in printed for name in verdicts)

# Python started in the checkout finds the checkout's linbench/ first; that must work too.
script = "import linbench; assert abs(linbench.fit([1, 2], [3, 5]).coef[0] - 2) < 1e-12"
subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])
print(printed)

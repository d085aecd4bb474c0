import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import linbench
from linbench.solvers.registry import BUILT_IN


@cache
def why_unavailable(name, device):
    try:
        linbench.fit([0, 1], [0, 1], backend=name, device=device)
    except linbench.Unavailable as error:
        return str(error)
    return None


@pytest.fixture(scope="session")
def require(pytestconfig):
    """Skip without a backend. A simulated card, and in CI a CPU backend, must be there."""
    simulated = pytestconfig.getoption("--simulate-gpu", False)

    def check(name, device="cpu"):
        if reason := why_unavailable(name, device):
            is_needed = os.environ.get("CI") if device == "cpu" else simulated
            (pytest.fail if is_needed else pytest.skip)(reason)

    return check


@pytest.fixture(params=list(BUILT_IN))
def backend(request, require):
    require(request.param)
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    """Skip without the public data sets. In CI, their absence fails instead."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        reason = "the NIST and real data sets are not in ../shared/data"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the real command line; `env` adds variables."""

    def run(*arguments, env=None, cwd=None):
        command = [sys.executable, "-m", "linbench", *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def faulty_backends(tmp_path_factory):
    """Variables under which tests/faulty.py is an installed package that adds backends."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("faulty.py"), site)
    (info := site / "faulty-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1.0\n")
    names = re.findall(r"^(\w+) = register", (site / "faulty.py").read_text(), re.MULTILINE)
    points = "".join(f"{name} = faulty:{name}\n" for name in names)
    (info / "entry_points.txt").write_text("[linbench.backends]\n" + points)
    return {"PYTHONPATH": str(site)}

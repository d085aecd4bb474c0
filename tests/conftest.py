import os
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
def require():
    """Skip without a backend. In CI, a missing CPU backend fails instead."""

    def check(name, device="cpu"):
        if reason := why_unavailable(name, device):
            (pytest.fail if os.environ.get("CI") and device == "cpu" else pytest.skip)(reason)

    return check


@pytest.fixture(params=list(BUILT_IN))
def backend(request, require):
    require(request.param)
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the NIST and real data sets are not in ../shared/data")
    return folder

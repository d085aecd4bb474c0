import os
import subprocess
import sys

import pytest

from linbench.contract import BackendContract


class Installed(BackendContract):
    @pytest.fixture(autouse=True)
    def available(self, require):
        require(self.backend, self.device)


class TestNumPy(Installed):
    backend = "numpy"


class TestTorch(Installed):
    backend = "torch"


class TestJax(Installed):
    backend = "jax"


class TestMXNet(Installed):
    backend = "mxnet"


class TestNumba(Installed):
    backend = "numba"


@pytest.mark.gpu
class TestTorchOnCuda(Installed):
    backend, device = "torch", "cuda"


@pytest.mark.gpu
class TestJaxOnCuda(Installed):
    backend, device = "jax", "cuda"


ADAPTER = """
import numpy as np
import linbench

class Minimal(linbench.Backend):
    def array(self, values): return values
    def numpy(self, array): return np.asarray(array)
    def cast(self, array, dtype): return array.astype(dtype)
    def take(self, array, rows): return array[rows]
    def join(self, matrices): return np.hstack(matrices)
    def at_least(self, array, floor): return np.maximum(array, floor)
    def qr(self, matrix): return np.linalg.qr(matrix)

class Narrowing(Minimal):
    def array(self, values):
        return values.astype("float32").astype(values.dtype)

minimal = linbench.Registration("plugin:Minimal", ("numpy",))
narrowing = linbench.Registration("plugin:Narrowing", ("numpy",))
"""
SUITE = """
from linbench.contract import BackendContract

class TestMinimal(BackendContract):
    backend = "minimal"

class TestNarrowing(BackendContract):
    backend = "narrowing"
"""


def test_a_plugin_passes_with_only_the_primitives_and_a_faulty_one_fails(tmp_path):
    (tmp_path / "plugin.py").write_text(ADAPTER)
    (tmp_path / "test_plugin.py").write_text(SUITE)
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[linbench.backends]\nminimal = plugin:minimal\nnarrowing = plugin:narrowing\n"
    )
    output = subprocess.run(
        [sys.executable, "-m", "pytest", "-rpfE", "--tb=no"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    ).stdout
    minimal = [line for line in output.splitlines() if "::TestMinimal::" in line]
    assert len(minimal) > 40 and all(line.startswith("PASSED") for line in minimal), output
    for test in ("test_closed_form_is_exact", "test_sgd_with_a_short_last_batch"):
        assert f"FAILED test_plugin.py::TestNarrowing::{test}" in output

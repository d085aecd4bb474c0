"""The Triton kernel, in Triton's interpreter. On a card, test_cuda.py runs it compiled."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

SCRIPT = """
import numpy as np, torch
from linbench.backends.torch.fused import fused_sums, unpack
from linbench.solvers.closed_form.correct import residual_sums
from linbench.solvers.closed_form.gram import gram_sums

random = np.random.default_rng(0)
for rows, features, order in (150, 1, "C"), (64, 32, "C"), (131, 37, "F"):
    X = np.asarray(random.normal(size=(rows, features)), order=order)
    y = random.normal(size=2 * rows)[::2]
    shift, y_shift, level = random.normal(size=features), np.ones(1), np.full(1, 0.3)
    for kernel, constants in (
        (gram_sums, [None, y_shift]),
        (gram_sums, [shift, y_shift]),
        (residual_sums, [shift, y_shift, random.normal(size=(1, features)), level]),
    ):
        tensors = [each if each is None else torch.from_numpy(each) for each in (X, y, *constants)]
        sums = fused_sums(*tensors[:2], 64, *tensors[2:]).numpy()
        found = unpack(sums, features, kernel is gram_sums)
        for part, expected in zip(found, kernel(X, y, *constants), strict=True):
            np.testing.assert_allclose(np.ravel(part), np.ravel(expected), atol=1e-11)
"""


def test_the_fused_pass_gives_the_shared_kernels_sums(require):
    require("torch")
    if not find_spec("triton"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Triton is not installed")
    interpreted = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=interpreted, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

"""The CUDA path. Its contract, NIST and rank tests are the CPU's, with the `gpu` mark."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbench
from linbench import SGD, ClosedForm
from linbench.models.objective import Objective
from linbench.reference.problem import Problem
from linbench.reference.replay import replay
from linbench.solvers.fitting import fit_on
from linbench.solvers.registry import open_backend

DESCENT = SGD(lr=0.01, batch_size=32, epochs=2)


@pytest.fixture(params=["torch", "jax"])
def name(request):
    return request.param


def planted(rows, features):
    random = np.random.default_rng(1)
    X = random.standard_normal((rows, features)).astype("float32").astype(float)
    y = X @ random.standard_normal(features) + 3 + random.standard_normal(rows)
    return X, y.astype("float32").astype(float)


def least_squares(X, y):
    return np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0][:-1]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 2e-5)])
def test_cuda_tile_and_step_settings_work_on_the_cpu(require, name, dtype, tolerance):
    require(name)
    ops = type(open_backend(name))("cpu", dtype)
    ops.tile_bytes, ops.step_flops = ops.cuda_tile_bytes, ops.cuda_step_flops
    ops.tile_rows = lambda columns: ops.tile_bytes // (8 * columns)
    X, y = planted(20_011, 40)
    fit = fit_on(ops, X, y, None, Objective(), DESCENT, "tuned")
    assert fit.techniques == ("composed steps",)
    assert_allclose(fit.coef, replay(Problem(X, y), DESCENT).parameters[:-1], atol=tolerance)
    fit = fit_on(ops, X, y, None, Objective(), ClosedForm(), "tuned")
    assert_allclose(fit.coef, least_squares(X, y), atol=tolerance)


def test_a_missing_gpu_is_never_a_silent_cpu_run(require, cli, name):
    require(name)
    no_cards = {"CUDA_VISIBLE_DEVICES": ""}
    done = cli("fit", "--data=coins", "--backend", name, "--device=cuda", env=no_cards)
    assert done.returncode == 2 and f"{name} sees no CUDA GPU" in done.stderr and not done.stdout


@pytest.mark.gpu
@pytest.mark.parametrize("method", [ClosedForm(), DESCENT])
def test_tf32_is_off_even_if_the_caller_turned_it_on(require, monkeypatch, name, method):
    require(name, "cuda")
    X, y = planted(4096, 62)
    options = {"backend": name, "device": "cuda", "dtype": "float32"}
    if name == "torch":
        import torch

        monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")
        fit = linbench.fit(X, y, method, **options)
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    else:
        import jax

        with jax.default_matmul_precision("tensorfloat32"):
            fit = linbench.fit(X, y, method, **options)
    expected = (
        replay(Problem(X, y), method).parameters[:-1] if method is DESCENT else least_squares(X, y)
    )
    # TF32 keeps 10 bits, and would err by 1e-4 or more.
    assert np.linalg.norm(fit.coef - expected) < 5e-6 * np.linalg.norm(expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("method", [ClosedForm(), DESCENT])
def test_data_on_the_device_never_visits_the_host(require, monkeypatch, name, device, method):
    require(name, device)
    X, y = planted(2000, 5)
    ops = open_backend(name, device)
    with ops.settings():
        on_device = ops.array(X), ops.array(y)
    expected = linbench.fit(X, y, method).coef
    fetched, to_host = [], ops.numpy

    def counting(array):
        fetched.append(np.prod(array.shape))
        return to_host(array)

    monkeypatch.setattr(ops, "numpy", counting)
    monkeypatch.delattr("linbench.solvers.inputs.to_host")
    fit = linbench.fit(*on_device, method, backend=name, device=device)
    assert_allclose(fit.coef, expected, rtol=1e-11)
    assert 0 < max(fetched) < len(y) / 10

"""What is particular to each framework: global settings, compilation and its own arrays."""

import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

import linbench
from linbench import SGD, ClosedForm
from linbench.contract import DESCENT, problem
from linbench.solvers.registry import STYLES, open_backend


def test_blas_threads_are_restored_after_concurrent_fits():
    X = np.random.default_rng(0).standard_normal((20_000, 60))
    y = X.sum(axis=1)
    alone = linbench.fit(X, y).coef
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda _: linbench.fit(X, y), range(6)))
    assert threadpool_info() == before
    for fit in fits:
        assert_array_equal(fit.coef, alone)


def test_numpy_random_state_and_error_state_are_untouched(backend):
    np.random.seed(5)
    with np.errstate(all="raise"):
        linbench.fit(*problem(), DESCENT, backend=backend)
        assert set(np.geterr().values()) == {"raise"}
    assert np.random.rand() == np.random.RandomState(5).rand()


@pytest.mark.parametrize("style", STYLES[1:])
def test_torch_settings_neither_change_nor_matter(require, style):
    require("torch")
    import torch

    def settings():
        return (
            torch.get_default_dtype(),
            torch.get_num_threads(),
            torch.is_grad_enabled(),
            torch.is_autocast_enabled("cpu"),
            torch.backends.mkldnn.matmul.fp32_precision,
            torch.get_rng_state().tolist(),
        )

    options = {"backend": "torch", "style": style, "dtype": "float32"}
    expected = linbench.fit(*problem(), DESCENT, **options)
    with torch.inference_mode(), torch.autocast("cpu"):
        before = settings()
        fit = linbench.fit(*problem(), DESCENT, **options)
        assert settings() == before
    assert_array_equal(fit.coef, expected.coef)


def test_torch_tensors_are_accepted_and_left_without_gradients(require):
    require("torch")
    import torch

    X, y = problem()
    tensor = torch.tensor(X, requires_grad=True)
    for backend in ("torch", "numpy"):
        fit = linbench.fit(tensor, torch.tensor(y), backend=backend)
        assert_allclose(fit.coef, linbench.fit(X, y).coef, rtol=1e-13)
    assert tensor.grad is None and tensor.requires_grad


def test_jax_stays_in_its_32_bit_mode(require):
    require("jax")
    import jax

    before = jax.config.jax_enable_x64, jax.config.jax_default_matmul_precision
    assert linbench.fit(*problem(), backend="jax").coef.dtype == "float64"
    assert (jax.config.jax_enable_x64, jax.config.jax_default_matmul_precision) == before


@pytest.mark.parametrize("style", ["autograd", "module", "tuned"])
def test_jax_does_not_recompile_for_new_values_rates_or_epochs(require, caplog, style):
    require("jax")
    import jax

    def compilations(X, y, method):
        caplog.clear()
        with jax.log_compiles():
            linbench.fit(X, y, method, backend="jax", style=style)
            linbench.fit(X, y, ClosedForm(), backend="jax")
        return sum("Compiling" in record.message for record in caplog.records)

    X, y = problem()
    batch_size = 7 + STYLES.index(style)  # a shape that no other test has compiled
    assert compilations(X, y, SGD(lr=0.01, batch_size=batch_size, epochs=1, history=False)) > 0
    again = SGD(lr=0.02, batch_size=batch_size, epochs=3, seed=1, history=False)
    assert compilations(2 * X, y + 1, again) == 0


def test_row_16_777_217_is_itself(backend):
    """As a float32, its index is its neighbour's."""
    rows = 2**24 + 2
    x, y = np.zeros(rows, "float32"), np.zeros(rows, "float32")
    x[-1], y[-1] = 1, 2
    size = 2**23  # which leaves rows 16,777,216 and 16,777,217 for the last batch
    method = SGD(lr=0.5, batch_size=size, epochs=1, shuffle=False, standardize=False)
    assert linbench.fit(x, y, method, backend=backend, dtype="float32", intercept=False).coef == 0.5


def test_gluon_declares_its_precision(require):
    require("mxnet")
    module = linbench.fit(*problem(), DESCENT, backend="mxnet", style="module").deviation
    assert module.float32_settings and "float32" in module.note
    assert not linbench.fit(*problem(), DESCENT, backend="mxnet").deviation.float32_settings


def test_gluons_momentum_follows_a_falling_rate(require):
    require("mxnet")
    X = np.random.default_rng(0).normal(size=(200, 3))
    y, method = X @ [1, -2, 3] + 4, SGD(optimizer="momentum", epochs=4)
    fit = linbench.fit(X, y, method, backend="mxnet", style="module")
    assert_allclose(fit.path, linbench.fit(X, y, method).path, rtol=1e-6)


@pytest.mark.parametrize("inherited", [False, True])
def test_torchs_precision_flag_is_as_it_was_after_concurrent_fits(require, inherited):
    require("torch")
    import torch

    flags, general = torch.backends.mkldnn.matmul, torch.backends
    X = np.random.default_rng(0).normal(size=(4000, 40)).astype("float32")
    options = {"backend": "torch", "dtype": "float32"}
    expected = linbench.fit(X[:, 1:], X[:, 0], **options).coef
    (general if inherited else flags).fp32_precision = "bf16"
    try:
        with ThreadPoolExecutor(4) as pool:
            fits = pool.map(lambda _: linbench.fit(X[:, 1:], X[:, 0], **options), range(24))
        for fit in fits:
            assert_allclose(fit.coef, expected, atol=1e-7)
        assert flags.fp32_precision == "bf16"
        general.fp32_precision = "tf32"
        assert flags.fp32_precision == ("tf32" if inherited else "bf16")
    finally:
        general.fp32_precision = flags.fp32_precision = "none"


def test_jax_keeps_compiled_code_for_only_so_many_shapes(require, monkeypatch):
    require("jax")
    from jax.extend.backend import get_backend

    monkeypatch.setattr("linbench.backends.jax.compiling.MOST_SHAPES", 3)
    X, y = problem()
    kept = []
    for rows in range(8, 20):
        linbench.fit(X[:rows], y[:rows], backend="jax")
        gc.collect()
        kept.append(len(get_backend("cpu").live_executables()))
    assert max(kept[-3:]) <= max(kept[3:6])


def test_a_blas_that_cannot_be_seen_still_leaves_all_cores_at_work(monkeypatch):
    monkeypatch.setattr("linbench.backends.blas._libraries", lambda with_scipy: [])
    monkeypatch.setattr("linbench.backends.blas.usable_cores", lambda: 2)
    both = threading.Barrier(2, timeout=10)
    assert len(open_backend("numpy").share(lambda *_: both.wait(), 2, 1 << 30)) == 2


FORKING = """
import os, sys, threading, time, numpy as np, linbench
X = np.random.default_rng(0).normal(size=(100_000, 20))
fit = lambda: linbench.fit(X, X[:, 0], backend=sys.argv[1])
fit()
def keep_fitting():
    while True:
        fit()
threading.Thread(target=keep_fitting, daemon=True).start()
for _ in range(2):
    time.sleep(0.05)
    if (child := os.fork()) == 0:
        import signal; signal.alarm(60)
        os._exit(round(fit().coef[0] * 7))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("name", ["numpy", "mxnet"])
def test_a_child_forked_during_another_threads_fit_can_fit(require, name):
    require(name)
    assert subprocess.check_output([sys.executable, "-c", FORKING, name]).split() == [b"7", b"7"]

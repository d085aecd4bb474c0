"""The CUDA path. Its contract, NIST and rank tests are the CPU's, with the `gpu` mark."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbench
from linbench import MLP, SGD, ClosedForm, Newton
from linbench.datasets.correlated import correlated
from linbench.models.objective import Objective
from linbench.reference.problem import Problem
from linbench.reference.replay import replay
from linbench.reference.verdicts import Judge
from linbench.solvers.registry import open_backend

DESCENT = SGD(lr=0.01, batch_size=32, epochs=2)
# The method and the other arguments, and what stands in for y: itself, two targets or labels.
FITS = {
    "closed form": (ClosedForm(), {}, "one"),
    "weighted ridge": (ClosedForm(), {"l2": 0.1, "weights": True}, "two"),
    "sgd": (DESCENT, {}, "one"),
    "adam": (replace(DESCENT, optimizer="adam", clip=1), {"weights": True}, "one"),
    "defaults": (SGD(), {}, "one"),
    "logistic": (DESCENT, {"loss": "logistic", "l2": 0.01}, "2 labels"),
    "newton": (Newton(), {"loss": "softmax", "l2": 0.01}, "3 labels"),
    "network": (DESCENT, {"loss": "softmax", "model": MLP((4,))}, "3 labels"),
}


@pytest.fixture(params=["torch", "jax"])
def name(request):
    return request.param


@pytest.fixture
def traffic(pytestconfig):
    if not pytestconfig.getoption("--simulate-gpu", False):
        pytest.skip("only the simulated card counts its traffic")
    from simulated_gpu import traffic

    return traffic


def planted(rows, features):
    random = np.random.default_rng(1)
    X = random.standard_normal((rows, features)).astype("float32").astype(float)
    y = X @ random.standard_normal(features) + 3 + random.standard_normal(rows)
    return X, y.astype("float32").astype(float)


def least_squares(X, y):
    return np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0][:-1]


def arguments(kind, rows):
    method, options, target = FITS[kind]
    X, y = planted(rows, 5)
    X[:, 4] = 0  # whose units must be looked into
    targets = {"one": y, "two": np.column_stack([y, np.sin(y)]), "2 labels": (y > 3) * 7}
    y = targets.get(target, np.digitize(y, [2, 4]))
    weights = {"weights": np.arange(rows) % 3 * 0.5} if "weights" in options else {}
    return {"X": X, "y": y, "method": method, **options, **weights}


def on_device(given, name, device="cuda"):
    ops = open_backend(name, device)
    with ops.settings():
        return {k: ops.array(v) if isinstance(v, np.ndarray) else v for k, v in given.items()}


def assert_same_fit(fit, expected):
    for found, wanted in zip(fit.layers, expected.layers, strict=True):
        assert_allclose(np.append(*found), np.append(*wanted), rtol=1e-10, atol=1e-13)
    assert np.array_equal(fit.classes, expected.classes)


def test_a_missing_gpu_is_never_a_silent_cpu_run(require, cli, name):
    require(name)
    no_cards = {"CUDA_VISIBLE_DEVICES": ""}
    done = cli("fit", "--data=coins", "--backend", name, "--device=cuda", env=no_cards)
    assert done.returncode == 2 and f"{name} sees no CUDA GPU" in done.stderr and not done.stdout


@pytest.mark.gpu
@pytest.mark.parametrize("method", [ClosedForm(), DESCENT])
def test_tf32_is_off_even_if_the_caller_turned_it_on(require, name, method):
    require(name, "cuda")
    X, y = planted(4096, 62)
    options = {"backend": name, "device": "cuda", "dtype": "float32"}
    if name == "torch":
        import torch

        flags = torch.backends.cuda.matmul  # which monkeypatch cannot put back
        before, flags.fp32_precision = flags.fp32_precision, "tf32"
        try:
            fit = linbench.fit(X, y, method, **options)
            assert flags.fp32_precision == "tf32"
        finally:
            flags.fp32_precision = before
    else:
        import jax

        with jax.default_matmul_precision("tensorfloat32"):
            fit = linbench.fit(X, y, method, **options)
    expected = (
        replay(Problem(X, y), method).parameters[:-1] if method is DESCENT else least_squares(X, y)
    )
    # TF32 keeps 10 bits, and would err by 1e-4 or more.
    assert np.linalg.norm(fit.coef - expected) < 5e-6 * np.linalg.norm(expected)


@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", [kind for kind in FITS if kind != "defaults"])
def test_data_on_the_device_gives_the_same_fit(require, name, device, kind):
    require(name, device)
    given = arguments(kind, 2100)
    fit = linbench.fit(**on_device(given, name, device), backend=name, device=device)
    assert_same_fit(fit, linbench.fit(**given))


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
@pytest.mark.parametrize("kind", [kind for kind in FITS if kind != "newton"])
def test_rows_stay_on_the_card_and_no_step_waits(require, traffic, name, kind):
    require(name, "cuda")
    rows = 8192
    given = on_device(arguments(kind, rows), name)
    styles = ["tuned", "vectorized"] + ["autograd", "module"] * (kind == "network")
    for style in styles[:1] if kind == "defaults" else styles:
        traffic.clear()
        fit = linbench.fit(**given, backend=name, device="cuda", style=style)
        assert 0 < traffic["values"] < rows / 8, style
        assert 0 < traffic["waits"] < 40 + 4 * fit.epochs, style  # an epoch has 256 steps


@pytest.mark.gpu
def test_what_newtons_method_fetches_does_not_grow_with_the_rows(require, traffic, name):
    require(name, "cuda")
    fetched = []
    for rows in (8192, 8 * 8192):
        given = on_device(arguments("newton", rows), name)
        traffic.clear()
        linbench.fit(**given, backend=name, device="cuda")
        fetched.append(traffic["values"])
    assert 0 < fetched[1] < 2 * fetched[0] < 8192  # its Hessians


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["sgd", "adam", "network"])
def test_tuned_steps_make_few_calls(require, traffic, kind):
    require("torch", "cuda")
    calls = []
    for rows in (4096, 8192):
        given = on_device(arguments(kind, rows), "torch")
        traffic.clear()
        linbench.fit(**given, backend="torch", device="cuda")
        calls.append(traffic["calls"])
    further_steps = 2 * 4096 / 32
    assert 0 < calls[1] - calls[0] < further_steps / 2


@pytest.mark.gpu
def test_the_simulated_card_refuses_what_a_real_one_would(require, traffic, name):
    require(name, "cuda")
    on_card, on_host = (open_backend(name, each).array(np.ones(3)) for each in ("cuda", "cpu"))
    with pytest.raises((RuntimeError, ValueError), match="cpu|incompatible devices"):
        on_card + on_host
    traffic.clear()
    assert float(on_card.sum()) == 3 and traffic["waits"] >= 1


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
@pytest.mark.parametrize("kind", ["weighted ridge", "network"])
def test_a_fit_follows_its_data_to_another_card(require, name, kind):
    require(name, "cuda")
    host = arguments(kind, 2100)
    given = on_device(host, name)  # y and the weights stay on the first card
    if name == "torch":
        import torch

        if torch.cuda.device_count() < 2:
            pytest.skip("it needs two cards")
        given["X"] = given["X"].to("cuda:1")
    else:
        import jax

        if len(jax.devices("cuda")) < 2:
            pytest.skip("it needs two cards")
        with open_backend(name, "cuda").settings():
            given["X"] = jax.device_put(given["X"], jax.devices("cuda")[1])
    assert_same_fit(linbench.fit(**given, backend=name, device="cuda"), linbench.fit(**host))


@pytest.mark.gpu
def test_a_long_float32_sum_needs_no_second_pass(require, name):
    require(name, "cuda")
    X, y = planted(300_001, 32)
    fit = linbench.fit(X, y, backend=name, device="cuda", dtype="float32")
    assert fit.techniques == ("cholesky",)
    assert_allclose(fit.coef, least_squares(X, y), atol=2e-6)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "digits"), [("float64", 13), ("float32", 5)])
@pytest.mark.parametrize(("rows", "features"), [(1_000_003, 9), (140_000, 61), (9001, 300)])
def test_large_correlated_tables(require, name, rows, features, dtype, digits):
    """Staged uploads, the fused pass, panels, and a factor made on the card."""
    require(name, "cuda")
    data = correlated(rows, features)
    X, y = np.asfortranarray(data.X, dtype), data.y.astype(dtype)
    fit = linbench.fit(X, y, backend=name, device="cuda", dtype=dtype)
    assert Judge(X, y).judge(ClosedForm(), fit).digits >= digits
    ops = open_backend(name, "cuda", dtype)
    if name == "torch" and find_spec("triton") and not ops.describe().get("simulated"):
        assert ops.has_triton


@pytest.mark.gpu
def test_a_wide_dependent_table_is_not_taken_for_full_rank(require, name):
    require(name, "cuda")
    X, y = planted(600, 200)
    X[:, -1] = X[:, 0] - X[:, 1]
    with pytest.warns(linbench.FitWarning, match="rank 199"):
        fit = linbench.fit(X, y, backend=name, device="cuda")
    assert Judge(X, y).judge(ClosedForm(), fit).verdict == "agree"


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", ["sgd", "nesterov", "adamw"])
@pytest.mark.parametrize("batch_size", [7, None, 150_000])
def test_recorded_steps_follow_the_rate_and_the_step_count(require, optimizer, batch_size):
    """Whole groups of steps, a last group, a short batch, and batches too large to record."""
    require("torch", "cuda")
    X, y = planted(150_100 if batch_size == 150_000 else 150, 8)
    method = SGD([0.05, 0.01, 0.03, 0.02], batch_size, optimizer=optimizer)
    fit = linbench.fit(X, y, method, l2=0.1, backend="torch", device="cuda")
    assert Judge(X, y, Objective(l2=0.1)).judge(method, fit).verdict == "agree"


@pytest.mark.gpu
def test_many_recorded_fits_share_their_memory(require):
    require("torch", "cuda")
    import torch

    if open_backend("torch", "cuda").describe().get("simulated"):
        pytest.skip("the simulated card does not count memory")
    given, reserved = on_device(arguments("network", 2100), "torch"), []
    for _ in range(12):
        linbench.fit(**given, backend="torch", device="cuda")
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[3]


@pytest.mark.gpu
def test_peak_memory_is_a_cases_own_and_is_given_back(require):
    require("torch", "cuda")
    import torch

    ops, megabyte = open_backend("torch", "cuda"), 1 << 20
    if ops.describe().get("simulated"):
        pytest.skip("the simulated card does not count memory")
    others = torch.ones(256 * megabyte, dtype=torch.uint8, device="cuda")
    ops.device_peak_bytes()
    others[: 32 * megabyte].clone()
    assert ops.device_peak_bytes() == 32 * megabyte
    reserved = torch.cuda.memory_reserved()
    del others
    ops.release_memory()
    assert torch.cuda.memory_reserved() <= reserved - 256 * megabyte

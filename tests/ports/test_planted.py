"""Each mistake, planted in a real framework's code, gets its name and no other."""

import runpy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pytest

from linbench import SGD
from linbench.workers.pool import Pool

PLANTED = Path(__file__).parent / "planted"
EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore:Using a target size")


@cache
def load(path):
    return runpy.run_path(str(path))["train"]


def port(framework, planted):
    return partial(load(PLANTED / f"in_{framework}.py"), planted=planted.split(", "))


@pytest.fixture(scope="module")
def shared_pool():
    pool = Pool()
    close, pool.close = pool.close, lambda: None
    yield pool
    close()


@pytest.fixture
def in_mxnet(require, check, shared_pool, monkeypatch):
    """Checks that share a worker, as importing MXNet takes longer than a check."""
    require("mxnet")
    monkeypatch.setattr("linbench.ports.solver.Pool", lambda environments: shared_pool)
    return partial(check, solver_env="mxnet")


@pytest.mark.parametrize(
    ("framework", "planted", "names", "detail"),
    [
        ("torch", "no half", "mse", "factor of 2"),
        ("torch", "sum", "summed loss", "summed"),
        ("torch", "sum, no half", "mse, summed loss", "summed"),
        ("torch", "drop_last", "last batch dropped", "drop_last=False"),
        ("torch", "no zero_grad", "gradients not zeroed", "never zeroed"),
        ("torch", "no squeeze", "broadcast", "(n, 1) and (n,)"),
        ("torch", "no bias", "no intercept", "bias=True"),
        ("torch", "float", "float32", "--dtype float32"),
        ("torch", "weight_decay", "weight decay", "of 0.0001 to the coefficients and the inter"),
        ("torch", "default init", "starting point", "nn.Linear"),
        ("torch", "DataLoader", "shuffling", "it visited rows"),
        ("torch", "randint", "shuffling", "it visited rows"),
        ("torch", "lr=0.01", "fixed rate", "rate of 0.01."),
        ("torch", "momentum", "momentum", "0.9"),
        ("torch", "outer loop", "repeated epochs", "outer loop"),
        ("torch", "no step", "no update", "never move"),
        ("torch", "no half, weight_decay", "mse, weight decay", "of 0.0001"),
        ("torch", "sum, drop_last, float", "summed loss, last batch dropped, float32", "mean"),
        (
            "torch",
            "default init, DataLoader, no half, no squeeze, float",
            "starting point, shuffling, mse, broadcast, float32",
            "squeeze",
        ),
        ("jax", "0.3 lr", "rate factor", "factor of 0.3."),
        ("jax", "dynamic_slice", "last batch padded", "dynamic_slice"),
        ("jax", "clamped index", "last batch padded", "its last row"),
        ("jax", "b after w", "sequential update", "the coefficients, then the intercept"),
        ("jax", "penalty", "weight decay", "of 0.01 to the coefficients."),
        ("jax", "no x64", "float32", "jax_enable_x64"),
        ("jax", "random start", "starting point", "zero"),
    ],
)
def test_a_planted_mistake_is_named(require, check, framework, planted, names, detail):
    require(framework)
    (record,) = check(port(framework, planted))
    assert (record.verdict, record.tags["mistake"]) == ("disagree", names)
    assert detail in record.reason


@pytest.mark.parametrize(
    ("function", "name", "detail"),
    [
        ("mean_then_step", "divided twice", "step(1)"),
        ("step_batch_size", "nominal batch size", "step(len(batch))"),
        ("step_ten", "nominal batch size", "constant 10,"),
        ("ndarray_iter", "last batch padded", "NDArrayIter"),
        ("grad_req_add", "gradients not zeroed", "grad_req"),
        ("with_wd", "weight decay", "of 0.001 "),
        ("default_array", "float32", "nd.array"),
    ],
)
def test_a_mistake_in_gluon_is_named(in_mxnet, function, name, detail):
    (record,) = in_mxnet(f"{PLANTED / 'in_gluon.py'}:{function}")
    assert (record.verdict, record.tags["mistake"]) == ("disagree", name)
    assert detail in record.reason


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
def test_gluons_trainer_passes_at_float64_tolerance(in_mxnet, data, optimizer):
    sgd = SGD(lr=0.1, batch_size=10, epochs=2, optimizer=optimizer)
    for record in in_mxnet(f"{PLANTED / 'in_gluon.py'}:train", data, sgd=sgd):
        assert record.verdict == "agree" and "rounded to float32" in record.note
        assert record.tolerance < 1e-12 and record.digits > 14


@pytest.mark.parametrize("optimizer", ["momentum", "adam"])
def test_other_optimizers_are_checked_and_diagnosed(require, check, optimizer):
    require("torch")
    sgd = SGD(optimizer=optimizer)
    assert check(port("torch", ""), sgd=sgd)[0].verdict == "agree"
    assert check(port("torch", "drop_last"), sgd=sgd)[0].tags == {"mistake": "last batch dropped"}


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_torchs_own_clipping_agrees_with_a_note(require, check, data, optimizer):
    require("torch")
    sgd = SGD(clip=0.5, optimizer=optimizer)
    for record in check(port("torch", ""), data, sgd=sgd):
        assert record.verdict == "agree" and "clip_grad_norm_" in record.note
    assert check(port("torch", "drop_last"), sgd=sgd)[0].tags == {"mistake": "last batch dropped"}


def test_a_schedule_in_gluon_is_blamed_from_the_step_where_it_starts(in_mxnet):
    (record,) = in_mxnet(f"{PLANTED / 'in_gluon.py'}:scheduled")
    assert record.tags == {"mistake": "schedule"} and "first part at step 5 " in record.reason


@pytest.mark.parametrize(
    ("optimizer", "change", "name", "detail"),
    [
        ("sgd", {"loss": "l1_loss"}, "another loss", "L1"),
        ("sgd", {"loss": "huber_loss"}, "another loss", "delta of 1,"),
        ("sgd", {"clip": "clip_grad_norm_"}, "clipping", "whole norm at 2,"),
        ("momentum", {"clip": "clip_grad_value_"}, "clipping", "each value at 2,"),
        ("momentum", {"momentum": 0.8}, "momentum", "of 0.8,"),
        ("momentum", {"nesterov": True}, "nesterov", "Nesterov"),
        ("momentum", {"nesterov": True, "half": 1}, "mse, nesterov", "factor of 2"),
        ("momentum", {"dampening": 0.5}, "momentum convention", "by 0.5 "),
        ("momentum", {"schedule": 0.5}, "schedule", "at step 5"),
        ("adam", {"rebuilds": True}, "rebuilt optimizer", "every 4 steps"),
        ("adam", {"betas": (0.8, 0.99)}, "betas", "0.8 and 0.99,"),
        ("adam", {"eps": 1e-3}, "epsilon", "of 0.001 "),
        ("adam", {"kind": "AdamW"}, "weight decay", "decoupled"),
        ("adam", {"kind": "RMSprop"}, "optimizer", "RMSProp"),
    ],
)
def test_a_solver_gets_the_causes_of_a_diff(require, check, optimizer, change, name, detail):
    require("torch")
    (record,) = check(
        partial(load(PLANTED / "optimizers.py"), **change), sgd=SGD(optimizer=optimizer)
    )
    assert record.tags == {"mistake": name} and detail in record.reason, record.reason


@pytest.mark.parametrize(
    ("settings", "halving_works"),
    [
        ({}, True),
        ({"optimizer": "momentum"}, True),
        ({"optimizer": "adam"}, False),
        ({"clip": 3}, False),
    ],
)
def test_halving_the_rate_is_offered_only_where_it_works(require, check, settings, halving_works):
    require("torch")
    wrong = port("torch", "no half")

    def halved(X, y, method):
        return wrong(X, y, replace(method, lr=method.lr / 2))

    (record,) = check(wrong, sgd=SGD(**settings))
    assert record.tags == {"mistake": "mse"}
    assert ("method.lr / 2" in record.reason) == halving_works
    assert (check(halved, sgd=SGD(**settings))[0].verdict == "agree") == halving_works


def test_a_float32_check_names_mistakes_but_not_float32(require, check):
    require("torch")
    assert check(port("torch", "float"), dtype="float32")[0].verdict == "agree"
    assert check(port("torch", "float, no half"), dtype="float32")[0].tags == {"mistake": "mse"}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("framework", ["mxnet", "torch", "jax"])
def test_the_examples_agree(request, require, check, data, framework, dtype):
    require(framework)
    if framework == "mxnet":
        check, solver = request.getfixturevalue("in_mxnet"), f"{EXAMPLES / 'gluon_loop.py'}:train"
    else:
        solver = load(EXAMPLES / f"{framework}_port.py")
    records = check(solver, data, dtype=dtype)
    assert [(r.dataset, r.verdict) for r in records] == [("probe", "agree"), ("own", "agree")]
    assert min(r.digits for r in records) > (14 if dtype == "float64" else 5)


def test_the_walkthrough_shows_what_the_check_says(require, check):
    require("torch")
    (record,) = check(load(EXAMPLES / "torch_first_try.py"))
    page = (EXAMPLES.parent / "docs" / "porting.md").read_text()
    cause, fix = record.reason.splitlines()[1:3]
    assert record.tags == {"mistake": "mse"} and cause in page and fix in page

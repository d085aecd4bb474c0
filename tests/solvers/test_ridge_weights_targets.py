"""Least squares with a penalty, row weights and several targets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linbench
from linbench import SGD, ClosedForm
from linbench.datasets import builtin
from linbench.models.objective import Objective
from linbench.reference.verdicts import Judge
from linbench.solvers.registry import open_backend

pytestmark = pytest.mark.filterwarnings("ignore::linbench.FitWarning")


@pytest.mark.parametrize("name", ["longley", "wampler5", "filip"])
def test_whole_weights_equal_repeated_rows_on_nist(fit, shared_data, name):
    table = np.loadtxt(shared_data / f"nist/{name}.csv", delimiter=",", skiprows=1)
    degree = {"wampler5": 5, "filip": 10}.get(name, 1)
    X, y = table[:, 1:] if degree == 1 else table[:, 1:] ** np.arange(1, degree + 1), table[:, 0]
    counts = np.arange(len(y)) % 7
    (exact,) = Judge(X.repeat(counts, axis=0), y.repeat(counts)).optimum
    result = fit(X, np.column_stack([y, -2 * y]), weights=counts)
    assert_allclose(np.column_stack(result.layers[0]), exact * [[1], [-2]], rtol=1e-13)


@pytest.mark.parametrize("l2", [1e-12, 1e-3, 1e6])
def test_ridge_on_ill_conditioned_data_matches_exact_arithmetic(fit, l2):
    data = builtin.generate(300, 6, condition=1e8)
    X = np.column_stack([data.X + 100, data.X[:, 0] + 100])
    (exact,) = Judge(X, data.y, Objective(l2=l2)).optimum
    result = fit(X, data.y, l2=l2)
    assert_allclose([*result.coef, result.intercept], exact[0], rtol=1e-13)
    assert not result.warnings


@pytest.mark.parametrize("weighted", [False, True])
def test_targets_of_any_size_are_refined_together_to_the_last_digits(fit, weighted):
    data, random = builtin.generate(300, 6, condition=1e7), np.random.default_rng(0)
    X, weights = data.X + 100, random.lognormal(size=300) if weighted else None
    y = np.column_stack([data.y * 1e9, np.full(300, 2.0), random.normal(size=300), data.y / 1e9])
    (exact,) = Judge(X, y, weights=weights).optimum
    result = fit(X, y, weights=weights)
    assert "refinement" in result.techniques
    assert_allclose(np.column_stack(result.layers[0]), exact, rtol=1e-13)


def random_problem(seed, dtype):
    random = np.random.default_rng(seed)
    rows, features = random.choice([2, 7, 40, 900]), random.integers(1, 12)
    X = random.normal(size=(rows, features)).round(random.choice([1, 16]))
    X[:, -1] = random.choice([X[:, -1], X[:, -1], X[:, 0], np.full(rows, 0.1)])
    X = (X + random.choice([0, 3, 500], features)) * 10.0 ** random.integers(-3, 4, features)
    y = random.normal(size=(rows, random.integers(1, 4))) + X[:, :1] / (abs(X[:, 0]).max() or 1)
    weights = [None, random.integers(3, size=rows) + np.eye(rows)[0], random.lognormal(0, 3, rows)]
    weights = weights[random.integers(3)]
    objective = Objective(l2=random.choice([0, 0, 1e-6, 0.1, 1e4]), intercept=seed % 4 > 0)
    y = y[:, 0] if y.shape[1] == 1 else y * 10.0 ** random.integers(-4, 5, y.shape[1])
    return (
        X.astype(dtype),
        y.astype(dtype),
        objective,
        None if weights is None else weights.astype(dtype),
    )


@pytest.mark.parametrize("method", [ClosedForm(), SGD(), SGD(epochs=2, optimizer="adam")], ids=str)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_random_problems_never_disagree(method, dtype):
    verdicts = []
    for seed in range(150 if method == ClosedForm() else 50):
        X, y, objective, weights = random_problem(seed, dtype)
        options = {"l2": objective.l2, "intercept": objective.intercept, "dtype": dtype}
        result = linbench.fit(X, y, method, weights=weights, **options)
        judgement = Judge(X, y, objective, weights).judge(method, result)
        assert judgement.verdict in ("agree", "inconclusive"), (seed, judgement)
        verdicts.append(judgement.verdict)
    assert verdicts.count("agree") > (0.9 if dtype == "float64" else 0.6) * len(verdicts)


@pytest.mark.parametrize(
    "method", [ClosedForm(), SGD(), SGD(0.1, 8, 3, optimizer="adam"), SGD(epochs=3)]
)
def test_each_target_equals_its_own_fit_and_one_column_stays_flat(method):
    data = builtin.linnerud()
    joint = linbench.fit(data.X, data.y, method, l2=0.5)
    assert joint.coef.shape == (3, 3) and joint.predict(data.X).shape == (20, 3)
    for index in range(3):
        alone = linbench.fit(data.X, data.y[:, [index]], method, l2=0.5)
        assert alone.coef.shape == (3,) and isinstance(alone.intercept, float)
        assert_allclose(
            [*joint.coef[index], joint.intercept[index]], [*alone.coef, alone.intercept], rtol=1e-10
        )


def test_several_targets_share_one_pass(monkeypatch):
    ops, passes = open_backend("numpy"), []
    sum_tiles = ops.sum_tiles
    monkeypatch.setattr(ops, "sum_tiles", lambda *data: passes.append(1) or sum_tiles(*data))
    X = builtin.generate(30_000, 5).X
    linbench.fit(X, X @ np.ones((5, 10)) + np.random.default_rng(1).normal(3, size=(30_000, 10)))
    assert len(passes) == 1


def test_many_tiles(fit):
    data = builtin.generate(60_001, 12)
    y, weights = np.column_stack([data.y, data.y**2]), 1.0 + np.arange(60_001) % 3
    result = fit(np.asfortranarray(data.X), y, l2=0.1, weights=weights)
    assert Judge(data.X, y, Objective(l2=0.1), weights).judge(ClosedForm(), result).digits > 13.5


def test_the_penalty_is_in_the_users_units_whether_or_not_sgd_standardizes():
    data = builtin.plane()
    X, exact = data.X * [0.5, 2], linbench.fit(data.X * [0.5, 2], data.y, l2=1)
    for standardize in (True, False):
        result = linbench.fit(X, data.y, SGD(0.1, None, 400, standardize=standardize), l2=1)
        assert_allclose(result.coef, exact.coef, rtol=1e-12)


def test_a_batch_divides_by_its_length_and_weights_have_a_mean_of_one():
    method = SGD(lr=0.125, batch_size=1, epochs=1, shuffle=False, standardize=False)
    # The weights become 1/2 and 3/2, so the steps reach 0.125 and then 0.125 + 0.1875 * 7.5.
    assert linbench.fit([1, 2], [2, 4], method, weights=[10, 30], intercept=False).coef == 1.53125


@pytest.mark.parametrize("method", [ClosedForm(), SGD()])
def test_a_row_of_weight_zero_has_no_say(method):
    result = linbench.fit(
        [1, 2, 3, 1e9], [3, 5, 7, -1e9], method, weights=[1e-300, 2e-300, 1e-300, 0]
    )
    assert [*result.coef, result.intercept] == pytest.approx([2, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1, 1]}, "negative value at row 1"),
        ({"weights": [0, 0, 0]}, "all zero"),
        ({"weights": [1, 2]}, "must be 3 values"),
        ({"weights": [1, np.nan, 1]}, "weights has NaN"),
        ({"weights": pd.Series([1, 2, 3], [2, 1, 0])}, "different orders"),
        ({"l2": -1}, "l2 must be"),
        ({"l2": np.nan}, "l2 must be"),
    ],
)
def test_bad_weights_or_penalties_are_named(backend, options, message):
    with pytest.raises(ValueError, match=message):
        linbench.fit(pd.Series([1, 2, 4]), [1, 2, 3], backend=backend, **options)

"""With no rate and no epochs, SGD ends within 1% of the least loss."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbench
from linbench import SGD, FitWarning
from linbench.datasets import builtin
from linbench.reference.least_squares import LeastSquares
from linbench.solvers.methods import Rule

pytestmark = pytest.mark.filterwarnings("error::linbench.FitWarning")
OPTIMIZERS = list(Rule.__members__)


def assert_optimal(fit, X, y, intercept=True, label=None):
    eps = float(np.finfo(fit.coef.dtype).eps)
    best = LeastSquares(X, y, intercept, eps).parameters
    least, reached = (
        np.mean((X @ coef + level - y) ** 2)
        for coef, level in ((best[:-1], best[-1]), (fit.coef, fit.intercept))
    )
    rounding = 10 * eps * (abs(X) @ abs(fit.coef) + abs(y))  # all there is to a perfect fit's loss
    assert reached <= 1.01 * least + np.mean(rounding**2), label


def awkward(seed):
    """Any mixture of heavy tails, correlation, rare categories, offsets and odd units."""
    random = np.random.default_rng(seed)
    shape = rows, features = random.choice([3, 12, 60, 400, 3000]), random.choice([1, 2, 5, 12])
    X = random.choice(
        [random.normal(size=shape), random.standard_t(1.5, shape), random.lognormal(0, 2.5, shape)]
    )
    if random.random() < 0.5:
        common = random.normal(size=(features, 1)) @ random.normal(size=(1, features))
        X = X @ (common + np.eye(features) * 10 ** -random.uniform(0, 6))
    if random.random() < 0.5:
        X[:, 0] = np.isin(np.arange(rows), random.choice(rows, random.integers(1, 4)))
    if random.random() < 0.3 and features > 4:
        X[:, 1:5] = np.eye(4)[random.choice(4, rows, p=[0.97, 0.02, 0.009, 0.001])]
    spreads = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    y = X / spreads @ (random.normal(size=features) * 10 ** random.uniform(-1, 2, features))
    noise = random.choice([random.standard_t(2, rows), random.lognormal(0, 1.5, rows)])
    y += noise * 10.0 ** random.choice([-6, -3, -1, 0, 2]) + random.choice([0, 5, 1e6])
    X = (X + spreads * random.choice([0, 3, 1e4], features)) * 10.0 ** random.integers(
        -4, 5, features
    )
    return X, y * random.choice([1, 1, 1e-9, 1e6])


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_awkward_data(optimizer, require):
    require("numba")  # the quickest; every backend runs the same rounds
    for seed in range(80):
        dtype, intercept = "float32" if seed % 4 == 3 else "float64", seed % 7 > 0
        X, y = (values.astype(dtype).astype(float) for values in awkward(seed))
        method = SGD(
            optimizer=optimizer, shuffle=seed % 9 > 0, batch_size=(32, 32, 1, None)[seed % 5 % 4]
        )
        fit = linbench.fit(X, y, method, backend="numba", dtype=dtype, intercept=intercept)
        assert_optimal(fit, X, y, intercept, seed)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("name", [*builtin.REGRESSION, "short"])
def test_the_built_in_data(name, optimizer):
    # 3,201 rows end on a batch of one.
    data = builtin.generate(3201, 30) if name == "short" else builtin.BUILT_IN[name]()
    assert_optimal(linbench.fit(data.X, data.y, SGD(optimizer=optimizer)), data.X, data.y)


def twins_and_a_rare_dummy():
    random = np.random.default_rng(0)
    a = random.normal(0, 30, 20_000)
    X = np.column_stack(
        [a, a + random.normal(0, 0.6, 20_000), np.isin(range(20_000), [7, 99, 1234])]
    )
    return X, X @ [1, -1, 5] + random.normal(0, 0.05, 20_000)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_twin_columns_and_a_rare_dummy(optimizer):
    X, y = twins_and_a_rare_dummy()
    fit = linbench.fit(X, y, SGD(optimizer=optimizer))
    assert_optimal(fit, X, y)
    assert_allclose(fit.coef, [1, -1, 5], rtol=0.06)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_every_backend(fit, dtype):
    X, y = twins_and_a_rare_dummy()
    result = fit(X, y, SGD(), dtype=dtype)
    assert_optimal(result, X, y)
    assert "whitening" in result.techniques


def test_a_sample_that_hides_collinearity_does_not_end_the_fit():
    """The columns differ widely in the first row, which the sample has, and hardly in others."""
    random = np.random.default_rng(0)
    a, gap = random.normal(size=200_000), random.normal(0, 0.01, 200_000)
    gap[0] = 40
    X = np.column_stack([a, a + gap])
    y = X @ [50, -49] + random.normal(0, 0.01, len(a))
    assert_optimal(linbench.fit(X, y, SGD()), X, y)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_well_conditioned_data_is_not_whitened(optimizer, monkeypatch):
    monkeypatch.delattr("linbench.solvers.sgd.least_squares.whitened")
    data = builtin.generate(20_000, 20)
    fit = linbench.fit(data.X, data.y, SGD(optimizer=optimizer))
    assert_optimal(fit, data.X, data.y)
    assert fit.epochs <= (5 if optimizer in ("sgd", "momentum") else 40)


@pytest.mark.parametrize("features", [2000, 50_000])
def test_wide_data_takes_memory_in_proportion(features):
    data = builtin.generate(50, features)
    tracemalloc.start()
    try:
        fit = linbench.fit(data.X, data.y, SGD())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * data.X.nbytes and fit.epochs < 400
    assert_allclose(fit.predict(data.X), data.y, atol=1e-9)
    assert SGD(lr=1e-5).epoch_count(50, features) == 1250


def test_copies_of_a_column_share_its_weight():
    data = builtin.line()
    fit = linbench.fit(np.column_stack([data.X, data.X]), data.y, SGD())
    assert_allclose(fit.coef, [1.0138, 1.0138], rtol=0.02)


def test_other_settings_still_apply():
    data = builtin.longley()
    raw = linbench.fit(data.X, data.y, SGD(standardize=False, init=[1] * 7))
    assert_optimal(raw, data.X, data.y)
    assert raw.techniques[:2] == ("standardizing", "whitening")
    assert_allclose(raw.losses[-1], np.mean((raw.predict(data.X) - data.y) ** 2) / 2, rtol=1e-8)
    assert linbench.fit(data.X, data.y, SGD(tol=100)).status == "tol"
    with pytest.warns(FitWarning, match="clip=0.001 keeps its steps too short"):
        linbench.fit(data.X, data.y, SGD(clip=1e-3))


@pytest.mark.parametrize("X", [[[3, 1]], [[2], [2], [2]], [[0, 0], [0, 0]]])
def test_features_that_never_vary(X):
    y = np.arange(len(X)) + 2.0
    assert linbench.fit(X, y, SGD()).predict(X) == pytest.approx([y.mean()] * len(X))

"""A large table takes only the passes that its error estimate asks for, and keeps 13 digits."""

from functools import cache

import numpy as np
import pytest

import linbench
from linbench import ClosedForm
from linbench.datasets.correlated import correlated
from linbench.datasets.source import Source
from linbench.models.objective import Objective
from linbench.reference.verdicts import Judge
from linbench.solvers.registry import open_backend

pytestmark = pytest.mark.filterwarnings("ignore::linbench.FitWarning")
DIGITS = {"float64": 13, "float32": 5}


@cache
def real_table(name):
    data = Source(name, resample=40_000).load()
    return Judge(data.X, data.y)


def awkward(seed):
    """Few distinct rows or many, with rounded, skewed, sorted, correlated and dependent columns."""
    random = np.random.default_rng(seed)
    features, distinct = random.integers(2, 45), int(10 ** random.uniform(2, 4.5))
    factors = random.standard_normal((distinct, random.integers(1, 4)))
    X = factors @ random.standard_normal((factors.shape[1], features))
    X += random.standard_normal(X.shape) * 10 ** random.uniform(-2, 0.5)
    skewed, binary = random.random((2, features)) < 0.2
    X[:, skewed] = np.exp(X[:, skewed] / 2)
    X[:, binary] = (X[:, binary] > random.uniform(0, 1)) * 0.7
    X = (X + 10 ** random.uniform(-1, 2.5, features)).round(random.integers(2, 5))
    coef = random.standard_normal(features)
    y = (
        X @ coef
        + random.choice([0, 50])
        + random.standard_normal(distinct) * 10 ** random.uniform(-2, 1)
    )
    if seed % 5 == 0:
        X = np.column_stack([X, np.eye(3)[random.integers(3, size=distinct)]])
    rows = random.integers(distinct, size=200_000 // features + 9000)
    rows = np.sort(rows) if seed % 3 == 0 else rows
    weights = random.integers(1, 5, len(rows)) / 4 if seed % 4 == 0 else None
    return X[rows], y[rows].round(2), weights, 0.01 * (seed % 7 == 0)


@pytest.mark.parametrize("name", ["rand", "breast_cancer", "longley", "housing", "dummy_trap"])
def test_real_tables(fit, name):
    judge = real_table(name)
    judgement = judge.judge(ClosedForm(), fit(judge.X, judge.y))
    assert judgement.verdict == "agree" and judgement.digits >= 13


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_awkward_tables(require, backend):
    require(backend)
    for seed in (*range(21), 144, 345, 459):  # the last three have sorted repeats
        X, y, weights, l2 = awkward(seed)
        judge = Judge(X, y, Objective(l2=l2), weights)
        order = "F" if seed % 2 else "C"
        fit = linbench.fit(np.asarray(X, order=order), y, l2=l2, weights=weights, backend=backend)
        judgement = judge.judge(ClosedForm(), fit)
        assert judgement.verdict == "agree" and judgement.digits >= 13, (seed, fit.techniques)


@pytest.mark.parametrize("dtype", DIGITS)
def test_many_correlated_features_with_no_true_intercept(fit, dtype):
    data = correlated(4000, 270, intercept=0)
    X, y = data.X.astype(dtype), data.y.astype(dtype)
    assert Judge(X, y).judge(ClosedForm(), fit(X, y, dtype=dtype)).digits >= DIGITS[dtype]


@pytest.mark.parametrize(
    ("data", "techniques"),
    [
        (Source("rand", resample=40_000), ("cholesky",)),
        (Source("correlated:rows=2e4,features=20,correlation=0,intercept=0"), ("cholesky",)),
        (Source("breast_cancer", resample=300_000), ("cholesky", "correction")),
        (Source("dummy_trap", resample=40_000), ("orthogonalization",)),
    ],
)
def test_real_data_pays_for_no_slices(data, techniques):
    data = data.load()
    assert linbench.fit(data.X, data.y).techniques == techniques


@pytest.mark.parametrize(("gap", "rank"), [(0, 3), (1e-12, 4), (1e-9, 4)])
def test_near_dependence_is_told_from_exact(fit, gap, rank):
    """Beside an exact dependence among columns whose offsets would excuse a far larger gap."""
    a, b, c, noise, errors = np.random.default_rng(0).integers(-99, 100, (5, 20_000)).astype(float)
    X = np.column_stack([a + 1e7, b + 1e7, a + b, c, c + gap * noise])
    assert fit(X, a + c + errors).rank == rank


@pytest.mark.parametrize("backend", ["numpy", "numba", "torch"])
def test_mixed_precision_keeps_its_digits_or_steps_aside(require, monkeypatch, backend):
    require(backend)
    monkeypatch.setattr(open_backend(backend), "mixed_from_features", 40)
    data = correlated(4000, 40, intercept=0)
    near = np.column_stack([data.X, data.X[:, 0] + 1e-3 * np.sin(np.arange(4000))])
    tables = {"easy": data.X, "offset": data.X + 1e3, "tiny": data.X * 1e-22, "huge": data.X * 1e30}
    for name, X in (tables | {"near": near}).items():
        fit = linbench.fit(X, data.y, backend=backend)
        assert Judge(X, data.y).judge(ClosedForm(), fit).digits >= 13, name
        if name in ("easy", "tiny", "near"):
            assert ("mixed precision" in fit.techniques) == (name == "easy"), name
    halved = Judge(data.X, data.y).optimum[0][0, :-1] / np.append(2, np.ones(39))
    fit = linbench.fit(np.column_stack([data.X, data.X[:, 0]]), data.y, backend=backend)
    assert fit.rank == 40 and "mixed precision" not in fit.techniques
    assert np.linalg.norm(fit.coef - np.append(halved, halved[0])) < 1e-13 * np.linalg.norm(halved)


@pytest.mark.parametrize("dtype", DIGITS)
def test_sorted_rows_keep_their_digits(fit, dtype):
    data = Source("longley", resample=60_000).load()
    rows = np.argsort(data.y)
    X, y = data.X[rows].astype(dtype), data.y[rows].astype(dtype)
    judgement = Judge(X, y).judge(ClosedForm(), fit(X, y, dtype=dtype))
    assert judgement.verdict == "agree" and judgement.digits >= DIGITS[dtype]

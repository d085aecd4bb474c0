import numpy as np
import pytest

import linbench
from linbench.datasets.builtin import generate, housing, line
from linbench.harness.timing import median_interval
from linbench.models.objective import Objective
from linbench.reference import least_squares
from linbench.reference.least_squares import LeastSquares
from linbench.reference.problem import Problem
from linbench.reference.replay import replay
from linbench.reference.verdicts import Judge

EPS = 2.0**-52


def test_the_textbook_answers():
    data = housing()
    expected = [0.086452112121, -0.040740909318, 1.597605617145]
    assert LeastSquares(data.X, data.y, True, EPS).parameters == pytest.approx(expected, abs=1e-12)
    data, method = line(), linbench.SGD(0.02, None, 1000, standardize=False)
    assert replay(Problem(data.X, data.y), method).parameters == pytest.approx(
        [2.03199884, 4.62502942], abs=1e-8
    )


@pytest.mark.parametrize("seed", range(10))
def test_refined_answer_matches_exact_arithmetic(seed, monkeypatch):
    random = np.random.default_rng(seed)
    X = (random.normal(size=(60, 5)) + 10.0 ** random.uniform(-1, 3, 5)) * 10.0 ** random.uniform(
        -9, 9, 5
    )
    y, intercept = random.normal(size=60), bool(seed % 2)
    exact = LeastSquares(X, y, intercept, EPS).parameters
    monkeypatch.setattr(least_squares, "EXACT_FEATURES", 0)
    assert LeastSquares(X, y, intercept, EPS).parameters == pytest.approx(exact, rel=1e-11, abs=0)


@pytest.mark.parametrize("shape", [(30, 6, 3), (5, 40, 4), (5000, 4, 2)])
def test_least_norm_matches_the_pseudoinverse(shape):
    random, (rows, features, rank) = np.random.default_rng(0), shape
    X = random.integers(-9, 9, (rows, rank)) @ random.integers(-9, 9, (rank, features)) + 3.0
    y = random.normal(size=rows)
    solved = LeastSquares(X, y, True, EPS)
    assert solved.rank == rank
    assert solved.parameters[:-1] == pytest.approx(
        np.linalg.pinv(X - X.mean(0), 1e-10) @ y, abs=1e-13
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
def test_correct_fits_of_awkward_data_never_disagree(dtype):
    for seed in range(60):
        random = np.random.default_rng(seed)
        rows, features = int(random.choice([1, 2, 5, 40, 900])), int(random.integers(1, 9))
        X = random.normal(size=(rows, features)).round(random.choice([0, 1, 16]))
        X = (X + random.choice([0, 0, 3, 500], features)) * 10.0 ** random.integers(-3, 4, features)
        X[:, -1] = random.choice([X[:, -1], X[:, -1], X[:, 0], np.full(rows, 0.1)])
        y = random.choice(
            [
                X @ random.normal(size=features) + random.normal(size=rows),
                random.normal(size=rows),
                np.full(rows, 3.3),
            ]
        )
        X, y, intercept = X.astype(dtype), y.astype(dtype), bool(seed % 4)
        judge = Judge(X, y, Objective(intercept=intercept))
        for method in (linbench.ClosedForm(), linbench.SGD(0.05, 7, 2)):
            fit = linbench.fit(X, y, method, dtype=dtype, intercept=intercept)
            judgement = judge.judge(method, fit)
            assert judgement.verdict in ("agree", "inconclusive"), (seed, method, judgement)


def test_a_large_offset_does_not_hide_an_error_in_another_column():
    random = np.random.default_rng(0)
    X = np.column_stack([1.7e9 + np.arange(100.0), random.normal(size=100)])
    y = 2 * np.arange(100.0) + X[:, 1]
    judge, fit = Judge(X, y), linbench.fit(X, y)
    assert judge.judge(linbench.ClosedForm(), fit).verdict == "agree"
    fit.coef[1] *= 1.01
    assert judge.judge(linbench.ClosedForm(), fit).verdict == "disagree"


def test_a_wrong_epoch_is_caught_though_the_fit_converges():
    data, method = line(), linbench.SGD(0.5, None, 200)
    fit = linbench.fit(data.X, data.y, linbench.SGD(0.6, None, 200))
    judgement = Judge(data.X, data.y).judge(method, fit)
    assert judgement.digits > 14 and judgement.verdict == "disagree"


@pytest.mark.parametrize("count", [7, 9, 25])
def test_the_interval_holds_the_true_median(count):
    draws = np.random.default_rng(count).lognormal(size=(2000, count))
    held = np.mean([low <= 1 <= high for _, low, high in map(median_interval, draws)])
    assert 0.94 <= held < 0.995


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_repeated_values_do_not_make_sums_drift(backend, dtype):
    random = np.random.default_rng(0)
    X = (random.integers(0, 2, (30_000, 3)) * 0.1 + 0.3).astype(dtype)
    y = (X @ [1, -2, 3] + random.normal(size=len(X))).round(1).astype(dtype)
    judge = Judge(X, y)
    for method in (linbench.ClosedForm(), linbench.SGD(0.05, 300, 1)):
        fit = linbench.fit(X, y, method, backend=backend, dtype=dtype)
        assert judge.judge(method, fit).verdict == "agree"


def test_an_ill_conditioned_fit_matches_exact_arithmetic(backend):
    data = generate(3000, 12, condition=1e8)
    fit = linbench.fit(data.X, data.y, backend=backend)
    exact = LeastSquares(data.X, data.y, True, EPS).parameters
    assert [*fit.coef, fit.intercept] == pytest.approx(exact, rel=1e-14, abs=0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
def test_the_rank_of_long_dummy_traps(seed):
    random, rows = np.random.default_rng(seed), 30_000
    shares = [[0.9, 0.09, 0.01], [0.25] * 4, [0.5, 0.5]][: 1 + seed % 3]
    dummies = [np.eye(len(each))[random.choice(len(each), rows, p=each)] for each in shares]
    X = np.column_stack([*dummies, random.normal(size=(rows, 2))])
    y = X @ random.normal(size=X.shape[1]) + random.normal(size=rows)
    judge = Judge(X, y)
    assert judge.solutions[0].rank == X.shape[1] - len(shares)
    judgement = judge.judge(linbench.ClosedForm(), linbench.fit(X, y))
    assert judgement.verdict == "agree" and judgement.digits > 13

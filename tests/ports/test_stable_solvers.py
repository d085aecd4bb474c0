"""Any backward-stable least squares agrees, on data as it comes; a faulty one never does."""

import numpy as np
import pytest

import linbench
from linbench import ClosedForm, Fit
from linbench.datasets.builtin import BUILT_IN, REGRESSION
from linbench.datasets.dataset import Dataset
from linbench.reference.verdicts import Judge


def by_qr(A, y):
    orthogonal, triangle = np.linalg.qr(A)
    return np.linalg.solve(triangle, orthogonal.T @ y)


def lstsq(A, y):
    return np.linalg.lstsq(A, y)[0]


def centred(A, y):
    means = A[:, :-1].mean(axis=0)
    coef = lstsq(A[:, :-1] - means, y - y.mean())
    return np.append(coef, y.mean() - means @ coef)


STABLE = [lstsq, by_qr, lambda A, y: np.linalg.pinv(A) @ y, centred]
FAULTY = [
    lambda A, y: lstsq(A.astype("float32").astype(float), y),
    lambda A, y: np.linalg.solve(A.T @ A + 1e-6 * np.eye(A.shape[1]), A.T @ y),
    lambda A, y: lstsq(A[1:], y[1:]),
    lambda A, y: np.append(lstsq(A[:, :-1], y), y.mean()),
    lambda A, y: lstsq(A, y) * (1 + 1e-9),
]


def solver(solve):
    def train(X, y, method):
        solution = solve(np.column_stack([X, np.ones_like(y)]), y)
        return solution[:-1], solution[-1]

    return train


def problem(seed):
    random = np.random.default_rng(seed)
    features = int(random.integers(1, 12))
    shape = features + int(random.choice([3, 30, 300])), features
    X = random.standard_t(random.choice([2, 30]), shape)
    X += random.choice([0, 1, 100]) * random.normal(size=(len(X), 1))
    y = X @ random.normal(size=features) * random.choice([0.01, 1]) + random.choice([0, 5, 1000])
    y += random.choice([0, 0.01, 10]) * random.normal(size=len(X))
    X = (X + random.choice([0, 3, 100], features)) * 10.0 ** random.uniform(-2, 2, features)
    return Dataset.from_arrays(X, y)


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_stable_solvers_agree_on_seeded_problems(first):
    for seed in range(first, first + 100):
        data = problem(seed)
        judge = Judge(data.X, data.y)
        for number, solve in enumerate(STABLE):
            fit = Fit.linear(*solver(solve)(data.X, data.y, None))
            assert judge.judge(ClosedForm(), fit, ours=False).verdict == "agree", (seed, number)


@pytest.mark.parametrize("features", [1, 2, 5, 11, 40])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_probe_passes_stable_solvers_and_no_planted_fault(check, features, dtype):
    random = np.random.default_rng(features)
    data = Dataset.from_arrays(random.normal(size=(90, features)), random.normal(size=90))
    for solve in STABLE + (FAULTY if dtype == "float64" else FAULTY[2:4]):
        probed = check(solver(solve), data, "closed_form", dtype=dtype)[0]
        assert probed.verdict == ("agree" if solve in STABLE else "disagree")


@pytest.mark.parametrize("name", REGRESSION)
def test_stable_solvers_agree_on_the_built_in_data(check, name):
    data = BUILT_IN[name]()
    for solve in STABLE:
        assert {record.verdict for record in check(solver(solve), data, "closed_form")} == {"agree"}


def test_lstsq_may_count_the_intercept_in_the_norm_under_a_dummy_trap(check):
    random = np.random.default_rng(0)
    X = np.column_stack([np.eye(3)[np.arange(30) % 3], random.normal(size=30)])
    own = check(solver(lstsq), Dataset.from_arrays(X, random.normal(5, size=30)), "closed_form")[1]
    assert own.verdict == "agree" and "intercept counted" in own.note


def test_where_lstsq_is_wrong_the_advice_is_not_lstsq(check):
    data = Dataset.from_arrays(1.7e9 + np.arange(100), 3 + 2 * np.arange(100))
    own = check(solver(lstsq), data, "closed_form")[1]
    assert own.verdict == "disagree" and "Fix: centre and scale" in own.reason
    assert check(solver(centred), data, "closed_form")[1].verdict == "agree"


def test_a_cutoff_after_centring_is_named(check):
    from sklearn.linear_model import LinearRegression

    def train(X, y, method):
        model = LinearRegression().fit(X, y)
        return model.coef_, model.intercept_

    noise = np.random.default_rng(0).normal(size=(90, 2))
    X = np.column_stack([1.7e9 + 86400 * np.arange(90), noise[:, 0]])
    own = check(train, Dataset.from_arrays(X, noise.sum(axis=1)), "closed_form")[1]
    assert own.tags == {"mistake": "singular values cut off"}


def test_a_closed_form_gets_the_data_as_it_is(data):
    seen = []

    def train(X, y, method):
        seen.append(X.copy())
        return solver(lstsq)(X, y, method)

    linbench.check(data.X, data.y, "closed_form", solver=train)
    own, probe = seen
    assert (own == data.X).all() and abs(probe.mean(axis=0)).min() > 0.3

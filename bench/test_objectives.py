"""Ridge, several targets, classifiers and a network, against scikit-learn on the same work."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import linbench
from linbench.datasets import builtin

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:Stochastic Optimizer")]
L2 = 1e-3


def run(benchmark, group, fit):
    benchmark.group = group
    return benchmark.pedantic(fit, rounds=7, warmup_rounds=1)


@pytest.mark.parametrize("solver", ["numpy", "scikit-learn"])
@pytest.mark.parametrize(("targets", "weighted"), [(1, False), (1, True), (8, False)])
def test_ridge(benchmark, solver, targets, weighted):
    random, X = np.random.default_rng(0), builtin.generate(300_000, 40, condition=30).X
    truth = random.normal(size=(40, targets))
    y = (X @ truth + random.normal(5, size=(len(X), targets))).squeeze()
    weights = random.lognormal(size=len(X)) if weighted else None
    ridge = Ridge(L2 * (weights.sum() if weighted else len(X)))
    fits = {
        "numpy": lambda: linbench.fit(X, y, l2=L2, weights=weights).coef,
        "scikit-learn": lambda: ridge.fit(X, y, weights).coef_,
    }
    coef = run(benchmark, f"ridge, {targets=}, {weighted=}", fits[solver])
    np.testing.assert_allclose(coef, ridge.fit(X, y, weights).coef_, atol=1e-8)


@pytest.mark.parametrize("solver", ["numpy", "numba", "lbfgs", "newton-cholesky"])
@pytest.mark.parametrize("name", ["breast_cancer", "digits", "rand"])
def test_classifier_to_within_one_percent(benchmark, solver, name):
    data = builtin.BUILT_IN[name]()
    X, y = data.X, (data.y > 0 if name == "rand" else data.y).astype(int)
    loss = "softmax" if name == "digits" else "logistic"

    def theirs(solver, **options):
        return LogisticRegression(C=1 / (L2 * len(X)), solver=solver, max_iter=10**5, **options)

    def objective(fit):
        coef = fit.coef if isinstance(fit, linbench.Fit) else fit.coef_
        return -np.log(fit.predict_proba(X)[range(len(X)), y]).mean() + L2 * (coef**2).sum() / 2

    def fit():
        if solver in ("numpy", "numba"):
            return linbench.fit(X, y, loss=loss, l2=L2, backend=solver)
        return theirs(solver).fit(X, y)

    least = objective(theirs("newton-cholesky", tol=1e-10).fit(X, y))
    excess = benchmark.extra_info["excess"] = objective(run(benchmark, name, fit)) / least - 1
    assert excess < 0.01 or solver == "lbfgs"  # which stops early on unscaled columns


@pytest.mark.parametrize("solver", ["numpy", "torch", "jax", "scikit-learn"])
def test_ten_epochs_of_a_network(benchmark, solver):
    data = builtin.digits()
    X, y = StandardScaler().fit_transform(data.X), data.y.astype(int)
    method = linbench.SGD(1e-3, 32, 10, standardize=False, history=False, optimizer="adam")

    def fit():
        if solver == "scikit-learn":
            return MLPClassifier((32,), alpha=0, batch_size=32, max_iter=10).fit(X, y)
        return linbench.fit(X, y, method, linbench.MLP((32,)), "softmax", backend=solver)

    assert (run(benchmark, "network", fit).predict(X) == y).mean() > 0.9

"""Default classifiers and a network with Adam, against scikit-learn on the same work."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import linbench
from linbench.datasets import builtin

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:Stochastic Optimizer")]
L2 = 1e-3


def run(benchmark, group, fit):
    benchmark.group = group
    return benchmark.pedantic(fit, rounds=7, warmup_rounds=1)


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

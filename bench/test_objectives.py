"""Linear classifiers, and a network with Adam, against scikit-learn on the same work."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import linbench
from linbench.datasets import builtin
from linbench.datasets.preparation import resample

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:Stochastic Optimizer")]
L2 = 1e-3


def run(benchmark, group, fit):
    benchmark.group = group
    return benchmark.pedantic(fit, rounds=7, warmup_rounds=1)


@pytest.mark.parametrize("solver", ["Classifier", "SGD", "lbfgs", "newton-cholesky"])
@pytest.mark.parametrize(
    "name, rows",
    [("breast_cancer", 0), ("digits", 0), ("rand", 0), ("breast_cancer", 10**5), ("rand", 10**6)],
)
def test_linear_classifiers(benchmark, solver, name, rows):
    if rows and solver in ("SGD", "lbfgs"):
        pytest.skip("it is timed on the small tables only, where it is far behind")
    data = builtin.BUILT_IN[name]()
    data = resample(data, rows) if rows else data
    X, y = data.X, (data.y > 0 if name == "rand" else data.y).astype(int)
    loss = "softmax" if name == "digits" else "logistic"

    def theirs(solver, **options):
        return LogisticRegression(C=1 / (L2 * len(X)), solver=solver, max_iter=10**5, **options)

    def objective(fit):
        coef = fit.coef if isinstance(fit, linbench.Fit) else fit.coef_
        return -np.log(fit.predict_proba(X)[range(len(X)), y]).mean() + L2 * (coef**2).sum() / 2

    def fit():
        if solver == "Classifier":
            return linbench.Classifier(l2=L2).fit(X, y)
        if solver == "SGD":
            return linbench.fit(X, y, loss=loss, l2=L2)
        return theirs(solver).fit(X, y)

    least = objective(theirs("newton-cholesky", tol=1e-10).fit(X, y))
    fitted = run(benchmark, f"{name}, {len(X):,} rows", fit)
    excess = benchmark.extra_info["excess"] = objective(fitted) / least - 1
    if solver != "lbfgs":  # which stops early on unscaled columns
        assert excess < (1e-10 if solver == "Classifier" else 0.01)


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

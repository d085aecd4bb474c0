import numpy as np
import pytest

from linbench.datasets.dataset import Dataset
from linbench.harness.settings import Settings
from linbench.models.objective import Objective
from linbench.ports.checking import check_solver


@pytest.fixture(scope="session")
def data():
    """Features far from standardized, and a row count that leaves a last batch of seven."""
    random = np.random.default_rng(5)
    X = random.normal(size=(71, 4)) * [1, 30, 0.01, 5] + [0, 100, -2, 1e4]
    y = X @ [2, -0.1, 50, 0.3] + random.normal(size=71)
    return Dataset("own", X, y, ("a", "b", "c", "d"))


@pytest.fixture(scope="session")
def check():
    def run(solver, data=None, method="sgd", sgd=None, intercept=True, **settings):
        return check_solver(
            solver,
            data,
            method,
            Settings(objective=Objective(intercept=intercept), sgd=sgd, **settings),
        )

    return run


@pytest.fixture(scope="session")
def descend():
    """Correct SGD, unless `rate` (of the step's number, from 1) or `rows` (of a batch) spoil it."""

    def train(X, y, method, rate=lambda step: 1, rows=lambda batch: batch):
        w = np.array(method.init or np.zeros(X.shape[1] + 1), X.dtype)
        A = np.column_stack([X, np.ones_like(y)])
        for step, batch in enumerate(map(rows, method.batches(len(X))), 1):
            w -= rate(step) * method.lr * A[batch].T @ (A[batch] @ w - y[batch]) / len(batch)
        return w[:-1], w[-1]

    return train

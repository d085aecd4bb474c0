"""The example of docs/architecture.md."""

import math

import numpy as np
import pytest

import linbench
from linbench.datasets.builtin import generate
from linbench.models.losses import LOSSES, Loss
from linbench.reference import problem
from linbench.reference.verdicts import Judge

DATA = generate(rows=40, features=2)
METHOD = linbench.SGD(lr=0.1, batch_size=16, epochs=2)


class LogCosh(Loss):
    name, most_curvature = "log_cosh", 1.0

    def terms(self, fn, outputs, targets):
        errors = outputs - targets
        return errors + fn.softplus(errors * -2) - math.log(2)

    def gradient(self, fn, outputs, targets):
        return fn.tanh(outputs - targets)


def log_cosh(outputs, y):
    errors = outputs - y.reshape(outputs.shape)
    return np.log(np.cosh(errors)).sum(axis=1), np.sinh(errors) / np.cosh(errors)


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(LOSSES, "log_cosh", LogCosh())


@pytest.mark.parametrize("model", [None, linbench.MLP((3,), "tanh")])
@pytest.mark.parametrize("style", ["loop", "vectorized", "tuned"])
@pytest.mark.parametrize("name", ["numpy", "torch", "jax"])
def test_one_class_runs_in_every_array_style(require, monkeypatch, name, style, model):
    require(name)
    monkeypatch.setitem(problem.LOSSES, "log_cosh", (log_cosh, 1.0))
    X, y = DATA.X[:18], DATA.y[:18]
    fit = linbench.fit(X, y, METHOD, model, "log_cosh", backend=name, style=style)
    assert Judge(X, y, fit.objective).judge(METHOD, fit).verdict == "agree"


def test_the_defaults_reach_its_optimum():
    fit = linbench.fit(DATA.X, DATA.y, loss="log_cosh")
    slow = linbench.fit(DATA.X, DATA.y, linbench.SGD(0.5, None, 500), loss="log_cosh")
    assert fit.losses[-1] <= 1.01 * slow.losses[-1]


@pytest.mark.parametrize(("name", "style"), [("numba", "tuned"), ("torch", "module")])
def test_what_lacks_it_says_so(require, name, style):
    require(name)
    with pytest.raises(linbench.Unavailable, match="loss"):
        linbench.fit(DATA.X, DATA.y, METHOD, loss="log_cosh", backend=name, style=style)


def test_the_reference_never_takes_it_for_another():
    fit = linbench.fit(DATA.X, DATA.y, METHOD, loss="log_cosh")
    with pytest.raises(ValueError, match="no log_cosh loss"):
        Judge(DATA.X, DATA.y, fit.objective)

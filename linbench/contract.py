"""The tests that every adapter must pass. In your own package's test suite:

from linbench import contract

class TestMyBackend(contract.BackendContract):
    backend = "mine"
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linbench
from linbench.arrays import Host
from linbench.models.network import MLP
from linbench.models.objective import Objective
from linbench.reference.least_squares import LeastSquares
from linbench.reference.problem import Problem
from linbench.reference.replay import Variation, replay
from linbench.reference.verdicts import Judge
from linbench.solvers.backend import Unavailable
from linbench.solvers.methods import SGD, ClosedForm, Method, Rule
from linbench.solvers.registry import DTYPES, registration
from linbench.solvers.result import DivergenceError, Fit, FitWarning

TOLERANCES = {"float64": 1e-11, "float32": 2e-5}
# 23 rows in batches of 4 end on a short batch, and are enough steps for `tuned` to compose.
ROWS = 23
DESCENT = SGD(lr=0.05, batch_size=4, epochs=2, seed=3)


def problem(dtype: str = "float64") -> tuple[Host, Host]:
    """Three features of different scales and offsets, as float64 values that `dtype` can hold."""
    random = np.random.default_rng(0)
    X = random.standard_normal((ROWS, 3)) * [1, 2, 0.5] + [1, 0, -1]
    y = X @ [2, -3, 1.5] + 4 + 0.3 * random.standard_normal(ROWS)
    return X.astype(dtype).astype(float), y.astype(dtype).astype(float)


# Each objective, with its number of targets and whether its rows are weighted.
OBJECTIVES = {
    "ridge": (Objective(l2=0.3), 1, False),
    "weights": (Objective(), 1, True),
    "targets": (Objective(), 2, False),
    "all three": (Objective(l2=0.3, intercept=False), 2, True),
    "logistic": (Objective.of(loss="logistic", l2=0.01), 1, True),
    "softmax": (Objective.of(loss="softmax", l2=0.1), 1, False),
    "relu": (Objective.of(MLP((3, 2), seed=1), l2=0.1), 2, True),
    "tanh": (Objective.of(MLP((2,), "tanh"), "logistic", intercept=False), 1, False),
    "relu softmax": (Objective.of(MLP((2,)), "softmax"), 1, True),
}
RECIPES: dict[str, dict[str, Any]] = {
    "decay": {"weight_decay": 0.2, "clip": 6},
    "momentum": {"optimizer": "momentum", "momentum": 0.5, "weight_decay": 0.2},
    "nesterov": {"optimizer": "nesterov", "momentum": 0.7, "weight_decay": 0.2},
    "adagrad": {"optimizer": "adagrad", "eps": 0.1, "weight_decay": 0.2},
    "rmsprop": {"optimizer": "rmsprop", "eps": 0.1, "weight_decay": 0.2},
    "adam": {"optimizer": "adam", "betas": (0.7, 0.9), "eps": 0.1, "weight_decay": 0.2},
    "adamw": {"optimizer": "adamw", "betas": (0.7, 0.9), "weight_decay": 0.2},
}


def objective_problem(name: str, dtype: str) -> tuple[Host, Host, Objective, Host | None]:
    (objective, targets, weighted), (X, y) = OBJECTIVES[name], problem(dtype)
    if objective.classifies:  # noisy enough that no line separates the classes
        y = np.digitize(
            y + 9 * np.sin(np.arange(ROWS)), [4] if name in ("logistic", "tanh") else [1, 8]
        )
    elif targets == 2:
        y = np.column_stack([y, np.cos(y)])
    weights = (np.arange(ROWS) % 4 * 0.3).astype(dtype) if weighted else None
    return X.astype(dtype), y.astype(dtype), objective, weights


class BackendContract:
    """Subclass it and set `backend`. Each test runs in every style that it registers."""

    backend: str
    device = "cpu"

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        for argument, method in (("closed_style", "closed_form"), ("style", "sgd")):
            if argument in metafunc.fixturenames:
                styles = registration(self.backend).styles_for(method)
                affordable = [s for s in styles if s != "loop" or self.device == "cpu"]
                metafunc.parametrize(argument, affordable)

    def fit(self, X: Any, y: Any, method: Method | None = None, **options: Any) -> Fit:
        method = method or ClosedForm()
        place: dict[str, Any] = {"backend": self.backend, "device": self.device}
        linbench.fit([0, 1], [0, 1], **place)  # a backend that is absent is a failure
        try:
            return linbench.fit(X, y, method, **options, **place)
        except Unavailable as lacking:
            pytest.skip(str(lacking))

    def assert_agrees(self, name: str, method: Method, style: str, dtype: str = "float64") -> Fit:
        X, y, objective, weights = objective_problem(name, dtype)
        terms: dict[str, Any] = {
            "model": objective.model,
            "loss": objective.loss.name,
            "l2": objective.l2,
        }
        terms |= {"weights": weights, "intercept": objective.intercept}
        fit = self.fit(X, y, method, style=style, dtype=dtype, **terms)
        judgement = Judge(X, y, objective, weights).judge(method, fit)
        assert judgement.verdict == "agree", judgement
        assert fit.layers[0][0].dtype == dtype
        return fit

    def assert_replays(
        self, method: SGD, style: str, dtype: str = "float64", intercept: bool = True
    ) -> Fit:
        X, y = problem(dtype)
        fit = self.fit(X, y, method, style=style, dtype=dtype, intercept=intercept)
        variation = Variation(fit.deviation.epsilon_inside_root)
        expected = replay(Problem(X, y, Objective(intercept=intercept)), method, variation)
        tolerance = TOLERANCES["float32" if fit.deviation.float32_settings else dtype]
        error = np.append(fit.coef, fit.intercept) - expected.parameters
        assert np.linalg.norm(error) <= tolerance * np.linalg.norm(expected.parameters)
        assert_allclose(fit.losses, expected.losses, rtol=10 * tolerance)
        assert_array_equal(fit.path[-1], np.append(fit.coef, [fit.intercept] * intercept))
        assert fit.coef.dtype == dtype and fit.epochs == len(fit.path) == len(expected.losses)
        return fit

    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize("intercept", [True, False])
    def test_closed_form_is_exact(self, closed_style: str, dtype: str, intercept: bool) -> None:
        X, y = problem(dtype)
        fit = self.fit(X, y, style=closed_style, dtype=dtype, intercept=intercept)
        eps = float(np.finfo(dtype).eps)
        expected = LeastSquares(X, y, intercept, eps).parameters
        assert_allclose(np.append(fit.coef, fit.intercept), expected, rtol=100 * eps)
        assert (fit.coef.dtype.name, fit.rank, fit.status) == (dtype, 3, "solved")

    def test_dependent_columns_share_their_weight(self, closed_style: str) -> None:
        X, _ = problem()
        X[:, 2] = 2 * X[:, 0]
        with pytest.warns(FitWarning, match="rank 2"):
            fit = self.fit(X, 5 * X[:, 0] + X[:, 1] + 7, style=closed_style)
        assert_allclose([*fit.coef, fit.intercept], [1, 1, 2, 7], rtol=1e-13)

    def test_more_columns_than_rows(self, closed_style: str) -> None:
        X = problem()[0].T
        y = np.array([1.0, -2.0, 4.0])
        with pytest.warns(FitWarning, match="rank 2"):
            fit = self.fit(X, y, style=closed_style)
        assert_allclose(fit.coef, np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y, atol=1e-14)
        assert_allclose(fit.predict(X), y, rtol=1e-13)

    def test_ill_conditioned_fit_keeps_every_digit(self) -> None:
        X = np.arange(1000.0, 1000 + ROWS)[:, None] ** [1, 2, 3]
        y = problem()[1]
        fit = self.fit(X, y)
        expected = LeastSquares(X, y, True, 2.0**-52).parameters
        assert_allclose([*fit.coef, fit.intercept], expected, rtol=1e-14)

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_sgd_with_a_short_last_batch(self, style: str, dtype: str) -> None:
        self.assert_replays(DESCENT, style, dtype)

    def test_sgd_without_intercept_or_shuffling(self, style: str) -> None:
        method = replace(DESCENT, shuffle=False, standardize=False, init=(1, 2, 3))
        self.assert_replays(method, style, intercept=False)

    def test_full_batch_from_a_chosen_start(self, style: str) -> None:
        self.assert_replays(replace(DESCENT, batch_size=None, init=(1, 2, 3, 4)), style)

    @pytest.mark.parametrize("optimizer", list(Rule.__members__)[1:])
    def test_optimizer(self, style: str, optimizer: str) -> None:
        self.assert_replays(replace(DESCENT, optimizer=optimizer), style)

    @pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
    def test_the_default_rate_falls(self, style: str, optimizer: str) -> None:
        self.assert_replays(replace(DESCENT, lr=None, epochs=3, optimizer=optimizer), style)

    @pytest.mark.parametrize("wide", [False, True])
    def test_the_defaults_reach_the_optimum(self, wide: bool) -> None:
        X, y = problem()
        X[:, 2] = X[:, 0] + X[:, 2] / 1000
        X, y = (X.T, y[:3]) if wide else (X, y)
        fit = self.fit(X, y, SGD())
        best = LeastSquares(X, y, True, 2.0**-52).parameters
        least = np.mean((X @ best[:-1] + best[-1] - y) ** 2)
        assert np.mean((fit.predict(X) - y) ** 2) <= 1.01 * least + 1e-20
        assert "whitening" in fit.techniques

    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize("name", list(OBJECTIVES)[:4])
    def test_closed_form_objective(self, closed_style: str, name: str, dtype: str) -> None:
        self.assert_agrees(name, ClosedForm(), closed_style, dtype)

    @pytest.mark.parametrize(
        ("name", "dtype"),
        [*((name, "float64") for name in OBJECTIVES), ("softmax", "float32"), ("relu", "float32")],
    )
    def test_sgd_objective(self, style: str, name: str, dtype: str) -> None:
        self.assert_agrees(
            name, replace(DESCENT, epochs=1) if style == "loop" else DESCENT, style, dtype
        )

    @pytest.mark.parametrize("name", RECIPES)
    def test_recipe(self, style: str, name: str) -> None:
        self.assert_replays(replace(DESCENT, lr=[0.05, 0.02], **RECIPES[name]), style)

    @pytest.mark.parametrize("name", ["all three", "weights", "logistic", "softmax"])
    def test_the_defaults_on_other_linear_objectives(self, name: str) -> None:
        self.assert_agrees(name, SGD(), "tuned")

    def test_a_network_at_the_default_rate(self) -> None:
        self.assert_agrees("relu", SGD(epochs=3, batch_size=4, optimizer="adamw"), "tuned")

    def test_clipping(self, style: str) -> None:
        self.assert_replays(replace(DESCENT, clip=6), style)  # longer than some gradients

    def test_stopping_rules(self) -> None:
        method = replace(DESCENT, epochs=500)
        assert self.assert_replays(replace(method, tol=0.5), "tuned").status == "tol"
        assert self.assert_replays(replace(method, loss_tol=0.5), "tuned").status == "loss_tol"
        assert self.assert_replays(replace(DESCENT, tol=0), "tuned").status == "epochs"

    @pytest.mark.parametrize("history", [True, False])
    def test_divergence_is_an_error(self, history: bool) -> None:
        with pytest.raises(DivergenceError, match="would be stable"):
            self.fit(*problem(), replace(DESCENT, lr=5, history=history))

    @pytest.mark.parametrize("method", [ClosedForm(), replace(DESCENT, standardize=False)])
    def test_a_missing_value_is_named(self, method: Method) -> None:
        X, y = problem()
        X[7, 1] = np.nan
        with pytest.raises(ValueError, match="X has NaN .* row 7, column 1"):
            self.fit(X, y, method)

    @pytest.mark.parametrize("method", [ClosedForm(), replace(DESCENT, standardize=False)])
    def test_inputs_are_untouched_and_answers_repeat(self, method: Method) -> None:
        X, y = problem()
        first, second = self.fit(X, y, method), self.fit(X, y, method)
        assert [*first.coef, first.intercept] == [*second.coef, second.intercept]
        for given, original in zip((X, y), problem(), strict=True):
            assert given.flags.writeable
            assert_array_equal(given, original)

    @pytest.mark.parametrize("method", [ClosedForm(), replace(DESCENT, standardize=False)])
    def test_memory_layout_does_not_matter(self, method: Method) -> None:
        X, y = problem()
        expected = self.fit(X, y, method).coef
        read_only = X.copy()
        read_only.flags.writeable = False
        strided, backwards = np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]
        for same in (np.asfortranarray(X), read_only, strided, backwards):
            assert_allclose(self.fit(same, y[:, None], method).coef, expected, rtol=1e-13)

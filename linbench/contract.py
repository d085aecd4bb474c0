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
from linbench.harness.reference_closed_form import LeastSquares
from linbench.harness.reference_sgd import replay
from linbench.solvers.backend import Host
from linbench.solvers.methods import SGD, ClosedForm, Method
from linbench.solvers.registry import DTYPES, registration
from linbench.solvers.result import DivergenceError, Fit, FitWarning
from linbench.solvers.rules import Rule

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


class BackendContract:
    """Subclass it and set `backend`. Each test runs in every style that the backend registers."""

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
        return linbench.fit(X, y, method, backend=self.backend, device=self.device, **options)

    def assert_replays(
        self, method: SGD, style: str, dtype: str = "float64", intercept: bool = True
    ) -> Fit:
        X, y = problem(dtype)
        fit = self.fit(X, y, method, style=style, dtype=dtype, intercept=intercept)
        expected = replay(X, y, method, intercept, fit.deviation.epsilon_inside_root)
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

    @pytest.mark.parametrize("optimizer", list(Rule.__members__))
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

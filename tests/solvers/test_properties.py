"""Changes to the data move the answer only as the mathematics says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbench
from linbench.reference.least_squares import LeastSquares

pytestmark = pytest.mark.filterwarnings("ignore::linbench.FitWarning")


def problems():
    """Whole numbers, so that the changes below are exact. One shape, so that JAX compiles once."""
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.integers(-999, 1000, (40, 4)).astype(float)
        X[:, 1] += 30**seed % 10_007 * X[:, 0]  # from unrelated to nearly collinear
        yield random, X, X @ random.uniform(1, 2, 4) + 100 * random.standard_normal(40) + 5000


def assert_answer(result, coef, intercept):
    assert_allclose([*result.coef, result.intercept], [*coef, intercept], rtol=1e-12)


def test_reordering_rows_changes_nothing(fit):
    for random, X, y in problems():
        base, order = fit(X, y), random.permutation(len(X))
        assert_answer(fit(X[order], y[order]), base.coef, base.intercept)


def test_rescaling_a_column_divides_its_coefficient(fit):
    for random, X, y in problems():
        base, scales = fit(X, y), 3 * 2.0 ** random.integers(-400, 400, 4)
        assert_answer(fit(X * scales, y), base.coef / scales, base.intercept)


def test_shifting_a_column_moves_only_the_intercept(fit):
    for random, X, y in problems():
        base, shifts = fit(X, y), 10.0 ** random.integers(0, 12, 4)
        assert_answer(fit(X + shifts, y), base.coef, base.intercept - shifts @ base.coef)


def test_duplicating_a_column_halves_its_coefficient(fit):
    for random, X, y in problems():
        base, column = fit(X, y), random.integers(4)
        coef = np.append(base.coef, 0)
        coef[[column, 4]] = coef[column] / 2
        result = fit(np.column_stack([X, X[:, column]]), y)
        assert_answer(result, coef, base.intercept)
        assert result.rank == 4


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_random_shapes_and_ranks_match_the_reference(dtype):
    eps = float(np.finfo(dtype).eps)
    for seed in range(150):
        random = np.random.default_rng(seed)
        rows, features, rank = random.integers(1, 14, 3)
        X = random.integers(-4, 5, (rows, rank)) @ random.integers(-2, 3, (rank, features))
        X = X * 2.0 ** random.integers(-3, 4, features)
        y, intercept = random.integers(-50, 50, rows).astype(float), bool(seed % 2)
        expected = LeastSquares(X, y, intercept, eps)
        result = linbench.fit(X, y, dtype=dtype, intercept=intercept)
        error = np.append(result.coef, result.intercept) - expected.parameters
        assert result.rank == expected.rank, seed
        assert np.linalg.norm(error) <= 2000 * eps * max(np.linalg.norm(expected.parameters), 1), (
            seed
        )

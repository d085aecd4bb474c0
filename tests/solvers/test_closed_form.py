import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linbench import FitWarning
from linbench.solvers.registry import registration

pytestmark = pytest.mark.filterwarnings("ignore::linbench.FitWarning")

# 13 digits, or 0.3 below what the data as rounded to float64 allows.
NIST_DIGITS = dict.fromkeys(["norris", "pontius", "noint1", "noint2", "longley"], 13)
NIST_DIGITS |= {f"wampler{k}": 13 for k in range(1, 6)} | {"wampler2": 12.9, "filip": 7.3}
K = np.arange(100.0)


def parameters(result):
    return [*result.coef, result.intercept]


@pytest.mark.parametrize("name", NIST_DIGITS)
def test_nist(fit, shared_data, name):
    certified = json.loads((shared_data / "nist/certified.json").read_text())[name]
    table = np.loadtxt(shared_data / f"nist/{name}.csv", delimiter=",", skiprows=1)
    X = table[:, 1:] if name == "longley" else table[:, 1:] ** np.arange(1, certified["degree"] + 1)
    result = fit(X, table[:, 0], intercept=certified["intercept"])
    found = [result.intercept] * certified["intercept"] + list(result.coef)
    expected = np.array(certified["coefficients"], float)
    assert_allclose(found, expected, rtol=10.0 ** -NIST_DIGITS[name])
    assert result.rank == X.shape[1]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float32", 1e-5)])
@pytest.mark.parametrize("offset", [0, 1000])
def test_collinear_columns_get_the_least_norm(fit, dtype, tolerance, offset):
    a, b, noise = np.random.default_rng(0).standard_normal((3, 50))
    y = a + 2 * b + 0.01 * noise
    with pytest.warns(FitWarning, match="rank 2.*least norm"):
        result = fit(np.column_stack([a, b, a + b]) + offset, y, dtype=dtype)
    X = np.column_stack([a, b, a + b])
    assert result.rank == 2
    assert_allclose(result.coef, [0, 1, 1], atol=0.01)
    exact = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y
    assert_allclose(result.coef, exact, atol=tolerance * (1 + offset / 100))


@pytest.mark.parametrize("rows", [6, 100])
def test_a_zero_column_gets_zero_every_time(fit, rows):
    x = K[:rows]
    for _ in range(5):
        assert parameters(fit(np.column_stack([0 * x, x]), 1 + 2 * x)) == [0, 2, 1]


@pytest.mark.parametrize("offset", [0, 1e8, 1.7e9, 1e15])
def test_an_offset_costs_no_digit(fit, offset):
    assert parameters(fit(offset + K, 3 + 2 * K)) == [2, 3 - 2 * offset]


def test_float64_values_are_not_narrowed(fit):
    assert parameters(fit(1e8 + K[:8], K[:8])) == [1, -1e8]


def test_float32_keeps_the_intercept(fit):
    x = np.arange(5000, dtype="float32")
    assert parameters(fit(x, 100 + x / 2, dtype="float32")) == pytest.approx([0.5, 100], rel=1e-7)


@pytest.mark.parametrize("scales", [(1e7, 1), (1e200, 1e-200)])
def test_units_do_not_matter(fit, scales):
    Z = np.random.default_rng(0).standard_normal((100, 2))
    assert_allclose(fit(Z * scales, Z @ [1, 3]).coef * scales, [1, 3], rtol=1e-14)


def test_float32_means_do_not_drift_over_a_million_rows(fit):
    X = (1e4 + np.random.default_rng(0).standard_normal((1_000_000, 2))).astype("float32")
    for style in {*registration(fit.keywords["backend"]).styles} & {"tuned", "vectorized"}:
        result = fit(X, (X - 1e4) @ [2, -1], dtype="float32", style=style)
        assert_allclose(parameters(result), [2, -1, -1e4], rtol=2e-6)


def test_constant_columns_leave_the_mean(fit):
    result = fit(np.column_stack([0 * K + 0.1, 0 * K + 3]), K)
    assert (parameters(result), result.rank) == ([0, 0, 49.5], 0)


def test_a_constant_target_is_the_intercept(fit):
    assert parameters(fit(np.column_stack([K, K * K]), 0 * K + 0.1)) == [0, 0, 0.1]


def test_one_row(fit):
    assert parameters(fit([[1, 2, 2]], [18])) == [0, 0, 0, 18]
    assert parameters(fit([[1, 2, 2]], [18], intercept=False)) == pytest.approx([2, 4, 4, 0])


def test_far_more_columns_than_rows(fit):
    """A matrix of features by features would take 320 GB."""
    random = np.random.default_rng(0)
    X, y = random.standard_normal((5, 200_000)), random.standard_normal(5)
    centred = X - X.mean(axis=0)
    result = fit(X, y)
    assert result.rank == 4
    expected = np.linalg.pinv(centred @ centred.T, 1e-10) @ y @ centred
    assert_allclose(result.coef, expected, atol=1e-12 * np.abs(expected).max())


def test_hundreds_of_features_over_several_tiles(fit):
    random = np.random.default_rng(0)
    X = random.integers(-9, 10, (3001, 270)).astype(float)
    coef = random.integers(1, 9, 270)
    assert_allclose(parameters(fit(X, X @ coef + 50)), [*coef, 50], rtol=1e-12)


def test_easy_data_pays_for_one_pass_only(fit):
    X = np.random.default_rng(0).standard_normal((100, 2))
    is_compiled = fit.keywords["backend"] == "numba"  # where refining is all but free
    expected = ("elimination", "refinement") if is_compiled else ("cholesky",)
    assert fit(X, X[:, 0] + np.sin(K) + 3).techniques == expected


def test_coefficients_that_overflow_are_an_error(fit):
    with pytest.raises(ValueError, match="too large for float64"):
        fit(K * 1e-300, K * 1e300)

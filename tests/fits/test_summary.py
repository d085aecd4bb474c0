import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import linbench


def exact_errors(X, y):
    """By Gauss-Jordan on fractions, rounded only at the square root."""
    A = np.array([[*map(Fraction, row), Fraction(1)] for row in np.asarray(X, float).tolist()])
    y, size = np.array(list(map(Fraction, np.asarray(y, float).tolist()))), A.shape[1]
    system = np.hstack([A.T @ A, np.eye(size, dtype=int).astype(object)])
    for pivot in range(size):
        system[pivot] /= system[pivot, pivot]
        for row in set(range(size)) - {pivot}:
            system[row] -= system[row, pivot] * system[pivot]
    inverse = system[:, size:]
    residuals = y - A @ (inverse @ (A.T @ y))
    return np.sqrt((inverse.diagonal() * (residuals @ residuals) / (len(y) - size)).astype(float))


def test_longley_to_ten_digits(backend):
    X, y = linbench.dataset("longley")
    summary = linbench.fit(X, y, backend=backend).summary()
    assert list(summary.index) == [*X.columns, "(intercept)"]
    assert list(summary.columns) == ["coef", "std_err", "t", "p", "low", "high"]
    np.testing.assert_allclose(summary.std_err, exact_errors(X, y), rtol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_close_fits_offsets_and_units_keep_their_digits(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(30, 3)) + 3 * random.normal(size=(30, 1))
    y = X @ [1, -2, 3] + 10.0 ** -(seed % 6) * random.normal(size=30)
    X = (X + random.choice([0, 1000], 3)) * 10.0 ** random.choice([-70, 0, 3, 70], 3)
    np.testing.assert_allclose(linbench.fit(X, y).summary().std_err, exact_errors(X, y), rtol=1e-8)


@pytest.mark.parametrize(("rows", "features", "digits"), [(50_000, 5, 6), (4000, 450, 3)])
@pytest.mark.parametrize("noise", [1, 1e-7])
def test_large_tables(rows, features, digits, noise):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)) + 0.3 * random.normal(size=(rows, 1)) + 2
    y = X @ random.normal(size=features) + noise * random.normal(size=rows)
    expected = sm.OLS(y, sm.add_constant(X, prepend=False)).fit(method="qr").bse
    np.testing.assert_allclose(linbench.fit(X, y).summary().std_err, expected, rtol=10.0**-digits)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("file", "target"), [("Advertising", "sales"), ("Auto", "mpg"), ("winequality-red", "quality")]
)
def test_the_real_files_match_statsmodels(shared_data, file, target, weighted, intercept):
    X, y = linbench.dataset(shared_data / "real" / f"{file}.csv", target=target)
    weights = np.arange(len(y)) % 4 * 2.5 if weighted else np.ones(len(y))
    kept, design = weights > 0, sm.add_constant(X, prepend=False) if intercept else X
    theirs = sm.WLS(y[kept], design[kept], weights[kept]).fit(method="qr")
    expected = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()]
    fit = linbench.fit(X, y, weights=weights if weighted else None, intercept=intercept)
    np.testing.assert_allclose(fit.summary(), np.column_stack(expected), rtol=1e-7, atol=1e-300)


def test_each_target_has_its_own():
    X, y = linbench.dataset("linnerud")
    summary = linbench.fit(X, y).summary()
    for name in y:
        pd.testing.assert_frame_equal(summary.loc[name], linbench.fit(X, y[name]).summary())


@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
@pytest.mark.parametrize(
    ("X", "options", "reason"),
    [
        ([1, 2, 3, 5], {"method": linbench.SGD()}, "SGD"),
        ([1, 2, 3, 5], {"l2": 0.1}, "penalty"),
        ([1, 2, 3, 5], {"loss": "logistic"}, "classifier"),
        ([[1, 2], [2, 4], [3, 6], [5, 10]], {}, "dependent columns"),
        (np.eye(4)[:, :3], {}, "more rows than parameters"),
    ],
)
def test_where_they_are_not_defined(X, options, reason):
    with pytest.raises(ValueError, match=reason):
        linbench.fit(X, [0, 1, 0, 1], **options).summary()


def test_the_command(cli):
    rows = json.loads(cli("fit", "--data=coins", "--summary", "--json").stdout)["summary"]
    assert rows[0]["std_err"] == pytest.approx(0.08**0.5) and rows[1]["term"] == "(intercept)"
    assert "0.282843" in cli("fit", "--data=coins", "--summary").stdout
    assert "not defined under a penalty" in cli("fit", "--data=coins", "--summary", "--l2=1").stdout

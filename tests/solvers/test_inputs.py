import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linbench
from linbench import SGD, ClosedForm
from linbench.workers.work import VectorAdd, from_json, to_json

X = np.array([[1.0, 5], [2, 3], [3, 4], [4, 0]])
Y = X @ [2, -1] + 3
METHODS = [ClosedForm(), SGD(), SGD(lr=0.01, epochs=1, standardize=False, history=False, clip=1)]


def spoiled(values, value):
    values = values.copy()
    values.flat[2] = value
    return values


@pytest.mark.parametrize(
    ("features", "target", "message"),
    [
        (spoiled(X, np.nan), Y, "X has NaN .* row 1, column 0"),
        (spoiled(X, -np.inf), Y, "X has infinity"),
        (X, spoiled(Y, np.nan), "y has NaN .* row 2"),
        (X, spoiled(Y, np.inf), "y has infinity"),
        (X, Y[:3], "X has 4 rows but y has 3"),
        (X[:0], Y[:0], "no rows"),
        (X[:, :0], Y, "no feature columns"),
        (X, X[None], "y must have a column for each target"),
        (X[None], Y, "rows by features"),
        (3.0, 4.0, "rows by features"),
        (X * 1j, Y, "real numbers"),
        ([["a", "b"]] * 4, Y, "real numbers"),
        ([[1, 2], [3]], [1, 2], "real numbers"),
        ([[1, None]] * 4, Y, "X has NaN"),
        (np.ma.masked_equal(X, 3), Y, "masked"),
        (list(np.ma.masked_equal(X, 3)), Y, "masked"),
        (X, list(np.ma.masked_equal(Y, 4)), "masked"),
        ([[1.0, np.datetime64("NaT")]] * 4, Y, "real numbers.*datetime64"),
        ([[1.0, np.timedelta64("NaT")]] * 4, Y, "real numbers.*timedelta64"),
        ([[1.0, pd.NaT]] * 4, Y, "real numbers.*NaT"),
        (np.array([[1.0, "2"]] * 4, object), Y, "real numbers.*str"),
        (2**60 + 300 * np.arange(4), Y, "X has whole numbers.*subtract"),
        ([[0.5, 2**60 + 300 * k] for k in range(4)], Y, "X has whole numbers.*subtract"),
        (X, [2**70 + k for k in range(4)], "y has whole numbers.*subtract"),
        (X, pd.Series([1, pd.NA, 3, 4], dtype="Int64"), "y has NaN"),
        (X, pd.Series([True, pd.NA, True, False], dtype="boolean"), "y has NaN"),
        (pd.DataFrame({"a": Y, "town": list("wxyz")}), Y, "column 'town'"),
        (pd.DataFrame({"a": pd.array([1, None, 3, 4]), "b": Y}), Y, "X has NaN"),
    ],
)
def test_bad_data_is_named(backend, features, target, message):
    for method in METHODS:
        with pytest.raises(ValueError, match=message):
            linbench.fit(features, target, method, backend=backend)


def test_large_whole_numbers_are_fitted_where_their_differences_survive():
    nanoseconds = 1_700_000_000_123_456_789 + 3_600_000_000_007 * np.arange(24)
    assert linbench.fit(nanoseconds, np.arange(24)).coef == pytest.approx(1 / 3.6e12, rel=1e-9)
    with pytest.raises(ValueError, match="float32 cannot hold"):
        linbench.fit(1_700_000_000 + np.arange(100), range(100), dtype="float32")


def test_a_value_too_large_for_float32_is_named():
    with pytest.raises(ValueError, match="too large for float32"):
        linbench.fit(spoiled(X, 1e39), Y, dtype="float32")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "tensorflow"}, "unknown backend 'tensorflow'; choose from numpy"),
        ({"style": "module"}, "numpy has no style 'module'"),
        ({"dtype": "float16"}, "dtype must be"),
        ({"device": "tpu"}, "device must be"),
        ({"method": "sgd"}, "method must be"),
        ({"method": SGD(init=[1])}, "init has 1 values"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        linbench.fit(X, Y, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("lr", value) for value in (0, -1, np.nan, np.inf, "0.1", True)],
        *[("batch_size", 0), ("batch_size", 2.5), ("epochs", 0), ("seed", -1), ("seed", None)],
        *[("clip", 0), ("tol", -1), ("shuffle", "no"), ("optimizer", "lion"), ("init", [np.nan])],
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        SGD(**{name: value})


def test_lists_integers_and_frames_are_accepted(backend):
    for features, target in [
        (X.tolist(), Y.tolist()),
        (X.astype("int8"), Y.astype("int64")[:, None]),
        (X.astype(">f8"), Y.astype("float16")),
        (pd.DataFrame({"a": X[:, 0], "b": X[:, 1].astype(int)}), pd.Series(Y)),
    ]:
        result = linbench.fit(features, target, backend=backend)
        assert [*result.coef, result.intercept] == [2, -1, 3]


def test_predict_matches_columns_by_name_and_checks_its_input():
    frame = pd.DataFrame(X, columns=["a", "b"])
    result = linbench.fit(frame, Y)
    assert_allclose(result.predict(frame[["b", "a"]]), Y)
    assert_allclose(result.predict([1, 5]), [0])
    for rows, message in [(frame[["a"]], "lacks"), (X.T, "4 features"), (X * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=message):
            result.predict(rows)


@pytest.mark.parametrize(
    "work", [ClosedForm(), VectorAdd(), SGD(lr=np.float32(1), init=np.ones(2))]
)
def test_methods_survive_json(work):
    assert from_json(json.loads(json.dumps(to_json(work)))) == work


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lr": [0.1, 0.2], "epochs": 3}, "2 rates; it needs one for each of 3 epochs"),
        ({"lr": []}, "0 rates"),
        ({"lr": [0.1, -1]}, "each lr"),
        ({"momentum": 1}, "momentum"),
        ({"betas": 0.9}, "betas"),
        ({"betas": (0.9, 1)}, "betas"),
        ({"eps": 0}, "eps"),
        ({"weight_decay": -1}, "weight_decay"),
    ],
)
def test_a_bad_recipe_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        SGD(**settings)


def test_a_setting_that_the_optimizer_does_not_read_is_reported():
    with pytest.warns(linbench.FitWarning, match="sgd does not use momentum"):
        linbench.fit(X, Y, SGD(0.1, epochs=1, momentum=0.5))

"""DataFrames and other tables with names, as `fit` and `predict` take them."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linbench
from linbench.datasets.files import read_file

X = pd.DataFrame({"a": [1.0, 2, 4, 7], "b": [1.0, 0, 3, 2]})
y = 2 * X.a - X.b + 5
SIZES = [1.0, 2, 4, 7, 3, 5, 8, 6]
SIDES = ["west", "east", None, "west", "east", None, "west", "east"]
PRICES = [
    2 * size + {"east": 1, "west": 4, None: 9}[side]
    for size, side in zip(SIZES, SIDES, strict=True)
]


class ArrowTable:
    """All that linbench asks of a pyarrow.Table."""

    column_names = ()

    def __init__(self, columns):
        self.__arrow_c_stream__ = pl.DataFrame(columns).__arrow_c_stream__


TABLES = [pd.DataFrame, pl.DataFrame, ArrowTable]


def test_one_row_of_a_frame_is_matched_by_name():
    assert linbench.fit(X, y).predict(X.iloc[2][::-1]) == pytest.approx([10])
    assert linbench.fit(X[["a"]], 2 * X.a).predict(X[["a"]].iloc[2]) == pytest.approx([8])


@pytest.mark.parametrize("labels", [[3, 2, 1, 0], [2, 9, 1, 0], [7, 8, 3, 0]])
def test_shared_labels_in_another_order_are_refused(labels):
    for call in (linbench.fit, linbench.check):
        with pytest.raises(ValueError, match="different orders"):
            call(X, y.set_axis(labels))


@pytest.mark.parametrize(
    ("rows", "targets"), [("abcd", "wxyz"), ("abcd", "bcde"), ("aaab", "aabb"), ("dbca", "bcae")]
)
def test_a_lagged_or_unrelated_index_pairs_by_position(rows, targets):
    fit = linbench.fit(X.set_axis(list(rows)), y.set_axis(list(targets)))
    assert fit.coef == pytest.approx([2, -1])


@pytest.mark.parametrize("table", TABLES)
def test_text_is_encoded_as_in_a_file_and_again_for_predictions(table, tmp_path):
    fit = linbench.fit(table({"size": SIZES, "side": SIDES}), PRICES)
    pl.DataFrame({"size": SIZES, "side": SIDES, "y": PRICES}).write_csv(tmp_path / "a.csv")
    assert fit.features == read_file(tmp_path / "a.csv", "y").features
    assert fit.features == ("size", "side=west", "side=(missing)")
    assert [*fit.coef, fit.intercept] == pytest.approx([2, 3, 8, 1])

    fit = pickle.loads(pickle.dumps(fit))
    for other in TABLES:
        new = other({"extra": ["x", "y"], "side": ["West", None], "size": [10, 0]})
        assert fit.predict(new) == pytest.approx([24, 9])
        with pytest.raises(ValueError, match="column 'side' has 'north'"):
            fit.predict(other({"side": ["north"], "size": [1]}))
    assert fit.predict(pd.Series({"side": "west", "size": 1})) == pytest.approx([6])


@pytest.mark.parametrize("intercept", [True, False])
def test_a_categorical_of_whole_numbers_is_one_hot_encoded(backend, intercept):
    codes = pd.Categorical([10115, 80331, 20095] * 2, [99999, 80331, 20095, 10115])
    target = [5, 1, 9] * 2
    fit = linbench.fit(pd.DataFrame({"zip": codes}), target, backend=backend, intercept=intercept)
    assert fit.features == ("zip=10115", "zip=20095", "zip=80331")[intercept:]
    assert fit.predict(pd.DataFrame({"zip": [20095.0, 10115]})) == pytest.approx([9, 5])


def test_a_bare_categorical_is_encoded_too():
    codes = pd.Categorical([10115, 20095, 80331] * 2)
    for features in (codes, pd.CategoricalIndex(codes)):
        assert linbench.fit(features, [1, 6, -1] * 2).coef == pytest.approx([5, -2])
    with pytest.raises(ValueError, match="column 'p'.*Period"):
        linbench.fit(pd.DataFrame({"p": pd.period_range("2020", periods=4, freq="M")}), y)


def test_merged_spellings_are_reported():
    with pytest.warns(linbench.FitWarning, match="took 'EAST'"):
        linbench.fit(pd.Series(["east", "west", "EAST", "west", "east"], name="s"), range(5))


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["Ann", "Bo", "Cy", "Di"], "column 'c'.*free text"),
        (["1.5", "?", "2", "1.5"], "column 'c'.*numbers as text"),
        (np.arange(4).astype("datetime64[D]"), "column 'c'.*datetime64"),
        (2**60 + 100 * np.arange(4), "column 'c'.*subtract"),
        ([1, None, 3, 4], "NaN"),
    ],
)
def test_what_is_no_feature_is_refused(table, cells, message):
    with pytest.raises(ValueError, match=message):
        linbench.fit(table({"a": X.a.to_numpy(), "c": cells}), y.to_numpy())


@pytest.mark.parametrize("table", TABLES)
def test_predict_matches_any_table_by_name(table):
    fit = linbench.fit(table(X.to_dict("list")), y)
    for other in TABLES:
        assert fit.predict(other({"b": [3], "a": [Decimal(4)]})) == pytest.approx([10])
        with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
            fit.predict(other({"a": [1], "c": [2]}))
    assert fit.predict(pl.Series([4, 3])) == pytest.approx([10])


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
@pytest.mark.parametrize("features", [X.a, X[["a"]], pl.Series("a", X.a.to_numpy())])
def test_a_single_column_must_have_the_fitted_name(features, series):
    def column(name):
        return series([1, 2]).rename(name) if name else series([1, 2])

    fit = linbench.fit(features, 2 * X.a)
    assert fit.predict(column("a")) == pytest.approx([2, 4])
    assert fit.predict(column(None)) == pytest.approx([2, 4])
    with pytest.raises(ValueError, match="lacks"):
        fit.predict(column("b"))

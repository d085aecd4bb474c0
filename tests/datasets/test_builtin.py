import numpy as np
import pytest

import linbench
from linbench.datasets.builtin import BUILT_IN, generate
from linbench.datasets.names import pick_columns
from linbench.datasets.preparation import hold_out, polynomial
from linbench.datasets.source import Source


@pytest.mark.parametrize(
    ("name", "answer", "within"),
    [
        ("line", [2.02758653, 4.65437429], 1e-8),
        ("plane", [2, -3.4, 4.2], 1e-3),
        ("coins", [2.2, 0], 1e-14),
    ],
)
def test_textbook_sets_have_their_answers(name, answer, within):
    data = BUILT_IN[name]()
    fit = linbench.fit(data.X, data.y)
    assert [*fit.coef, fit.intercept] == pytest.approx(answer, abs=within)


def test_the_generator_gives_the_conditioning_rank_and_noise_asked_for():
    assert np.linalg.cond(generate(5000, 8, condition=1e8).X) == pytest.approx(1e8, rel=0.1)
    assert np.linalg.matrix_rank(generate(100, 8, rank=3).X) == 3
    data = Source("generated:rows=1e4,features=3,noise=2").load()
    assert np.std(linbench.fit(data.X, data.y).predict(data.X) - data.y) == pytest.approx(
        2, rel=0.03
    )
    assert generate(seed=1).digest == generate(seed=1).digest != generate(seed=2).digest


@pytest.mark.parametrize("seed", range(5))
def test_a_split_is_seeded_and_loses_no_row(seed):
    data = generate(37, 2)
    split = hold_out(data, 0.2, seed)
    assert len(split.held_out[1]) == 7
    assert sorted([*split.y, *split.held_out[1]]) == sorted(data.y)
    assert split.digest == hold_out(data, 0.2, seed).digest != hold_out(data, 0.2, seed + 1).digest


def test_polynomial_features_are_named_products():
    data = polynomial(BUILT_IN["housing"](), 2)
    assert data.features == ("area", "age", "area^2", "area*age", "age^2")
    assert list(data.X[1]) == [68, 21, 68 * 68, 68 * 21, 21 * 21]
    with pytest.raises(ValueError, match="more than"):
        polynomial(generate(features=50), 9)


def test_columns_of_a_built_in_set_can_be_chosen():
    data = Source("housing", target="AGE", drop=("price",)).load()
    assert (data.features, data.target, data.y[0]) == (("area",), "age", 31)


def test_commas_separate_names_unless_a_name_has_them():
    assert pick_columns(["a", "b", "c, d"], ["B, a", "c, d"]) == ["b", "a", "c, d"]


def test_correlated_data_has_its_traits_on_any_number_of_cores(monkeypatch):
    spec = Source("correlated:rows=7e4,features=3,correlation=0.5,offset=10,decimals=2,intercept=0")
    data = spec.load()
    assert np.corrcoef(data.X.T)[0, 1:] == pytest.approx(0.5, abs=0.02)
    assert data.X.mean(axis=0) / data.X.std(axis=0) == pytest.approx(10, rel=0.02)
    assert (data.X.round(2) == data.X).all()
    monkeypatch.setattr("linbench.tiles.usable_cores", lambda: 1)
    assert spec.load().digest == data.digest


def test_resampling_draws_whole_rows_and_keeps_every_class(cli):
    small, large = Source("housing").load(), Source("housing", resample=500).load()
    rows = np.column_stack([large.X, large.y])
    assert len(rows) == 500
    assert np.array_equal(
        np.unique(rows, axis=0), np.unique(np.column_stack([small.X, small.y]), axis=0)
    )
    assert "training   1,000" in cli("fit", "--data=housing", "--resample=1e3").stdout
    with pytest.raises(ValueError, match="drew no row of the class"):
        Source("wine", resample=2).load()

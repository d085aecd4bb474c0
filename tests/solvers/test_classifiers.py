import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import linbench
from linbench import MLP, SGD, ClosedForm, FitWarning
from linbench.datasets import builtin
from linbench.models.objective import Objective
from linbench.reference.verdicts import Judge
from linbench.solvers.methods import Rule
from linbench.solvers.registry import registration

pytestmark = pytest.mark.filterwarnings("error::linbench.FitWarning")
X = np.array([0.0, 1, 2, 3, 4, 5])


def assert_optimal(fit, X, y, weights=None, label=None):
    judge = Judge(X, y, fit.objective, weights)
    reached = judge.problem.value([np.column_stack(fit.layers[0])])
    assert reached <= 1.01 * judge.problem.value(judge.optimum), label


@pytest.mark.parametrize("l2", [1, 1e-3])
@pytest.mark.parametrize("name", builtin.CLASSIFICATION)
def test_the_defaults_reach_the_optimum_on_real_data(name, l2):
    data = builtin.BUILT_IN[name]()
    fit = linbench.fit(data.X, data.y, loss=builtin.CLASSIFICATION[name], l2=l2)
    assert_optimal(fit, data.X, data.y)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_defaults_on_every_backend(fit, dtype):
    data = builtin.breast_cancer()
    assert_optimal(fit(data.X, data.y, loss="logistic", l2=1e-3, dtype=dtype), data.X, data.y)


@pytest.mark.parametrize("optimizer", Rule.__members__)
def test_the_defaults_on_awkward_data(require, optimizer):
    require("numba")
    warnings.filterwarnings("ignore", ".*no optimum")
    for seed in range(12):
        random = np.random.default_rng([seed, Rule[optimizer]])
        rows, features, classes = (
            random.choice([20, 200, 2000]),
            random.integers(1, 30),
            random.integers(2, 5),
        )
        Z = random.standard_t(random.choice([2, 30]), (rows, features))
        Z += random.choice([0, 30]) * random.normal(size=(rows, 1))
        Z[:, 0] = random.choice([Z[:, 0], Z[:, -1], np.arange(rows) % 97 == 3])
        logits = Z / (Z.std(axis=0) + 0.1) @ random.normal(
            size=(features, classes)
        ) + random.normal(0, 2, classes)
        y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        y[:classes] = range(classes)
        Z = (Z + random.choice([0, 1000], features)) * 10.0 ** random.integers(-3, 4, features)
        weights = random.lognormal(size=rows) if seed % 3 == 0 else None
        terms = "logistic" if classes == 2 else "softmax", random.choice([0, 1e-4, 1]), weights
        fit = linbench.fit(
            Z, y, SGD(optimizer=optimizer), None, *terms, backend="numba", intercept=seed % 5 > 0
        )
        if fit.status != "separable":
            assert_optimal(fit, Z, y, weights, seed)
        else:
            assert (fit.predict(Z) == y).all()


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("method", [None, SGD(lr=1, epochs=50)])
def test_separable_classes_have_no_optimum_and_the_fit_says_so(loss, method):
    with pytest.warns(FitWarning, match="separable"):
        fit = linbench.fit(X, X > 2, method, loss=loss)
    assert fit.predict(X).tolist() == [False] * 3 + [True] * 3
    assert not linbench.fit(X, X > 2, method, loss=loss, l2=0.1).warnings


def test_labels_may_be_text_and_logistic_is_for_the_later_one(backend):
    y = ["yes", "yes", "no", "yes", "no", "no"]
    for labels in (y, np.array(y), pd.Series(y), pd.Series(y, dtype="category")):
        fit = linbench.fit(X, labels, loss="logistic", backend=backend)
        assert fit.classes.tolist() == ["no", "yes"] and fit.coef.shape == (1,) and fit.coef[0] < 0
        assert fit.predict([-9, 9]).tolist() == ["yes", "no"]
    chance = 1 / (1 + np.exp(-(X * fit.coef + fit.intercept)))
    assert_allclose(fit.predict_proba(X), np.column_stack([1 - chance, chance]))


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_any_logit_keeps_the_loss_finite(backend, loss, dtype):
    init = [1e5] if loss == "logistic" else [0, 1e5]
    method = SGD(lr=1, epochs=1, init=init, standardize=False)
    for style in registration(backend).styles:
        options = {"backend": backend, "style": style, "dtype": dtype, "intercept": False}
        fit = linbench.fit([-1, 1, 2], [1, 0, 1], method, loss=loss, **options)
        margin = 1e5 - len(init) * 2 / 3  # two of the three rows are wrong by all of it
        assert fit.losses == pytest.approx([margin * 2 / 3], rel=2e-7), style
    assert fit.predict_proba([-1, 1]).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1] * 6, {}, "only one class, 1"),
        (X / 4, {}, "continuous"),
        ([0, 1, 2] * 2, {"loss": "logistic"}, "has 3; use softmax"),
        (["a", "b", None] * 2, {}, "missing label at row 2"),
        (["a", "b", np.nan] * 2, {}, "missing label at row 2"),
        ([0, 1, np.inf] * 2, {}, "continuous"),
        (["a", 1] * 3, {}, "mixes text and numbers"),
        (np.eye(6), {}, "one column of labels"),
        ([0, 1] * 2, {}, "X has 6 rows but y has 4"),
        ([0, 1] * 3, {"method": ClosedForm()}, "has a closed form"),
        (X, {"method": ClosedForm(), "loss": "squared", "model": MLP()}, "has a closed form"),
        ([0, 1] * 3, {"loss": "hinge"}, "unknown loss 'hinge'"),
        ([0, 1] * 3, {"model": "mlp"}, "model must be"),
    ],
)
def test_bad_input_is_named(y, options, message):
    for call in (linbench.fit, linbench.check):
        with pytest.raises(ValueError, match=message):
            call(X, y, **{"loss": "softmax", **options})


def test_prices_are_no_labels_and_an_infinite_feature_is_named():
    with pytest.raises(ValueError, match="continuous, with 100 distinct"):
        linbench.fit(range(100), range(1000, 1100), loss="softmax")
    with pytest.raises(ValueError, match="X has infinity"):
        linbench.fit(
            [0, 1, np.inf], [0, 1, 1], SGD(0.1, standardize=False), MLP(2, "tanh"), "logistic"
        )
    with pytest.raises(ValueError, match="has probabilities"):
        linbench.fit(X, X).predict_proba(X)


def test_check_covers_a_classifier():
    data = builtin.wine()
    labels = np.array(data.classes)[data.y.astype(int)]
    cases = linbench.check(data.X, labels, None, MLP((3,)), "softmax", backend=["numpy"])
    assert set(cases.verdict) == {"agree"} and set(cases.method) == {"sgd"}
    assert Objective.from_json(cases.settings[0]) == Objective.of(MLP((3,)), "softmax")


@pytest.mark.parametrize("name", ["numpy", "torch", "mxnet"])
def test_one_class_apart_from_the_rest_has_no_optimum_either(require, name):
    require(name)
    X, y = load_iris(return_X_y=True)
    with pytest.warns(linbench.FitWarning, match="one class is separable"):
        fit = linbench.fit(X, y, SGD(lr=0.5, epochs=10), loss="softmax", backend=name)
    assert (fit.predict(X) != y).any()
    overlapping = np.append(y[:50], np.arange(100) % 3)
    assert not linbench.fit(X, overlapping, SGD(lr=0.5, epochs=10), loss="softmax").warnings


def test_a_flat_valley_is_followed_to_its_end():
    X, y = load_iris(return_X_y=True)
    rows = np.random.default_rng(5).permutation(150)[:75]
    y[rows[0]] = 3
    with pytest.warns(linbench.FitWarning, match="no optimum"):
        fit = linbench.fit(X[rows], y[rows], loss="softmax")
    assert_optimal(fit, X[rows], y[rows])
    assert "extrapolation" in fit.techniques


@pytest.mark.parametrize("name", ["fair", "spector", "randhie"])
def test_default_coefficients_are_far_within_their_standard_errors(name):
    data = getattr(sm.datasets, name).load_pandas()
    X, y = data.exog.to_numpy(float), data.endog.to_numpy() > 0
    theirs = sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    errors = linbench.fit(X, y, loss="logistic").coef - theirs.params[1:]
    assert (abs(errors) < 0.02 * theirs.bse[1:]).all()


def test_a_penalty_on_columns_of_small_units_does_not_stall_the_default_rate():
    data = builtin.breast_cancer()
    fits = [linbench.fit(data.X, data.y, SGD(epochs=n), None, "logistic", 1.0) for n in (None, 50)]
    assert fits[1].losses[-1] < 1.5 * fits[0].losses[-1]


@pytest.mark.parametrize("far", 10.0 ** np.arange(2, 12))
@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_a_far_outlier_does_not_hide_its_column(loss, far):
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 3))
    y = (X[:, :2] + random.gumbel(size=(1000, 2))).argmax(axis=1)
    X[np.argmax(y == 0), 0] = 50  # already so far on its own side that it has no loss
    judge = Judge(X.copy(), y, Objective.of(loss=loss, l2=1e-4))
    X[np.argmax(y == 0), 0] = far
    fit = linbench.fit(X, y, loss=loss, l2=1e-4)
    reached = judge.problem.value([np.column_stack(fit.layers[0])])
    assert reached <= 1.01 * judge.problem.value(judge.optimum)
    assert fit.losses[-1] == pytest.approx(reached)

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import linbench
from linbench import MLP, SGD, FitWarning, Newton
from linbench.datasets import builtin
from linbench.reference.verdicts import Judge
from linbench.solvers.newton import hessian

pytestmark = pytest.mark.filterwarnings("error::linbench.FitWarning")


def noisy_classes(rows, classes, features=3):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)) + random.normal(size=(rows, 1))
    logits = X @ random.normal(size=(features, classes)) + random.gumbel(size=(rows, classes))
    return X, logits.argmax(axis=1)


def verdict(fit, X, y, weights=None):
    return Judge(X, y.astype(X.dtype), fit.objective, weights).judge(Newton(), fit).verdict


@pytest.mark.parametrize("dtype, within", [("float64", 1e-8), ("float32", 1e-4)])
@pytest.mark.parametrize("name", ["breast_cancer", "wine"])
def test_every_backend_finds_scikit_learns_optimum(fit, name, dtype, within):
    data = builtin.BUILT_IN[name]()
    weights = 1.0 + np.arange(len(data.y)) % 3
    theirs = LogisticRegression(C=100 / weights.sum(), solver="newton-cholesky", tol=1e-13)
    expected = theirs.fit(data.X, data.y, weights).predict_proba(data.X)
    loss = builtin.CLASSIFICATION[name]
    ours = fit(data.X, data.y, Newton(), loss=loss, l2=0.01, weights=weights, dtype=dtype)
    assert_allclose(ours.predict_proba(data.X), expected, atol=within, rtol=0)


def test_without_a_penalty_it_matches_statsmodels_on_a_real_table():
    data = builtin.BUILT_IN["rand"]()
    expected = sm.Logit(data.y > 0, sm.add_constant(data.X)).fit(disp=0, tol=1e-13).params
    fit = linbench.fit(data.X, data.y > 0, Newton(), loss="logistic")
    assert_allclose([fit.intercept, *fit.coef], expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(60))
def test_awkward_problems(seed):
    warnings.filterwarnings("ignore", ".*no optimum")
    random = np.random.default_rng(seed)
    rows, features, classes = random.choice([8, 200, 9000]), *random.integers([1, 2], [16, 5])
    Z = random.standard_t(random.choice([1, 30]), (rows, features))
    Z += random.choice([0, 3000]) * random.normal(size=(rows, 1))
    Z[:, 0] = random.choice([Z[:, 0], Z[:, -1], np.arange(rows) == 5, np.ones(rows)])
    logits = Z / (Z.std(axis=0) + 0.1) @ random.normal(size=(features, classes))
    y = (random.choice([1, 10]) * logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    y[:classes] = range(classes)
    X = (Z + random.choice([0, 100])) * 10 ** random.uniform(-4, 4, features)
    weights = random.lognormal(0, 3, rows) if seed % 3 == 0 else None
    loss, l2 = "logistic" if classes == 2 else "softmax", random.choice([0, 1e-10, 1e-4, 1])
    fit = linbench.fit(X, y, Newton(), None, loss, l2, weights, intercept=seed % 5 > 0)
    assert verdict(fit, X, y, weights) == "agree"


@pytest.mark.parametrize("flaw", ["no weight", "one class", "the opposite"])
def test_a_sample_that_misleads_costs_only_time(flaw):
    X, y = noisy_classes(16_000, 2)
    weights = np.ones(len(y))
    if flaw == "no weight":
        weights[::8] = 0
    else:
        y[::8] = 0 if flaw == "one class" else 1 - y[::8]
    fit = linbench.fit(X, y, Newton(), loss="logistic", weights=weights)
    assert verdict(fit, X, y, weights) == "agree"


def test_tiles_do_not_change_the_fit(monkeypatch):
    X, y = noisy_classes(500, 3)
    options = {"loss": "softmax", "weights": 1.0 + np.arange(500) % 3}
    whole = linbench.fit(X, y, Newton(), **options)
    monkeypatch.setattr(hessian, "TILE_VALUES", 12 * 70)
    assert_allclose(linbench.fit(X, y, Newton(), **options).coef, whole.coef, rtol=1e-11)
    assert_allclose(whole.coef.sum(axis=0), 0, atol=1e-10)


def test_separable_classes_stop_it_with_a_warning():
    with pytest.warns(FitWarning, match="separable"):
        fit = linbench.fit([0.0, 1, 2, 3], list("aabb"), Newton(), loss="logistic")
    assert fit.status == "separable" and fit.predict([0.0, 3]).tolist() == ["a", "b"]


def test_the_judge_sees_an_error_in_the_fourth_digit():
    X, y = noisy_classes(500, 2)
    fit = linbench.fit(X, y, Newton(), loss="logistic")
    ((weight, bias),) = fit.layers
    assert verdict(fit, X, y) == "agree"
    for wrong in (weight * 1.001, weight * np.nan):
        assert verdict(replace(fit, layers=[(wrong, bias)]), X, y) == "disagree"


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named(bad):
    X, y = noisy_classes(50, 2)
    X[7, 1] = bad
    with pytest.raises(ValueError, match="row 7"):
        linbench.fit(X, y, Newton(), loss="logistic")


def test_it_refuses_what_it_is_not_for():
    X, y = noisy_classes(50, 2)
    for options in ({}, {"loss": "logistic", "model": MLP((3,))}):
        with pytest.raises(ValueError, match="for a linear model with the logistic or softmax"):
            linbench.fit(X, y, Newton(), **options)
    with pytest.raises(ValueError, match="no style 'module' for newton"):
        linbench.fit(X, y, Newton(), loss="logistic", backend="torch", style="module")
    with pytest.raises(ValueError, match="not on newton"):
        linbench.check(X, y, "newton", loss="logistic", solver=lambda X, y, method: 0)


@pytest.mark.parametrize("backend", ["numpy", "mxnet"])
def test_the_classifier_uses_it_unless_the_model_is_too_large(require, backend):
    require(backend)
    assert linbench.Classifier(backend=backend).fit(*noisy_classes(50, 2)).fit_.method == "newton"
    X, y = noisy_classes(20, 2, features=4000)
    with pytest.raises(ValueError, match="at most 4,000 parameters, and this model has 4,001"):
        linbench.fit(X, y, Newton(), loss="logistic", backend=backend)
    assert linbench.Classifier(l2=1, backend=backend).fit(X, y).fit_.method == "sgd"


def test_the_classifier_leaves_a_given_method_alone():
    assert linbench.Classifier(method=SGD()).fit(*noisy_classes(50, 2)).fit_.method == "sgd"


def test_a_saved_fit_names_its_method(tmp_path):
    X, y = noisy_classes(50, 3)
    fit = linbench.fit(X, y, Newton(), loss="softmax", l2=0.1)
    fit.save(tmp_path)
    loaded = linbench.load_fit(tmp_path)
    assert json.loads((tmp_path / "fit.json").read_text())["method"] == "newton"
    assert loaded.title == "y (Newton's method)"
    assert_allclose(loaded.predict_proba(X), fit.predict_proba(X), rtol=1e-14)


def test_check_holds_it_against_the_reference():
    cases = linbench.check(method=Newton(), loss="softmax", l2=0.01, backend="numpy")
    assert len(cases) == len(builtin.CLASSIFICATION)
    assert set(cases.verdict) == {"agree"} and set(cases.method) == {"newton"}
    assert cases.digits.min() > 12


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("dtype, far", [("float32", 1e7), ("float64", 1e12), ("float64", 1e18)])
def test_a_far_outlier_on_its_own_side_changes_nothing(fit, dtype, far, classes):
    X, y = noisy_classes(1000, classes)
    loss = "logistic" if classes == 2 else "softmax"
    expected = linbench.fit(X, y, Newton(), loss=loss, l2=1e-3 * 1001 / 1000)
    outlier = [[far, 0, 0]]
    X, y = np.vstack([X, outlier]), np.append(y, expected.predict(outlier))
    found = fit(X, y, Newton(), loss=loss, l2=1e-3, dtype=dtype)
    assert_allclose(found.coef, expected.coef, atol=1e-4 if dtype == "float32" else 1e-8)
    assert found.objective.l2 == 1e-3


def test_far_outliers_on_both_sides_silence_only_their_own_column():
    X, y = noisy_classes(1000, 2)
    expected = linbench.fit(X[:, 1:], y, Newton(), loss="logistic")
    outliers = [[1e12, 0, 0], [-1e12, 0, 0], [0, 1e12 * np.sign(expected.coef[0]), 0]]
    found = linbench.fit(np.vstack([X, outliers]), [*y, 1, 1, 1], Newton(), loss="logistic")
    assert_allclose(found.coef, [0, *expected.coef], atol=0.01)


def test_the_classifier_descends_in_a_style_that_newton_lacks():
    assert linbench.Classifier(style="vectorized").fit(*noisy_classes(50, 2)).fit_.method == "sgd"

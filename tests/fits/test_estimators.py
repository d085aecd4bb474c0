import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import linbench


@pytest.mark.filterwarnings("ignore::linbench.FitWarning", "ignore:Skipping check")
@pytest.mark.parametrize("estimator", [linbench.Regressor, linbench.Classifier])
def test_scikit_learns_own_checks(estimator):
    statuses = [check["status"] for check in check_estimator(estimator())]
    assert statuses.count("passed") > 55 and set(statuses) <= {"passed", "skipped"}


def test_the_regressor_is_ridge_on_any_backend(backend):
    X, y = linbench.dataset("diabetes")
    weights = 1 + np.arange(len(y)) % 3
    ours = linbench.Regressor(l2=0.01, backend=backend).fit(X, y, sample_weight=weights)
    theirs = Ridge(0.01 * weights.sum()).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-9)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    assert list(ours.feature_names_in_) == list(X.columns)


@pytest.mark.parametrize("name", ["breast_cancer", "wine"])
def test_the_classifier_is_logistic_regression(name):
    X, y = linbench.dataset(name)
    ours = make_pipeline(StandardScaler(), linbench.Classifier(l2=0.01)).fit(X, y)
    exact = LogisticRegression(C=100 / len(y), solver="newton-cholesky", tol=1e-10)
    theirs = make_pipeline(StandardScaler(), exact).fit(X, y)
    assert (
        list(ours.classes_) == list(theirs.classes_) and ours[-1].coef_.shape == exact.coef_.shape
    )
    losses = [
        log_loss(y, m.predict_proba(X)) + 0.01 * (m[-1].coef_ ** 2).sum() / 2
        for m in (ours, theirs)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=2e-3)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_a_search_over_a_table_with_text():
    X, y = linbench.dataset("diabetes")
    X = X.assign(sex=np.where(X.sex > X.sex.mean(), "one", "other"))
    search = GridSearchCV(linbench.Regressor(), {"l2": [0, 1e6]}).fit(X, y)
    assert (
        search.best_params_ == {"l2": 0}
        and "sex=other" in search.best_estimator_.fit_.summary().index
    )
    assert search.best_score_ == pytest.approx(cross_val_score(linbench.Regressor(), X, y).mean())
    with pytest.raises(ValueError, match="missing value"):
        search.predict(X.assign(bmi=np.nan))


def test_a_search_over_a_setting_of_the_method():
    estimator = linbench.Regressor(method=linbench.SGD(lr=0.01))
    search = GridSearchCV(estimator, {"method__epochs": [1, 30]}).fit(*linbench.dataset("plane"))
    assert search.best_estimator_.fit_.epochs == 30 and estimator.method.epochs is None


def test_weights_must_leave_two_classes(backend):
    with pytest.raises(ValueError, match="only one class has any weight"):
        linbench.fit([1, 2, 3], [0, 1, 1], loss="logistic", weights=[0, 1, 2], backend=backend)

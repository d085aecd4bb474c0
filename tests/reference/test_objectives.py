"""The reference against finite differences, scikit-learn and statsmodels; and faults against it."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge

import linbench
from linbench import MLP, SGD, ClosedForm, reference
from linbench.contract import DESCENT, OBJECTIVES, RECIPES, objective_problem, problem
from linbench.datasets import builtin
from linbench.models.losses import LOSSES
from linbench.models.objective import Objective
from linbench.reference.problem import Problem, joined, split
from linbench.reference.verdicts import Judge
from linbench.solvers.methods import Rule
from linbench.solvers.sgd import runners


def fit_objective(X, y, method, objective, weights=None, **options):
    terms = objective.model, objective.loss.name, objective.l2, weights
    return linbench.fit(X, y, method, *terms, intercept=objective.intercept, **options)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_gradients_match_finite_differences(name):
    X, y, objective, weights = objective_problem(name, "float64")
    case = Problem.of(X, y, replace(objective, l2=0, intercept=True), weights)
    point = np.random.default_rng(0).normal(size=len(joined(case.start)))
    slopes = [
        (
            case.value(split(point + nudge, case.start))
            - case.value(split(point - nudge, case.start))
        )
        / 2e-6
        for nudge in 1e-6 * np.eye(len(point))
    ]
    gradient = joined(case.loss_gradient(split(point, case.start), slice(None)))
    assert_allclose(gradient, slopes, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("shape", [(40, 5), (3000, 20), (6, 30)], ids=["exact", "tall", "wide"])
@pytest.mark.parametrize("intercept", [True, False])
def test_weighted_ridge_matches_scikit_learn(shape, intercept):
    random = np.random.default_rng(0)
    X = random.normal(1, size=shape) * random.uniform(0.1, 10, shape[1])
    y, weights = random.normal(3, size=(len(X), 2)), random.uniform(0, 3, len(X))
    (best,) = Judge(X, y, Objective(l2=0.2, intercept=intercept), weights).optimum
    ridge = Ridge(0.2 * weights.sum(), fit_intercept=intercept, solver="svd").fit(X, y, weights)
    assert_allclose(best[:, :-1], ridge.coef_, atol=1e-12)
    assert_allclose(best[:, -1], ridge.intercept_, atol=1e-11)


def test_unpenalized_optima_match_statsmodels():
    X, y, _, weights = objective_problem("logistic", "float64")
    A = np.column_stack([X, np.ones(len(X))])
    (best,) = Judge(X, problem()[1], weights=weights).optimum
    assert_allclose(best[0], sm.WLS(problem()[1], A, weights).fit().params, rtol=1e-11)
    (best,) = Judge(X, y, Objective.of(loss="logistic")).optimum
    assert_allclose(best[0], sm.Logit(y, A).fit(disp=0).params, rtol=1e-6)
    y = objective_problem("softmax", "float64")[1]
    (best,) = Judge(X, y, Objective.of(loss="softmax")).optimum
    assert_allclose((best - best[0])[1:].T, sm.MNLogit(y, A).fit(disp=0).params, rtol=1e-5)


@pytest.mark.parametrize("name", builtin.CLASSIFICATION)
def test_penalized_classifiers_match_scikit_learn(name):
    data, objective = (
        builtin.BUILT_IN[name](),
        Objective.of(None, builtin.CLASSIFICATION[name], 0.01),
    )
    weights = 1.0 + np.arange(len(data.y)) % 2
    model = LogisticRegression(C=100 / weights.sum(), solver="newton-cholesky", tol=1e-11)
    model.fit(data.X, data.y, weights)
    (best,) = Judge(data.X, data.y, objective, weights).optimum
    assert_allclose(best[:, :-1], model.coef_, atol=1e-6)


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize("part", ["gradient", "terms"])
def test_a_fault_in_each_loss_is_caught(monkeypatch, name, part):
    X, y, objective, weights = objective_problem(name, "float64")
    sound = getattr(LOSSES[objective.loss.name], part)
    monkeypatch.setattr(objective.loss, part, lambda *values: sound(*values) * (1 + 1e-7))
    fit = fit_objective(X, y, DESCENT, objective, weights)
    assert Judge(X, y, objective, weights).judge(DESCENT, fit).verdict == "disagree"


@pytest.mark.parametrize("name", RECIPES)
def test_a_fault_in_each_rule_or_setting_is_caught(monkeypatch, name):
    (X, y), method, sound = problem(), replace(DESCENT, **RECIPES[name]), runners.update
    judge = Judge(X, y)
    assert judge.judge(method, linbench.fit(X, y, method)).verdict == "agree"
    for setting in RECIPES[name].keys() - {"optimizer"}:  # as if it were never passed on
        fit = linbench.fit(X, y, replace(method, **{setting: getattr(SGD, setting)}))
        assert judge.judge(method, fit).verdict == "disagree", setting
    for other in set(Rule) - {method.rule}:
        monkeypatch.setattr(
            runners, "update", lambda recipe, *rest, r=other: sound(recipe._replace(rule=r), *rest)
        )
        assert judge.judge(method, linbench.fit(X, y, method)).verdict == "disagree", other


@pytest.mark.parametrize("method", [ClosedForm(), DESCENT, SGD()])
def test_an_ignored_penalty_or_weight_is_caught(method):
    X, y, objective, weights = objective_problem("all three", "float64")
    judge = Judge(X, y, objective, weights)
    for fit in (
        fit_objective(X, y, method, objective),
        fit_objective(X, y, method, replace(objective, l2=0), weights),
    ):
        assert judge.judge(method, fit).verdict == "disagree"


def test_what_the_reference_lacks_is_an_error_and_not_least_squares():
    with pytest.raises(ValueError, match="no answer"):
        Judge(*problem(), Objective(MLP())).expected(ClosedForm())


def test_a_network_that_amplifies_rounding_is_judged_an_epoch_at_a_time():
    data, objective = builtin.generate(60, 3), Objective(MLP((16,), "tanh"))
    method = SGD(lr=0.3, batch_size=5, epochs=100, optimizer="adam")
    judge, fit = Judge(data.X, data.y, objective), fit_objective(data.X, data.y, method, objective)
    assert judge.expected(method).tolerance > 0.01
    judgement = judge.judge(method, fit)
    assert judgement.verdict == "agree" and "each epoch" in judgement.note
    fit = fit_objective(data.X, data.y, replace(method, lr=0.30001), objective)
    assert judge.judge(method, fit).verdict == "disagree"


def test_a_relu_that_flips_in_float32_is_no_disagreement():
    data = builtin.digits()
    X, method = data.X[:900].astype("float32"), SGD(lr=0.05, epochs=3)
    for seed in range(6):
        objective = Objective.of(MLP((128,), seed=seed), "softmax")
        fit = fit_objective(X, data.y[:900], method, objective, dtype="float32")
        assert Judge(X, data.y[:900], objective).judge(method, fit).verdict == "agree", seed


def test_the_reference_imports_only_settings_and_results():
    allowed = {"solvers.methods", "solvers.result", "models.objective", "models.network"}
    allowed |= {"arrays", "tiles"}
    for path in Path(reference.__file__).parent.glob("*.py"):
        nodes = [n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)]
        ours = {n.module.removeprefix("linbench.") for n in nodes if "linbench" in n.module}
        assert {name for name in ours if not name.startswith("reference")} <= allowed, path


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "rmsprop"])
@pytest.mark.parametrize("saturated", [False, True])
def test_an_adaptive_step_on_a_gradient_of_rounding_is_no_disagreement(optimizer, saturated):
    """Balanced classes cancel the intercepts' first gradient, and a saturated tanh its own."""
    (X, y), objective = load_iris(return_X_y=True), Objective.of(loss="softmax")
    method = SGD(0.01, None, 5, optimizer=optimizer, standardize=not saturated)
    if saturated:
        X, objective = X * 30, Objective.of(MLP((16,), "tanh"), "softmax")
    fit = fit_objective(X, y, method, objective)
    assert Judge(X, y, objective).judge(method, fit).verdict == "agree"
    wrong = fit_objective(X, y, replace(method, lr=0.0105), objective)
    assert Judge(X, y, objective).judge(method, wrong).verdict == "disagree"
    X = X.astype("float32")
    fit = fit_objective(X, y, method, objective, dtype="float32")
    assert Judge(X, y, objective).judge(method, fit).verdict in ("agree", "inconclusive")

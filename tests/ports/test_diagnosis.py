"""What a diagnosis may claim, and what it must not."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import linbench
from linbench import SGD
from linbench.datasets.builtin import generate
from linbench.ports.problems import first_probe, probe
from linbench.ports.sgd_mistakes import known_mistakes
from linbench.ports.sgd_replay import Behaviour, replay
from linbench.reference.replay import replay as reference


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adagrad", "rmsprop", "adam"])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_replay_without_mistakes_is_the_reference(optimizer, intercept):
    sgd = SGD(optimizer=optimizer, clip=2.0, init=[0.5, -1, 2], seed=3)
    problem = first_probe("sgd", "float64", sgd, intercept)
    expected = reference(problem.judge.problem, problem.method).parameters
    np.testing.assert_allclose(replay(problem, Behaviour()), expected, rtol=1e-12)


@pytest.mark.parametrize("features", [1, 4, 30])
def test_the_probe_tells_every_mistake_from_every_other(features):
    like = first_probe("sgd", "float64", SGD(init=[0] * (features + 1)), True)
    answers = {("right", ""): replay(probe(like), Behaviour())}
    for each in known_mistakes(like):
        behaviour = each.behaviour | ({each.free: 0.01} if each.free else {})
        answers[each.name, each.cause] = replay(probe(like), Behaviour.of(behaviour))
    for (name, _), answer in answers.items():
        others = [other for (other_name, _), other in answers.items() if other_name != name]
        assert np.linalg.norm(others - answer, axis=1).min() > 1e-5, name


@pytest.mark.parametrize("seed", range(4))
def test_any_constant_factor_is_measured(check, descend, seed):
    factor = [1e-4, 0.125, 1.001, 40][seed]
    data = generate(rows=50, features=1 + 3 * seed, seed=seed)
    probed = check(partial(descend, rate=lambda step: factor), data)[0]
    assert probed.tags == {"mistake": "rate factor"} and f"factor of {factor:g}." in probed.reason


def test_the_probe_does_not_forget_a_small_start(check, descend):
    def train(X, y, method):
        return descend(X, y, replace(method, init=[0.002, 0]))

    probed = check(train, generate(rows=50, features=1), dtype="float32")[0]
    assert probed.tags == {"mistake": "starting point"}


def test_the_probe_shows_what_the_data_hides(check, descend):
    def padded(X, y, method):
        return descend(X, y, method, rows=lambda batch: np.resize(batch, method.batch_size))

    probed, own = check(padded, generate(rows=64), sgd=SGD(batch_size=8))
    assert (probed.verdict, probed.tags) == ("disagree", {"mistake": "last batch padded"})
    assert own.verdict == "agree" and "hides" in own.note

    converged = SGD(lr=0.25, batch_size=None, epochs=400)
    probed, own = check(partial(descend, rate=lambda step: 2), generate(50, 2), sgd=converged)
    assert (probed.tags, own.verdict) == ({"mistake": "mse"}, "agree")


def test_the_probe_clips_whatever_the_users_limit(check, descend):
    assert check(descend, sgd=SGD(clip=1000))[0].verdict == "disagree"


def test_a_port_may_follow_a_whole_recipe(require, check, data):
    require("torch")
    import torch

    def train(X, y, method, sign=1):
        A = torch.from_numpy(np.column_stack([X, np.ones(len(X))]))
        w = torch.zeros(A.shape[1], dtype=A.dtype, requires_grad=True)
        optimizer = torch.optim.AdamW([w], betas=method.betas, weight_decay=method.weight_decay)
        for rate, order in zip(method.lr, method.orders(len(X)), strict=True):
            optimizer.param_groups[0]["lr"] = rate
            for rows in torch.from_numpy(order).split(method.batch_size):
                optimizer.zero_grad()
                (sign * (A[rows] @ w - torch.from_numpy(y)[rows]).square().mean() / 2).backward()
                optimizer.step()
        return w[:-1], w[-1]

    sgd = SGD([0.1, 0.03], optimizer="adamw", betas=(0.8, 0.9), weight_decay=0.1)
    assert {record.verdict for record in check(train, data, sgd=sgd)} == {"agree"}
    assert check(partial(train, sign=-1), sgd=sgd)[0].verdict == "disagree"
    with pytest.raises(ValueError, match="only on plain linear regression"):
        linbench.check(data.X, data.y, l2=1, solver=train)


def test_an_unknown_mistake_is_located_and_not_guessed(check, descend):
    steps = []

    def late_rows(batch):
        steps.append(batch)
        return batch if len(steps) < 7 else batch[1:]

    def train(X, y, method):
        steps.clear()
        return descend(X, y, method, rows=late_rows)

    (record,) = check(train)
    assert record.tags == {"mistake": "unknown"} and "Cause" not in record.reason
    assert "first part at step 7 (batch 3 of 4 in epoch 2" in record.reason


def test_a_solver_that_cannot_be_stopped_is_located_by_epoch(check, descend):
    def own_batches(X, y, method):
        plain = SGD(method.lr, method.batch_size, method.epochs, method.seed)
        return descend(X, y, plain, rate=lambda step: 1 if step < 7 else 0.5)

    (record,) = check(own_batches)
    assert record.tags == {"mistake": "schedule"} and "first part in epoch 2:" in record.reason


def test_noise_is_not_called_shuffling_or_float32(check, descend):
    random = np.random.default_rng(0)
    (record,) = check(partial(descend, rate=lambda step: 1 + 1e-7 * random.normal()))
    assert record.tags == {"mistake": "unknown"} and "something in it is random" in record.reason


def test_a_fault_that_only_the_data_shows_is_located_there(check, descend, data):
    capped = partial(descend, rows=lambda batch: batch[:16])
    probed, own = check(capped, data, sgd=SGD(batch_size=20))
    assert (probed.verdict, own.verdict, own.tags) == ("agree", "disagree", {"mistake": "unknown"})
    assert "On this data" in own.reason and "at step 1 " in own.reason


def test_the_users_own_method_reaches_the_solver_in_standardized_units(check, descend, data):
    sgd = SGD(lr=0.03, batch_size=10, epochs=3, seed=4, init=[1, 0, 0, 0.3, 5])
    probed, own = check(descend, data, sgd=sgd)
    assert (probed.verdict, own.verdict) == ("agree", "agree")
    coef = linbench.fit(data.X, data.y, sgd).coef
    np.testing.assert_allclose(own.parameters[:-1], coef * data.X.std(axis=0), rtol=1e-9)
    ignoring = check(lambda X, y, method: descend(X, y, replace(method, init=None)), data, sgd=sgd)
    assert ignoring[0].tags == {"mistake": "starting point"}


def least_squares(X, y, method, solve=lambda A, y: np.linalg.lstsq(A, y)[0]):
    solution = solve(np.column_stack([X, np.ones_like(y)]), y)
    return solution[:-1], solution[-1]


def by(solve):
    return partial(least_squares, solve=solve)


def standardized(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def ridge(alpha):
    return by(lambda A, y: np.linalg.solve(A.T @ A + alpha * np.eye(A.shape[1]), A.T @ y))


@pytest.mark.parametrize(
    ("solver", "name", "detail"),
    [
        (lambda X, y, _: (np.linalg.lstsq(X, y)[0], None), "no intercept", "ones"),
        (ridge(1e-6), "ridge", "of 1e-06 to the diagonal of X'X, the intercept's"),
        (ridge(100), "ridge", "of 100 "),
        (lambda X, y, _: least_squares(X.astype("float32"), y, _), "float32", "float64"),
        (by(lambda A, y: A.T @ y / (A * A).sum(0)), "features fitted separately", "alone"),
        (lambda X, y, _: least_squares(standardized(X), y, _), "standardized units", "divide"),
        (lambda X, y, _: (np.linalg.lstsq(X, y)[0], y.mean()), "mean as intercept", "nothing"),
        (
            lambda X, y, _: (np.linalg.lstsq(X, y - y.mean())[0], y.mean()),
            "mean as intercept",
            "only the target",
        ),
        (lambda X, y, _: (least_squares(X, y, _)[0], y.mean()), "mean as intercept", "features"),
        (by(lambda A, y: np.linalg.lstsq(np.roll(A, 1, 1), y)[0]), "intercept misplaced", "first"),
        (lambda X, y, _: (np.ones(4), y.mean()), "unknown", "part most here: the coefficient of"),
    ],
)
def test_closed_form_mistakes(check, data, solver, name, detail):
    for record in check(solver, data, "closed_form"):
        assert (record.verdict, record.tags) == ("disagree", {"mistake": name})
        assert detail in record.reason


def test_one_coefficient_does_not_make_any_error_a_penalty(check):
    def shrunk(X, y, method):
        coef, intercept = least_squares(X, y, method)
        return coef - 0.1, intercept

    assert check(shrunk, generate(50, 1), "closed_form")[0].tags == {"mistake": "unknown"}


def without_last(A, y):
    return np.insert(np.linalg.lstsq(np.delete(A, 4, 1), y)[0], 4, 0)


@pytest.mark.parametrize(
    ("options", "solver", "name"),
    [
        ({"condition": 1e6, "noise": 0}, ridge(0), "lost to conditioning"),
        (
            {"condition": 1e6},
            by(lambda A, y: np.linalg.lstsq(A, y, rcond=1e-4)[0]),
            "singular values cut off",
        ),
        (
            {"rank": 4},
            by(
                lambda A, y: (
                    without_last(A, y) if np.linalg.cond(A) > 1e9 else np.linalg.lstsq(A, y)[0]
                )
            ),
            "not least norm",
        ),
    ],
)
def test_mistakes_that_only_hard_data_shows(check, options, solver, name):
    data = generate(rows=100, features=5, **options)
    assert {r.verdict for r in check(least_squares, data, "closed_form")} == {"agree"}
    probed, own = check(solver, data, "closed_form")
    assert (probed.verdict, own.verdict, own.tags) == ("agree", "disagree", {"mistake": name})

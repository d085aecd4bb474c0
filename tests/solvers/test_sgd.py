import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linbench
from linbench import SGD, DivergenceError
from linbench.datasets import builtin
from linbench.solvers.methods import Rule
from linbench.solvers.registry import registration

OPTIMIZERS = list(Rule.__members__)
RAW = SGD(standardize=False, shuffle=False, epochs=1)
LINE = builtin.line()


def suggested_rate(error):
    return float(re.search(r"lr=(\S+) would be stable", str(error))[1])


@pytest.mark.parametrize("batch_size", [2, 8])
def test_one_step_by_hand_in_every_style(backend, batch_size):
    method = replace(RAW, lr=0.125, batch_size=batch_size)
    for style in registration(backend).styles:
        for y in ([2, 4], [[2], [4]]):
            result = linbench.fit([1, 2], y, method, backend=backend, style=style, intercept=False)
            assert result.coef == 0.625, style


def test_the_last_of_ten_rows_in_fours_are_rows_8_and_9(backend):
    method = replace(RAW, lr=0.5, batch_size=4)
    assert [rows.tolist() for rows in method.batches(10)][-1] == [8, 9]
    x = [1, 1, 0, 0, 0, 0, 1, 1, 1, 1]
    y = [8, 8, 0, 0, 0, 0, 2, 2, 4, 8]  # the steps reach 2, stay there, and go halfway to 6
    for style in registration(backend).styles:
        assert linbench.fit(x, y, method, backend=backend, style=style, intercept=False).coef == 4


def test_batches_are_successive_permutations():
    random = np.random.default_rng(7)
    batches = list(SGD(batch_size=4, epochs=2, seed=7).batches(10))
    assert [len(rows) for rows in batches] == [4, 4, 2] * 2
    assert_array_equal(np.concatenate(batches), [*random.permutation(10), *random.permutation(10)])


def test_descent_meets_the_closed_form(fit):
    method = replace(RAW, lr=0.02, batch_size=None, epochs=1000)
    result = fit(LINE.X, LINE.y, method)
    assert_allclose([*result.coef, result.intercept], [2.03199884, 4.62502942], atol=5e-9, rtol=0)
    assert result.path.shape == (1000, 2) and (np.diff(result.losses) < 0).all()
    exact = fit(LINE.X, LINE.y)
    assert_allclose([*exact.coef, exact.intercept], [2.02758653, 4.65437429], atol=5e-9, rtol=0)

    assert fit(LINE.X, LINE.y, replace(method, lr=0.058, epochs=200)).status == "epochs"
    for rate in (0.06, 0.2, 1):
        with pytest.raises(DivergenceError) as caught:
            fit(LINE.X, LINE.y, replace(method, lr=rate, epochs=200))
        assert 0.02 < suggested_rate(caught.value) < 0.0584


def test_descent_on_a_parabola(fit):
    def descend(**settings):
        return fit([1], [0], replace(RAW, init=[10], **settings), intercept=False)

    result = descend(lr=0.4, epochs=100, tol=0.005)
    assert (result.status, result.epochs) == ("tol", 15)
    assert_allclose(result.path[:, 0], 10 * 0.6 ** np.arange(1, 16), rtol=1e-14)
    assert_allclose(result.losses, result.path[:, 0] ** 2 / 2, rtol=1e-14)
    assert descend(lr=0.04).coef == pytest.approx(9.6, rel=1e-15)
    # The loss falls by 32, 11.5, 4.1, 1.5 and 0.54.
    result = descend(lr=0.4, epochs=100, loss_tol=1, history=False)
    assert (result.status, result.epochs, len(result.losses), len(result.path)) == (
        "loss_tol",
        5,
        0,
        0,
    )

    with pytest.raises(DivergenceError, match="by epoch 4 at a learning rate of 3") as caught:
        descend(lr=3, epochs=6)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.epoch == 4  # 160**2 is the first square past 100 times 10**2
    assert_array_equal(error.path[:, 0], [-20, 40, -80, 160, -320, 640])
    assert_array_equal(error.losses, error.path[:, 0] ** 2 / 2)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_suggested_rate_is_stable(optimizer, dtype):
    diverged = 0
    for seed in range(24):
        random = np.random.default_rng(seed)
        rows, features = random.integers(2, 70), random.choice([1, 3, 200])
        X = random.standard_t(2, (rows, features)) * 10.0 ** random.integers(-4, 5, features)
        y = random.standard_normal(rows)
        size, standardize = random.choice([1, 4, 32]), bool(seed % 2)
        method = SGD(
            lr=1e14, batch_size=size, epochs=8, standardize=standardize, optimizer=optimizer
        )
        try:
            linbench.fit(X, y, method, dtype=dtype)
        except DivergenceError as error:
            diverged += 1
            result = linbench.fit(X, y, replace(method, lr=suggested_rate(error)), dtype=dtype)
            assert result.losses.max() < 5 * np.mean(y**2), seed
    assert diverged >= 20  # an adaptive rule's second step can undo its first


def test_no_rate_is_suggested_that_float32_cannot_hold():
    with pytest.raises(DivergenceError) as caught:
        linbench.fit([1e25, 2e25], [1, 2], replace(RAW, lr=1), dtype="float32")
    assert "lr=" not in str(caught.value) and "standardize=True" in str(caught.value)


@pytest.mark.parametrize(("dtype", "size"), [("float64", 1), ("float32", 1e12), ("float64", 1e100)])
def test_a_clipped_step_has_the_length_of_the_limit(fit, dtype, size):
    """Even where the gradient's square overflows. A zero gradient stays zero."""
    method = replace(RAW, lr=0.5, clip=1)
    X = [[3 * size, 4 * size]]
    assert_allclose(
        fit(X, [size], method, dtype=dtype, intercept=False).coef, [0.3, 0.4], rtol=1e-6
    )
    assert_array_equal(fit(X, [0], method, dtype=dtype, intercept=False).coef, [0, 0])


def test_a_start_is_in_the_users_units(fit):
    exact = linbench.fit(LINE.X, LINE.y)
    method = SGD(lr=0.1, batch_size=None, epochs=1, init=[*exact.coef, exact.intercept])
    assert_allclose(fit(LINE.X, LINE.y, method).path, [method.init], rtol=1e-13)


def test_a_constant_column_is_left_alone(fit):
    X = np.column_stack([LINE.X, np.full(100, 0.1)])
    assert fit(X, LINE.y, SGD(lr=0.1, epochs=2)).coef[1] == 0

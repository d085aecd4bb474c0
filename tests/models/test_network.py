import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linbench
from linbench import MLP, SGD
from linbench.datasets import builtin
from linbench.solvers.methods import Rule


def test_the_start_is_seeded_and_the_same_on_every_backend(backend):
    model, data = MLP((5, 3), seed=4), builtin.linnerud()
    start = model.init(3, 3)
    assert [weight.shape for weight, _ in start] == [(5, 3), (3, 5), (3, 3)]
    assert not np.array_equal(start[0][0], MLP((5, 3)).init(3, 3)[0][0])
    still = SGD(lr=1e-300, epochs=1, standardize=False)
    fit = linbench.fit(data.X, data.y, still, model, backend=backend)
    for layer, expected in zip(fit.layers, start, strict=True):
        assert_array_equal(np.column_stack(layer), np.column_stack(expected))


@pytest.mark.parametrize("method", [SGD(0.001, epochs=3), SGD(epochs=3)])
def test_layers_are_in_the_users_units_and_a_fit_can_go_on_from_them(method):
    data = builtin.diabetes()
    fit = linbench.fit(data.X, data.y, method, MLP((8,)), l2=0.1)
    (first, first_bias), (last, last_bias) = pickle.loads(pickle.dumps(fit)).layers
    outputs = np.maximum(data.X @ first.T + first_bias, 0) @ last[0] + last_bias
    assert_allclose(fit.predict(data.X), outputs)
    penalty = 0.1 / 2 * (np.sum(first**2) + np.sum(last**2))
    assert fit.losses[-1] == pytest.approx(np.mean((outputs - data.y) ** 2) / 2 + penalty)
    again = linbench.fit(data.X, data.y, SGD(1e-300, epochs=1, init=fit.path[-1]), MLP((8,)))
    assert_allclose(again.predict(data.X), outputs)
    assert not hasattr(fit, "coef") and "MLP" in repr(fit)


@pytest.mark.parametrize("optimizer", Rule.__members__)
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_defaults_learn_a_curve_in_any_units(optimizer, scale):
    X = np.random.default_rng(0).uniform(-2, 2, (400, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1]
    fit = linbench.fit(X * scale, (y + 50) * scale, SGD(optimizer=optimizer), MLP())
    assert np.mean((fit.predict(X * scale) / scale - 50 - y) ** 2) < 0.02 * y.var()


@pytest.mark.parametrize("name", builtin.CLASSIFICATION)
def test_the_defaults_classify_unseen_rows(name):
    data = builtin.BUILT_IN[name]()
    test = np.arange(len(data.y)) % 4 == 0
    fit = linbench.fit(
        data.X[~test], data.y[~test], None, MLP(), builtin.CLASSIFICATION[name], 1e-4
    )
    assert np.mean(fit.predict(data.X[test]) == data.y[test]) > 0.95


def test_a_diverging_network_gets_advice():
    data = builtin.diabetes()
    with pytest.raises(linbench.DivergenceError, match="lower lr"):
        linbench.fit(data.X, data.y, SGD(lr=[0.5, 0.4]), MLP())


@pytest.mark.parametrize(
    "settings",
    [{"hidden": ()}, {"hidden": (0,)}, {"hidden": (2.5,)}, {"activation": "gelu"}, {"seed": -1}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        MLP(**settings)

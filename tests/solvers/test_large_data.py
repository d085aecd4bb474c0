"""Data of many tiles, which is shared between threads."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linbench
from linbench import SGD
from linbench.datasets.correlated import correlated
from linbench.reference.problem import Problem
from linbench.reference.replay import replay


def planted(rows, features):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, features)) + 1
    return X, X @ np.arange(1.0, features + 1) + 300 + random.standard_normal(rows)


@pytest.mark.parametrize("form", ["C", "Fortran", "DataFrame", "memory-mapped"])
def test_a_tall_fit_allocates_under_a_tenth_of_the_data(tmp_path, form):
    X, y = planted(300_000, 20)
    expected = np.linalg.solve(np.cov(X.T), np.cov(X.T, y)[-1, :-1])
    if form == "memory-mapped":
        np.save(tmp_path / "X.npy", X)
        given = np.load(tmp_path / "X.npy", mmap_mode="r")
    else:
        given = {"C": np.asarray, "Fortran": np.asfortranarray, "DataFrame": pd.DataFrame}[form](X)
    linbench.fit(X[:50], y[:50])  # so that imports are not counted
    tracemalloc.start()
    try:
        result = linbench.fit(given, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 10
    assert_allclose(result.coef, expected, rtol=1e-11)


def test_the_same_call_gives_the_same_bits(fit):
    X, y = planted(60_001, 12)
    first = fit(X, y)
    assert_allclose(first.coef, np.arange(1, 13), atol=0.02)
    for _ in range(3):
        again = fit(X, y)
        assert_array_equal([*again.coef, again.intercept], [*first.coef, first.intercept])


@pytest.mark.parametrize("batch_size", [100, 1000])
@pytest.mark.parametrize("standardize", [True, False])
def test_sgd_over_many_tiles_of_a_fortran_array(fit, batch_size, standardize):
    X, y = planted(60_001, 12)
    method = SGD(lr=0.001, batch_size=batch_size, epochs=2, standardize=standardize)
    expected = replay(Problem(X, y), method)
    result = fit(np.asfortranarray(X), y, method)
    assert_allclose([*result.coef, result.intercept], expected.parameters, rtol=1e-11)
    assert_allclose(result.losses, expected.losses, rtol=1e-11)


def test_refinement_over_many_tiles(fit):
    """Condition 1e8, and residuals at right angles to the features, so the answer is known."""
    random = np.random.default_rng(0)
    half = random.integers(-(2**27), 2**27, (30_000, 1)) + random.integers(-1, 2, (30_000, 12))
    X, noise = np.vstack([half, half]).astype(float), random.integers(-99, 100, 30_000)
    result = fit(X, X @ np.arange(1, 13) + 5 + np.append(noise, -noise))
    assert result.techniques == ("orthogonalization", "refinement")
    assert_allclose([*result.coef, result.intercept], [*range(1, 13), 5], rtol=1e-13)


@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
@pytest.mark.parametrize("backend", ["numpy", "numba"])
@pytest.mark.parametrize("saved_as", ["float64", "float32"])
@pytest.mark.parametrize("kind", ["closed form", "given rate", "defaults", "network"])
def test_a_memory_map_is_never_copied_whole(require, tmp_path, backend, saved_as, kind):
    require(backend)
    data = correlated(60_000, 100)  # which the defaults whiten
    X, y = data.X.astype(saved_as), data.y
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    method = {"closed form": None, "defaults": SGD(batch_size=256)}.get(kind, SGD(1e-3, 200, 1))
    model = linbench.MLP((3,)) if kind == "network" else None
    expected = linbench.fit(X.astype(float), y, method, model, backend=backend)
    tracemalloc.start()
    try:
        result = linbench.fit(mapped, y, method, model, backend=backend)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * X.size / 4
    assert_allclose(result.predict(X[:99]), expected.predict(X[:99]), rtol=1e-10)


@pytest.mark.filterwarnings("ignore::linbench.FitWarning")
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_a_table_that_is_converted_as_it_is_read_takes_every_path(require, monkeypatch, backend):
    require(backend)
    X, y = planted(300, 4)
    X, weights = X.astype("float32"), np.arange(300) % 3
    fits = [
        {"weights": weights},
        {"X": X * np.float32([1, 0, 1, 1])},
        {"X": np.column_stack([X, X[:, 0]])},
        {"method": SGD(0.1, None, 3)},
        {"method": SGD(0.01, 7, 2, standardize=False, optimizer="adam"), "weights": weights},
        {"method": SGD(), "y": y > 310, "loss": "logistic"},
    ]
    if backend == "numpy":
        fits += [
            {"style": "loop"},
            {"style": "vectorized"},
            {"style": "loop", "method": SGD(0.01, 7, 1)},
        ]
    fits = [{"X": X, "y": y, "backend": backend} | options for options in fits]
    expected = [linbench.fit(**options).coef for options in fits]
    monkeypatch.setattr("linbench.backends.numpy.arrays.TILED_FROM_BYTES", 0)
    monkeypatch.setattr("linbench.backends.numpy.tiled.MOST_COPIED_BYTES", 0)
    for options, coef in zip(fits, expected, strict=True):
        assert_allclose(linbench.fit(**options).coef, coef, rtol=1e-9, atol=1e-12)
    X[250, 2] = np.nan
    with pytest.raises(ValueError, match="X has NaN .* row 250, column 2"):
        linbench.fit(X, y, backend=backend)

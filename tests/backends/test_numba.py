import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import linbench
from linbench.models.objective import Objective
from linbench.reference.least_squares import LeastSquares
from linbench.reference.problem import Problem
from linbench.reference.replay import replay


@pytest.mark.parametrize("rows", [1000, 1024, 1025, 65_537, 300_001])
def test_compiled_orders_are_numpys(rows, require):
    require("numba")
    from linbench.backends.numba.arrays import NumbaBackend, matches_numpy

    method = linbench.SGD(epochs=3, seed=rows)
    orders = list(NumbaBackend("cpu", "float64").orders(method, rows))
    assert matches_numpy() and np.array_equal(orders, list(method.orders(rows)))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("batch_size", [1, 1499])
def test_batches_of_one_row_match_the_replay(batch_size, intercept, require):
    require("numba")
    X = np.random.default_rng(0).normal(size=(1500, 5))
    method = linbench.SGD(0.01, batch_size, 2)
    fit = linbench.fit(X[:, 1:], X[:, 0], method, backend="numba", intercept=intercept)
    expected = replay(Problem(X[:, 1:], X[:, 0], Objective(intercept=intercept)), method).parameters
    assert [*fit.coef, fit.intercept] == pytest.approx(expected, abs=1e-14)


def test_a_changed_rule_is_compiled_anew(require, tmp_path):
    require("numba")
    from linbench import backends

    shutil.copytree(Path(linbench.__file__).parent, tmp_path / "linbench")
    shutil.copytree(
        Path(backends.__file__).parent, tmp_path / "linbench/backends", dirs_exist_ok=True
    )
    script = (
        "import linbench as l; method = l.SGD(0.25, 1, 2, standardize=False, optimizer='momentum');"
        "print(l.fit([1], [1], method, backend='numba', intercept=False).coef[0])"
    )

    def coefficient():
        return float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    assert coefficient() == pytest.approx(0.6625)
    rules = tmp_path / "linbench/solvers/sgd/rules.py"
    rules.write_text(
        rules.read_text().replace(
            "first = recipe.momentum * first + gradient",
            "first = recipe.momentum * first + 2 * gradient",
        )
    )
    assert coefficient() == pytest.approx(1.2)


def test_the_shortcut_for_small_tables_is_exact_to_a_rounding(require):
    require("numba")
    taken = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        rows, features = random.integers(12, 300), random.integers(1, 9)
        X = random.normal(size=(rows, features)) + 10 ** random.uniform(-1, 2.5) * random.normal(
            size=(rows, 1)
        )
        X = (
            (X + 10 ** random.uniform(-1, 4, features)) * 10 ** random.uniform(-3, 3, features)
        ).round(7)
        y, intercept = X @ random.normal(size=features) + random.normal(size=rows), seed % 4 > 0
        fit = linbench.fit(X, y, backend="numba", intercept=intercept)
        if "elimination" in fit.techniques:
            exact = LeastSquares(X, y, intercept, 2.0**-52).parameters
            assert [*fit.coef, fit.intercept] == pytest.approx(exact, rel=1e-15, abs=0), seed
            taken += 1
    assert 15 < taken < 60

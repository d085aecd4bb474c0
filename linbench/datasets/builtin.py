"""The textbook's data sets, some real ones, and a seeded generator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from linbench.datasets.dataset import Dataset
from linbench.datasets.memory import require_memory


def generate(
    rows: int = 1000,
    features: int = 10,
    noise: float = 0.1,
    condition: float = 1.0,
    rank: int | None = None,
    seed: int = 0,
) -> Dataset:
    """Normal features, mixed to about the given condition number and exactly the given rank."""
    rank = features if rank is None else rank
    if not (rows >= 1 and 1 <= rank <= features and seed >= 0):
        raise ValueError("generated data needs rows >= 1, 1 <= rank <= features and seed >= 0")
    if not (0 <= noise < np.inf and 1 <= condition < np.inf):
        raise ValueError("generated data needs a finite noise >= 0 and condition >= 1")
    mixed = condition > 1 or rank < features
    name = f"generated {rows}x{features}"
    require_memory(8 * (rows * (features + rank * mixed + 2) + features * rank * mixed), name)
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, rank))
    if mixed:
        rotation = np.linalg.qr(random.standard_normal((features, rank)))[0]
        # On a binary grid the products below are exact, so every machine gets the same data.
        X = _on_grid(X, 12) @ _on_grid(np.geomspace(1, 1 / condition, rank) * rotation, 34).T
    weights = random.standard_normal(features)
    # Not a matrix product, whose rounding depends on the processor.
    signal = [(X[start : start + 1024] * weights).sum(axis=1) for start in range(0, rows, 1024)]
    y = np.concatenate(signal) + 1.5 + noise * random.standard_normal(rows)
    name += f" condition {condition:.0e}".replace("e+0", "e") * (condition > 1)
    name += f" rank {rank}" * (rank < features) + f" seed {seed}" * (seed != 0)
    name += f" noise {noise:g}" * (noise != 0.1)
    return Dataset(name, X, y, tuple(f"x{j + 1}" for j in range(features)))


def _on_grid(values: Any, bits: int) -> Any:
    return np.round(values * 2.0**bits) / 2.0**bits


def line() -> Dataset:
    x = np.linspace(0, 10, 100)
    return Dataset("line", x[:, None], 2 * x + 5 + 2 * np.random.RandomState(42).randn(100), ("x",))


def plane(
    weights: tuple[float, float] = (2, -3.4), intercept: float = 4.2, seed: int = 0
) -> Dataset:
    random = np.random.default_rng(seed)
    X = random.standard_normal((1000, 2))
    y = (X * weights).sum(axis=1) + intercept + 0.01 * random.standard_normal(1000)
    return Dataset("plane", X, y, ("x1", "x2"))


def housing() -> Dataset:
    area = [64.4, 68, 74.1, 74.8, 76.9, 78.1, 78.6]
    age = [31, 21, 19, 24, 17, 16, 17]
    price = [6.1, 6.25, 7.8, 6.66, 7.82, 7.14, 8.02]
    return Dataset(
        "housing", np.column_stack([area, age]), np.array(price), ("area", "age"), "price"
    )


def coins() -> Dataset:
    return Dataset("coins", np.arange(1.0, 5)[:, None], np.array([2.0, 5, 6, 9]), ("day",), "coins")


def diabetes() -> Dataset:
    """Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn ships it."""
    from sklearn.datasets import load_diabetes

    data = load_diabetes(scaled=False)
    return Dataset("diabetes", data.data, data.target, tuple(data.feature_names), "progression")


def longley() -> Dataset:
    """Longley (1967), as statsmodels ships it."""
    from statsmodels.datasets import longley

    return _from_statsmodels("longley", longley.load_pandas())


def rand() -> Dataset:
    """The RAND Health Insurance Experiment, as statsmodels ships it."""
    from statsmodels.datasets import randhie

    return _from_statsmodels("rand", randhie.load_pandas())


def dummy_trap() -> Dataset:
    """`rand` with a column for its omitted level of health too, so that four columns add to 1."""
    data = rand()
    levels = [data.features.index(name) for name in ("hlthg", "hlthf", "hlthp")]
    X = np.column_stack([data.X, 1 - data.X[:, levels].sum(axis=1)])
    return Dataset("dummy_trap", X, data.y, (*data.features, "hlthe"), data.target)


def _from_statsmodels(name: str, data: Any) -> Dataset:
    X, y = np.ascontiguousarray(data.exog, float), np.array(data.endog, float)
    return Dataset(name, X, y, tuple(data.exog.columns), data.endog.name)


def linnerud() -> Dataset:
    """Tenenhaus (1998), as scikit-learn ships it: three targets."""
    from sklearn.datasets import load_linnerud

    data = load_linnerud()
    features, targets = tuple(data.feature_names), tuple(data.target_names)
    return Dataset(
        "linnerud", data.data, data.target, features, ", ".join(targets), targets=targets
    )


def breast_cancer() -> Dataset:
    """Wolberg, Street and Mangasarian's Wisconsin diagnostic data, as scikit-learn ships it."""
    return _with_classes("breast_cancer", "diagnosis")


def wine() -> Dataset:
    """Forina and others' wine recognition data, as scikit-learn ships it."""
    return _with_classes("wine", "cultivar")


def digits() -> Dataset:
    """Alpaydin and Kaynak's handwritten digits, as scikit-learn ships them."""
    return _with_classes("digits", "digit")


def _with_classes(name: str, target: str) -> Dataset:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")()
    classes, codes = np.unique(data.target_names[data.target], return_inverse=True)
    X, features = np.ascontiguousarray(data.data), tuple(map(str, data.feature_names))
    return Dataset(name, X, codes.astype(float), features, target, classes=tuple(map(str, classes)))


REGRESSION = ("line", "plane", "housing", "coins", "diabetes", "longley", "rand")  # of one target
CLASSIFICATION = {"breast_cancer": "logistic", "wine": "softmax", "digits": "softmax"}  # its loss
BUILT_IN: dict[str, Callable[[], Dataset]] = {
    make.__name__: make
    for make in (
        line,
        plane,
        housing,
        coins,
        diabetes,
        longley,
        rand,
        linnerud,
        breast_cancer,
        wine,
        digits,
        dummy_trap,
    )
}

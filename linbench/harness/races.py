"""`linbench.fit` against what a user would call instead, with the ratio that it should reach."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from linbench.datasets.dataset import Dataset
from linbench.datasets.source import Source, generated
from linbench.harness.cases import Group
from linbench.harness.rivals import (
    CLASSIFIER,
    GELS,
    JAX,
    LINEAR,
    LOADER,
    LSTSQ,
    NETWORK,
    NUMPY,
    ONEDAL,
    REGRESSOR,
    RIDGE,
    TORCH,
    Targets,
    race,
    sgd,
    target,
)
from linbench.harness.settings import Settings
from linbench.models.network import MLP
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.solvers.methods import SGD

correlated = partial(generated, "correlated")

REAL_TABLES = (
    Source("rand", resample=10**6),
    Source("breast_cancer", resample=500_000),
    Source("wine", resample=500_000),
    Source("dummy_trap", resample=10**6),
    correlated(rows=10**6, features=20, decimals=2),  # prices
    correlated(rows=10**6, features=20, correlation=0, intercept=0),
)
OWN_LSTSQ: Targets = {
    "torch": [target(2, "its own lstsq", TORCH, GELS)],
    "jax": [target(2, "its own lstsq", JAX)],
}
AGAINST_RIDGE, AGAINST_LSTSQ = target(2, RIDGE, RIDGE), target(4, "the fastest lstsq", *LSTSQ)
ON_A_TABLE: Targets = OWN_LSTSQ | {
    "numba": [target(1.2, ONEDAL, ONEDAL) | {"mean": 2}],
    "numpy": [AGAINST_RIDGE, AGAINST_LSTSQ],
}
EACH_BACKENDS_SGD: Targets = {
    "numba": [target(3, REGRESSOR, REGRESSOR)],
    "torch": [target(20, "the DataLoader loop", LOADER)],
    "jax": [target(2.5, "a jitted step", "jax/autograd")],
    "mxnet": [target(5, "gluon", "mxnet/module")],
    "numpy": [target(1.5, "vectorized", "numpy/vectorized")],
}
TALL, MEDIUM = generated(rows=10**6, features=20), generated(rows=10**5, features=20)


def races(settings: Settings) -> Iterator[Group]:
    if settings.profile == "full":
        for kind in (_on_real_tables, _on_normal_columns, _linear_sgd, _classifiers):
            yield from kind(settings)
        return
    series, dtype = settings.series, settings.dtype
    yield race(series, TALL, dtype, [NUMPY], {"numpy": [target(2, NUMPY, NUMPY)]})
    loader = {"torch": EACH_BACKENDS_SGD["torch"]}
    yield race(series, MEDIUM, dtype, [LOADER], loader, sgd(20, 32, 1))


def table_race(settings: Settings, data: Dataset) -> Iterator[Group]:
    """The closed form on a user's own table. The rivals are all set up with an intercept."""
    objective = settings.objective
    if objective == LEAST_SQUARES and data.weights is None and data.y.ndim == 1:
        yield race(settings.series, data, settings.dtype, [*LSTSQ, RIDGE, ONEDAL], ON_A_TABLE)
    elif objective.is_least_squares and objective.intercept:
        yield replace(_against_estimators(settings, data, 2), objective=objective)


def _against_estimators(settings: Settings, data: Source | Dataset, ratio: float) -> Group:
    targets = {"numba": [target(ratio, f"{ONEDAL} and {RIDGE}", ONEDAL, RIDGE)], "numpy": []}
    return race(settings.series, data, settings.dtype, [ONEDAL, RIDGE], targets)


def _on_real_tables(settings: Settings) -> Iterator[Group]:
    series, dtype = settings.series, settings.dtype
    for table in REAL_TABLES:
        yield race(series, table, dtype, [*LSTSQ, RIDGE, ONEDAL], ON_A_TABLE)

    against_estimators = partial(_against_estimators, settings)
    for rows, features, intercept in ((200_000, 100, 0), (70_000, 300, 1.5), (20_000, 1000, 0)):
        yield against_estimators(correlated(rows=rows, features=features, intercept=intercept), 1.5)
    diabetes = Source("diabetes", resample=10**6)
    yield replace(against_estimators(diabetes, 2), objective=Objective(l2=0.01))
    yield against_estimators(replace(diabetes, weights="bmi"), 2)
    yield against_estimators(correlated(rows=300_000, features=40, targets=10), 2)
    small = {"numpy": [target(2, LINEAR, LINEAR)], "numba": [target(1, NUMPY, NUMPY)]}
    yield race(series, Source("plane"), dtype, [LINEAR, NUMPY], small)


def _on_normal_columns(settings: Settings) -> Iterator[Group]:
    series, dtype, peers = settings.series, settings.dtype, [*LSTSQ, RIDGE]
    wide = [target(2.5, "the fastest lstsq", *LSTSQ), target(1.5, RIDGE, RIDGE)]
    for source, of_numpy in (
        (TALL, ON_A_TABLE["numpy"]),
        (generated(rows=200_000, features=100), ON_A_TABLE["numpy"]),
        (generated(rows=20_000, features=1000), wide),
    ):
        targets = OWN_LSTSQ | {"numpy": of_numpy, "numba": [], "mxnet": []}
        yield race(series, source, dtype, peers, targets)
    targets = OWN_LSTSQ | {"numpy": ON_A_TABLE["numpy"]}
    other = race(series, generated(rows=300_000, features=47), dtype, peers, targets)
    yield from (replace(other, layout="F"), replace(other, layout="frame"))
    yield replace(other, dtype="float32" if dtype == "float64" else "float64")
    hard = generated(rows=200_000, features=100, condition=1e8)
    targets = {"numpy": [target(1 / 3, NUMPY, NUMPY)]}
    yield race(series, hard, "float64", [NUMPY, RIDGE, LINEAR], targets)


def _linear_sgd(settings: Settings) -> Iterator[Group]:
    series, dtype = settings.series, settings.dtype
    for rows, features, size in (
        (10**5, 8, 32),
        (10**5, 8, 1),
        (10**5, 20, 1),
        (10**5, 100, 128),
        (20_000, 1000, 256),
    ):
        targets = {"numba": [target(2 if size == 1 else 3, REGRESSOR, REGRESSOR)]}
        source = generated(rows=rows, features=features)
        yield race(series, source, dtype, [REGRESSOR], targets, sgd(features, size, 2))
    for source, method in (
        (MEDIUM, sgd(20, 32, 2)),
        (Source("rand", resample=10**5), _unscaled(1e-4, 32, 2)),
    ):
        yield race(series, source, dtype, [REGRESSOR, LOADER], EACH_BACKENDS_SGD, method)


def _classifiers(settings: Settings) -> Iterator[Group]:
    series, dtype = settings.series, settings.dtype
    targets = {"numba": [target(3, CLASSIFIER, CLASSIFIER)]}
    source = Source("breast_cancer", resample=10**5)
    logistic = race(series, source, dtype, [CLASSIFIER], targets, _unscaled(1e-7, 32, 5))
    yield replace(logistic, objective=Objective.of(loss="logistic"))

    eager = [target(5, f"{NETWORK} and eager PyTorch", NETWORK, "torch/module")]
    for units, size in ((32, 32), (128, 64)):
        source, method = Source("digits", resample=10**4), _unscaled(1e-3, size, 8)
        network = race(series, source, dtype, [NETWORK], {"jax": [], "numba": eager}, method)
        yield replace(network, objective=Objective.of(MLP((units,)), "softmax"))


def _unscaled(rate: float, batch_size: int, epochs: int) -> SGD:
    """The rivals do not standardize, so the rate must suit the table's own units."""
    return SGD(rate, batch_size, epochs, standardize=False, history=False)

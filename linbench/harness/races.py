"""`linbench.fit` against what a user would call instead, with the ratio that it should reach."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from linbench.datasets.source import Source, generated
from linbench.harness.cases import Contender, Group
from linbench.harness.record import Role
from linbench.harness.settings import Settings
from linbench.models.network import MLP
from linbench.models.objective import Objective
from linbench.solvers.methods import SGD, ClosedForm

NUMPY, SCIPY = "np.linalg.lstsq", "scipy.linalg.lstsq"
TORCH, JAX = "torch.linalg.lstsq", "jnp.linalg.lstsq"
RIDGE, LINEAR, REGRESSOR = "Ridge(cholesky)", "LinearRegression", "SGDRegressor"
INVERSE, OLS, LOADER, SCAN = "inv(X'X)X'y", "statsmodels.OLS", "DataLoader loop", "lax.scan"
TORCH_QR, NORMAL = "torch.linalg.qr", "torch.linalg.solve(X'X, X'y)"
GPU_SHAPES = ((10**7, 32), (10**6, 512))
# The backend whose worker hosts each peer, and the function in its peers.py.
PEERS = {
    NUMPY: ("numpy", "numpy_lstsq"),
    SCIPY: ("numpy", "scipy_lstsq"),
    INVERSE: ("numpy", "inverse"),
    OLS: ("numpy", "ols"),
    LINEAR: ("numpy", "linear_regression"),
    RIDGE: ("numpy", "ridge"),
    REGRESSOR: ("numpy", "sgd_regressor"),
    TORCH: ("torch", "lstsq"),
    TORCH_QR: ("torch", "by_qr"),
    NORMAL: ("torch", "normal_equations"),
    LOADER: ("torch", "data_loader"),
    JAX: ("jax", "lstsq"),
    SCAN: ("jax", "plain_scan"),
}
LSTSQ = (NUMPY, SCIPY, TORCH, JAX)


def peers_of(
    series: Sequence[Contender], names: Sequence[str] = (*LSTSQ, INVERSE, LINEAR, RIDGE, OLS)
) -> list[Contender]:
    """The named peers whose framework takes part."""
    devices = {each.backend: each.device for each in series if not each.env}
    peers = []
    for name in names:
        host, function = PEERS[name]
        if host in devices:
            caller = f"linbench.backends.{host}.peers:{function}"
            peers.append(Contender(name, Role.PEER.value, "", devices[host], host, caller))
    return peers


def races(settings: Settings) -> Iterator[Group]:
    series, dtype = settings.series, settings.dtype
    tall = generated(rows=10**6, features=20)
    medium = generated(rows=10**5, features=20)
    loader = _target(20, "the DataLoader loop", LOADER)
    if settings.profile != "full":
        yield _race(series, tall, dtype, [NUMPY], {"numpy": [_target(2, NUMPY, NUMPY)]})
        yield _race(series, medium, dtype, [LOADER], {"torch": [loader]}, _sgd(20, 32, 1))
        return

    own = {"torch": [_target(2, "its own lstsq", TORCH)], "jax": [_target(2, "its own lstsq", JAX)]}
    ridge = _target(2, RIDGE, RIDGE)
    for rows, features, ratio in ((10**6, 20, 4), (200_000, 100, 4), (20_000, 1000, 2.5)):
        fastest = [_target(ratio, "the fastest lstsq", *LSTSQ)] + [ridge] * (ratio == 4)
        targets = own | {"numpy": fastest, "numba": [], "mxnet": []}
        yield _race(
            series, generated(rows=rows, features=features), dtype, [*LSTSQ, RIDGE], targets
        )
    targets = own | {"numpy": [_target(4, "the fastest lstsq", *LSTSQ), ridge]}
    other = _race(series, generated(rows=300_000, features=47), dtype, [*LSTSQ, RIDGE], targets)
    yield from (replace(other, layout="F"), replace(other, layout="frame"))
    yield replace(other, dtype="float32" if dtype == "float64" else "float64")
    small = {"numpy": [_target(2, LINEAR, LINEAR)]}
    yield _race(series, Source("plane"), dtype, [LINEAR, NUMPY], small)
    hard = generated(rows=200_000, features=100, condition=1e8)
    yield _race(
        series, hard, "float64", [NUMPY, RIDGE, LINEAR], {"numpy": [_target(1 / 3, NUMPY, NUMPY)]}
    )

    for rows, features, size in (
        (10**5, 8, 32),
        (10**5, 8, 1),
        (10**5, 20, 1),
        (10**5, 100, 128),
        (20_000, 1000, 256),
    ):
        targets = {"numba": [_target(2 if size == 1 else 3, REGRESSOR, REGRESSOR)]}
        yield _race(
            series,
            generated(rows=rows, features=features),
            dtype,
            [REGRESSOR],
            targets,
            _sgd(features, size, 2),
        )
    targets = {
        "numba": [_target(3, REGRESSOR, REGRESSOR)],
        "torch": [loader],
        "jax": [_target(2.5, "a jitted step", "jax/autograd")],
        "mxnet": [_target(5, "gluon", "mxnet/module")],
        "numpy": [_target(1.5, "vectorized", "numpy/vectorized")],
    }
    yield _race(series, medium, dtype, [REGRESSOR, LOADER], targets, _sgd(20, 32, 2))


def gpu_races(settings: Settings) -> Iterator[Group]:
    """With the data already on the device."""
    series, dtype = settings.series, settings.dtype
    limit = {"against": "the card's limit", "rivals": [], "ratio": 1 / 3, "limit": True}
    own = {
        "torch": [_target(5, "its own lstsq or QR", TORCH, TORCH_QR), limit],
        "jax": [_target(5, "its own lstsq", JAX), limit],
    }
    tables = [generated("correlated", rows=10**6, features=32)]
    if settings.profile == "gpu":
        tables = [generated("correlated", rows=n, features=d) for n, d in GPU_SHAPES]
        tables.append(Source("rand", resample=10**7))
    races = [_race(series, each, dtype, [TORCH, TORCH_QR, NORMAL, JAX], own) for each in tables]

    targets = {
        "torch": [_target(20, "an eager nn.Linear loop", "torch/module")],
        "jax": [_target(2, "a plain lax.scan", SCAN)],
    }
    for rows, features, size in ((10**5, 20, 32), (10**6, 64, 1024)):
        source = generated(rows=rows, features=features)
        races.append(_race(series, source, dtype, [SCAN], targets, _sgd(features, size, 1)))
    targets = {
        "torch": [_target(5, "an eager torch.nn loop", "torch/module")],
        "jax": [_target(5, "a jitted optax step", "jax/module")],
    }
    method = SGD(0.01, 64, 1, optimizer="momentum", history=False)
    network = _race(series, Source("digits", resample=50_000), dtype, [], targets, method)
    races.append(replace(network, objective=Objective.of(MLP((128,), "tanh"), "softmax")))
    return (replace(race, from_host=False) for race in races)


def _race(
    series: Sequence[Contender],
    source: Source,
    dtype: str,
    peers: Sequence[str],
    targets: dict[str, list[dict[str, Any]]],
    method: ClosedForm | SGD = ClosedForm(),  # noqa: B008
) -> Group:
    ours = [
        replace(each, tags={"targets": targets[each.backend]})
        for each in series
        if each.backend in targets
    ]
    rivals = {
        rival for each in ours for target in each.tags["targets"] for rival in target["rivals"]
    }
    plainer = [
        replace(each, style=rival.split("/")[1], tags={})
        for each in ours
        for rival in sorted(rivals)
        if rival.split("/")[0] == each.backend
    ]
    # scikit-learn's SGD steps a row at a time and shuffles in its own way.
    row_by_row = replace(method, batch_size=1, shuffle=False) if isinstance(method, SGD) else None
    others = [
        replace(peer, reference=row_by_row) if peer.backend == REGRESSOR else peer
        for peer in peers_of(series, peers)
    ]
    return Group(
        "race", source, method, (*ours, *plainer, *others) if ours else (), dtype, from_host=True
    )


def _target(ratio: float, against: str, *rivals: str) -> dict[str, Any]:
    names = [rival if "/" in rival else f"{rival}/peer" for rival in rivals]
    return {"against": against, "rivals": names, "ratio": ratio}


def _sgd(features: int, batch_size: int, epochs: int) -> SGD:
    return SGD(0.1 / features, batch_size, epochs, standardize=False, history=False)

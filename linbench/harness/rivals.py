"""What a user would call instead of linbench, and how a race against it is put together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from linbench.datasets.dataset import Dataset
from linbench.datasets.source import Source
from linbench.harness.cases import Contender, Group
from linbench.harness.record import Role
from linbench.solvers.methods import SGD, ClosedForm, Method

NUMPY, SCIPY = "np.linalg.lstsq", "scipy.linalg.lstsq"
TORCH, GELS, JAX = "torch.linalg.lstsq", "torch.linalg.lstsq(gels)", "jnp.linalg.lstsq"
TORCH_QR, NORMAL = "torch.linalg.qr", "torch.linalg.solve(X'X, X'y)"
RIDGE, LINEAR, ONEDAL = "Ridge(cholesky)", "LinearRegression", "oneDAL"
REGRESSOR, CLASSIFIER, NETWORK = "SGDRegressor", "SGDClassifier", "MLPClassifier"
INVERSE, OLS, LOADER, SCAN = "inv(X'X)X'y", "statsmodels.OLS", "DataLoader loop", "lax.scan"
# The backend whose worker hosts each peer, and the function in its peers.py.
PEERS = {
    NUMPY: ("numpy", "numpy_lstsq"),
    SCIPY: ("numpy", "scipy_lstsq"),
    INVERSE: ("numpy", "inverse"),
    OLS: ("numpy", "ols"),
    LINEAR: ("numpy", "linear_regression"),
    RIDGE: ("numpy", "ridge"),
    ONEDAL: ("numpy", "onedal"),
    REGRESSOR: ("numpy", "sgd_estimator"),
    CLASSIFIER: ("numpy", "sgd_estimator"),
    NETWORK: ("numpy", "mlp_classifier"),
    TORCH: ("torch", "lstsq"),
    GELS: ("torch", "gels"),
    TORCH_QR: ("torch", "by_qr"),
    NORMAL: ("torch", "normal_equations"),
    LOADER: ("torch", "data_loader"),
    JAX: ("jax", "lstsq"),
    SCAN: ("jax", "plain_scan"),
}
STOCK_LSTSQ = (NUMPY, SCIPY, TORCH, JAX)
LSTSQ = (*STOCK_LSTSQ, GELS)
# scikit-learn shuffles in its own way, and its linear models step a row at a time.
CHECKED_WITH: dict[str, dict[str, Any]] = {
    REGRESSOR: {"shuffle": False, "batch_size": 1},
    CLASSIFIER: {"shuffle": False, "batch_size": 1},
    NETWORK: {"shuffle": False},
}

Targets = dict[str, list[dict[str, Any]]]  # by backend


def peers_of(
    series: Sequence[Contender], names: Sequence[str] = (*STOCK_LSTSQ, INVERSE, LINEAR, RIDGE, OLS)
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


def race(
    series: Sequence[Contender],
    data: Source | Dataset,
    dtype: str,
    peers: Sequence[str],
    targets: Targets,
    method: Method = ClosedForm(),  # noqa: B008
) -> Group:
    """The backends that have targets, the styles that those name, and the peers."""
    ours = [
        replace(each, tags={"targets": targets[each.backend]})
        for each in series
        if each.backend in targets
    ]
    rivals = {rival for each in ours for aim in each.tags["targets"] for rival in aim["rivals"]}
    plainer = [
        replace(each, style=rival.split("/")[1])
        for each in series
        for rival in sorted(rivals)
        if rival.split("/")[0] == each.backend
    ]
    others = [
        replace(peer, reference=replace(method, **CHECKED_WITH[peer.backend]))
        if peer.backend in CHECKED_WITH
        else peer
        for peer in peers_of(series, peers)
    ]
    contenders = (*ours, *plainer, *others) if ours else ()
    return Group("race", data, method, contenders, dtype, from_host=True)


def target(ratio: float, against: str, *rivals: str) -> dict[str, Any]:
    """To be this many times as fast as the fastest rival: a peer, or a "backend/style"."""
    names = [rival if "/" in rival else f"{rival}/peer" for rival in rivals]
    return {"against": against, "rivals": names, "ratio": ratio}


def sgd(features: int, batch_size: int, epochs: int) -> SGD:
    """For features of unit size."""
    return SGD(0.1 / features, batch_size, epochs, standardize=False, history=False)

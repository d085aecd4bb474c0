"""The races on a GPU, with the ratio that each should reach."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from linbench.datasets.source import Source, generated
from linbench.harness.cases import Group
from linbench.harness.rivals import JAX, NORMAL, SCAN, TORCH, TORCH_QR, race, sgd, target
from linbench.harness.settings import Settings
from linbench.models.network import MLP
from linbench.models.objective import Objective
from linbench.solvers.methods import SGD

GPU_SHAPES = ((10**7, 32), (10**6, 512))


def gpu_races(settings: Settings) -> Iterator[Group]:
    """With the data already on the device."""
    series, dtype = settings.series, settings.dtype
    limit = {"against": "the card's limit", "rivals": [], "ratio": 1 / 3, "limit": True}
    own = {
        "torch": [target(5, "its own lstsq or QR", TORCH, TORCH_QR), limit],
        "jax": [target(5, "its own lstsq", JAX), limit],
    }
    tables = [generated("correlated", rows=10**6, features=32)]
    if settings.profile == "gpu":
        tables = [generated("correlated", rows=n, features=d) for n, d in GPU_SHAPES]
        tables.append(Source("rand", resample=10**7))
    races = [race(series, each, dtype, [TORCH, TORCH_QR, NORMAL, JAX], own) for each in tables]

    targets = {
        "torch": [target(20, "an eager nn.Linear loop", "torch/module")],
        "jax": [target(2, "a plain lax.scan", SCAN)],
    }
    for rows, features, size in ((10**5, 20, 32), (10**6, 64, 1024)):
        source = generated(rows=rows, features=features)
        races.append(race(series, source, dtype, [SCAN], targets, sgd(features, size, 1)))
    targets = {
        "torch": [target(5, "an eager torch.nn loop", "torch/module")],
        "jax": [target(5, "a jitted optax step", "jax/module")],
    }
    method = SGD(0.01, 64, 1, optimizer="momentum", history=False)
    network = race(series, Source("digits", resample=50_000), dtype, [], targets, method)
    races.append(replace(network, objective=Objective.of(MLP((128,), "tanh"), "softmax")))
    return (replace(each, from_host=False) for each in races)

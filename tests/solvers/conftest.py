from functools import partial

import pytest

import linbench
from linbench.solvers.registry import BUILT_IN

PLACES = [
    pytest.param((name, device), id=f"{name}-{device}", marks=[pytest.mark.gpu] * (device != "cpu"))
    for name, entry in BUILT_IN.items()
    for device in entry.devices
]


@pytest.fixture(params=PLACES)
def fit(request, require):
    """`linbench.fit` on each backend and each of its devices."""
    name, device = request.param
    require(name, device)
    return partial(linbench.fit, backend=name, device=device)

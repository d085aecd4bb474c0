"""The functions, beyond arithmetic, that losses and networks are written in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linbench.arrays import Array, Host

MANY_VALUES = 256  # logaddexp is one call, but unlike exp and log1p it takes a value at a time


@dataclass(frozen=True)
class Functions:
    """One framework's. All must stay finite for any finite input but `exp`."""

    exp: Callable[[Array], Array]
    sign: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    relu: Callable[[Array], Array]
    sigmoid: Callable[[Array], Array]
    softplus: Callable[[Array], Array]  # log(1 + exp(x))
    log_softmax: Callable[[Array], Array]  # of each row


def _log_softmax(rows: Host) -> Host:
    shifted = rows - rows.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _softplus(values: Host) -> Host:
    if np.size(values) < MANY_VALUES:
        return np.asarray(np.logaddexp(0, values))
    return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-abs(values))))


def _sigmoid(values: Host) -> Host:
    if np.size(values) < MANY_VALUES:
        return np.asarray(np.exp(-np.logaddexp(0, -values)))
    return np.asarray(np.exp(np.minimum(values, 0)) / (1 + np.exp(-abs(values))))


HOST_FUNCTIONS = Functions(
    exp=np.exp,
    sign=np.sign,
    tanh=np.tanh,
    relu=lambda values: np.maximum(values, 0),
    sigmoid=_sigmoid,
    softplus=_softplus,
    log_softmax=_log_softmax,
)

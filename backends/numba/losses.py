"""The losses, a row at a time."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Host

from .compiling import exact

SQUARED, LOGISTIC, SOFTMAX = range(3)
LOSSES = {"squared": SQUARED, "logistic": LOGISTIC, "softmax": SOFTMAX}


@exact
def to_slopes(loss: int, outputs: Host, targets: Host, with_value: bool) -> float:
    """Replace a row's outputs by the gradient at them, and give its loss if asked."""
    value = 0.0
    if loss == SQUARED:
        for k in range(len(outputs)):
            outputs[k] -= targets[k]
            value += outputs[k] * outputs[k] / 2
    elif loss == LOGISTIC:
        logit, small = outputs[0], np.exp(-abs(outputs[0]))
        outputs[0] = (1 if logit >= 0 else small) / (1 + small) - targets[0]
        if with_value:
            value = max(logit * (1 - 2 * targets[0]), 0) + np.log1p(small)
    else:
        largest, total = outputs.max(), 0.0
        for k in range(len(outputs)):
            value += targets[k] * (largest - outputs[k])
            outputs[k] = np.exp(outputs[k] - largest)
            total += outputs[k]
        for k in range(len(outputs)):
            outputs[k] = outputs[k] / total - targets[k]
        if with_value:
            value += np.log(total)
    return value

"""`linbench.fit` for a framework that cannot be imported beside the caller's packages."""

from __future__ import annotations

import atexit
import os
import threading
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from linbench.models.objective import Objective
from linbench.solvers.inputs import as_problem
from linbench.solvers.labels import number_labels
from linbench.solvers.methods import Method
from linbench.solvers.problem import as_weights
from linbench.solvers.result import Fit
from linbench.workers.messages import decode_fit
from linbench.workers.pool import Pool
from linbench.workers.work import to_json

_locks: dict[int, threading.Lock] = {}  # by process, as a forked child may inherit a held one


@cache
def _pool(process: int) -> Pool:
    """By process, as a forked child must not use its parent's pipes."""
    pool = Pool()
    atexit.register(pool.close)
    return pool


def fit_in_worker(
    X: Any,
    y: Any,
    weights: Any,
    objective: Objective,
    method: Method,
    backend: str,
    style: str,
    device: str,
    dtype: str,
) -> Fit:
    y, classes = number_labels(y) if objective.classifies else (y, None)
    X, y = as_problem(X, y, np.dtype(dtype))
    weights = as_weights(weights, len(X), np.dtype(dtype))
    with _locks.setdefault(os.getpid(), threading.Lock()):
        pool = _pool(os.getpid())
        worker = pool.worker(backend, device)
        folder = pool.share(X, y, weights)
        try:
            reply = worker.request(
                "fit",
                None,
                data=str(folder),
                dtype=dtype,
                method=to_json(method),
                style=style,
                objective=objective.to_json(),
            )
        finally:
            pool.unshare(folder)
    return replace(decode_fit(reply, dtype), classes=classes)

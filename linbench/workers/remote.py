"""`linbench.fit` for a framework that cannot be imported beside the caller's packages."""

from __future__ import annotations

import atexit
import os
import threading
from functools import cache
from typing import Any

import numpy as np

from linbench.solvers.inputs import as_problem
from linbench.solvers.methods import Method, to_json
from linbench.solvers.result import Fit
from linbench.workers.messages import decode_fit
from linbench.workers.pool import Pool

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
    method: Method,
    backend: str,
    style: str,
    device: str,
    dtype: str,
    intercept: bool,
) -> Fit:
    X, y = as_problem(X, y, np.dtype(dtype))
    with _locks.setdefault(os.getpid(), threading.Lock()):
        pool = _pool(os.getpid())
        worker = pool.worker(backend, device)
        folder = pool.share(X, y)
        try:
            reply = worker.request(
                "fit",
                None,
                data=str(folder),
                dtype=dtype,
                method=to_json(method),
                style=style,
                intercept=intercept,
            )
        finally:
            pool.unshare(folder)
    return decode_fit(reply, dtype)

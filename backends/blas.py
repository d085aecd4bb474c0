"""Getting the most from the BLAS under NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import RLock
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from linbench.solvers.backend import Host

_lock = RLock()  # the thread count is global


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Gives the number of threads that were allowed before."""
    with _lock:
        allowed = max((library.num_threads for library in _libraries().lib_controllers), default=1)
        with _libraries().limit(limits=1):
            yield allowed


def symmetric_product(Z: Host) -> Host:
    """Z'Z. BLAS is slow on a few columns, so such rows are first laid four to a line."""
    rows, width = Z.shape
    if width >= 12 or rows < 1024 or rows % 4 or not Z.flags.c_contiguous:
        return np.asarray(Z.T.dot(Z))
    lines = Z.reshape(-1, 4 * width)
    return np.asarray(lines.T.dot(lines).reshape(4, width, 4, width).trace(axis1=0, axis2=2))


def for_factoring(size: int) -> AbstractContextManager[Any]:
    """BLAS threads spin long after their work, on the cores that the next pass needs.

    A smaller matrix wakes none, and a larger one is worth them.
    """
    return one_blas_thread() if 48 <= size <= 1200 else nullcontext()

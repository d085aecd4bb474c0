"""Getting the most from the BLAS under NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.solvers.threads import fork_safe_lock, usable_cores

_lock = fork_safe_lock()  # the thread count is global


@cache
def _libraries() -> list[Any]:
    """None in a user's environment without threadpoolctl, or for a BLAS that it cannot see."""
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return []
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Gives the number of threads that were allowed before."""
    with _lock:
        counts = [library.num_threads for library in _libraries()]
        try:
            for library in _libraries():
                library.set_num_threads(1)
            yield max(counts, default=usable_cores())
        finally:
            for library, count in zip(_libraries(), counts, strict=True):
                library.set_num_threads(count)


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

"""Getting the most from the BLAS under NumPy."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.solvers import cholesky
from linbench.solvers.threads import fork_safe_lock, usable_cores

LAPACK_FROM = 400
_lock = fork_safe_lock()  # the thread count is global


@cache
def _libraries(with_scipy: bool) -> list[Any]:
    """None in a user's environment without threadpoolctl, or for a BLAS that it cannot see.

    SciPy brings a BLAS of its own, so they are looked up again once it has been loaded.
    """
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return []
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Gives the number of threads that were allowed before."""
    with _lock:
        libraries = _libraries("scipy.linalg" in sys.modules)
        counts = [library.num_threads for library in libraries]
        try:
            for library in libraries:
                library.set_num_threads(1)
            yield max(counts, default=usable_cores())
        finally:
            for library, count in zip(libraries, counts, strict=True):
                library.set_num_threads(count)


def inverse_cholesky(gram: Host) -> Host | None:
    """By LAPACK, in place, where the matrix is large enough to pay for loading SciPy."""
    if len(gram) < LAPACK_FROM or not find_spec("scipy"):
        return cholesky.inverse_cholesky(gram)
    from scipy.linalg import lapack

    upper, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    return None if failed else np.asarray(lapack.dtrtri(upper, overwrite_c=True)[0].T)


def for_factoring(size: int) -> AbstractContextManager[Any]:
    """BLAS threads spin long after their work, on the cores that the next pass needs.

    A smaller matrix wakes none, and a larger one is worth them.
    """
    return one_blas_thread() if 48 <= size <= 1200 else nullcontext()

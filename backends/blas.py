"""The thread count of the BLAS under NumPy, which is global and so is changed under a lock."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import RLock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = RLock()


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


def for_factoring(size: int) -> AbstractContextManager[Any]:
    """BLAS threads spin long after their work, on the cores that the next pass needs.

    A smaller matrix wakes none, and a larger one is worth them.
    """
    return one_blas_thread() if 48 <= size <= 1200 else nullcontext()

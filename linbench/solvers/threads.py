"""Helper threads for work that releases the interpreter lock. Results never depend on timing."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache
from threading import RLock
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def fork_safe_lock() -> AbstractContextManager[Any]:
    """A fork waits for it, so that the child inherits neither the lock nor what it guards."""
    lock = RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(os.cpu_count(), "linbench")


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made in the background while the caller uses the one before."""
    item = next(items, None)
    while item is not None:
        upcoming = _helpers(os.getpid()).submit(lambda: next(items, None))
        yield item
        item = next(items, None) if upcoming.cancel() else upcoming.result()


def in_parallel(work: Callable[[int], Item], count: int, threads: int) -> list[Item]:
    """`[work(0), work(1), ...]`, shared between the caller and `threads - 1` helpers."""
    waiting = deque(range(count))
    results: dict[int, Item] = {}

    def drain() -> None:
        with np.errstate(all="ignore"):  # each thread has its own error state
            while (index := _pop(waiting)) is not None:
                results[index] = work(index)

    helpers = [_helpers(os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(count)]


def _pop(waiting: deque[int]) -> int | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None

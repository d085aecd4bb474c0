"""A cluster run's end on one machine: a Bench inside one of its Dask workers.

The coroutines are called through `Client.run`, outside Dask's task scheduling, so a group is never
moved or repeated behind the client's back. They work in threads to keep the worker's loop free.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import platform
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from linbench import __version__
from linbench.datasets.dataset import Dataset
from linbench.harness.bench import Bench
from linbench.harness.cases import Group
from linbench.harness.machine import describe_machine, host_label
from linbench.workers import janitor
from linbench.workers.environments import Environment, cache_folder
from linbench.workers.pool import Worker

TURN_SECONDS = 3600  # the longest wait for another run to leave the machine
STATIONS: dict[str, Station] = {}  # by lease


@dataclass
class Reply:
    value: Any
    error: str
    facts: dict[str, Any]


class Station(Bench):
    def __init__(
        self, host: str, environments: Sequence[Environment], time_limit: float, nanny: bool
    ) -> None:
        super().__init__(environments, time_limit)
        self.host, self.nanny = host, nanny
        self.pieces: dict[str, list[bytes]] = defaultdict(list)
        self.received: dict[str, Dataset] = {}
        self.busy, self.closed = threading.Lock(), False

    def worker(self, backend: str, device: str = "cpu", env: str = "", private: str = "") -> Worker:
        if self.closed:
            raise RuntimeError("the run has ended")
        return super().worker(backend, device, env, private)

    def run_received(self, group: Group, data: str, done: Collection[str]) -> Any:
        if data in self.pieces:
            self.received[data] = pickle.loads(b"".join(self.pieces.pop(data)))
        return self.run_group(replace(group, data=self.received.get(data, group.data)), done)

    def attempt(self, work: Callable[..., Any], *arguments: Any) -> Reply:
        """An error is part of the reply, so that the client can tell it from a lost worker."""
        try:
            with self.busy, self._turn(), _without_nanny_limits(self.nanny):
                return Reply(work(self, *arguments), "", self.facts())
        except Exception as error:
            return Reply(None, f"{type(error).__name__}: {error}", self.facts())

    def close(self) -> None:
        self.closed = True
        while not self.busy.acquire(timeout=0.05):  # cut the group in hand short
            for worker in list(self.pool.workers.values()):
                if worker.alive:
                    janitor.stop(worker.process.pid)
        self.pool.close()
        self.busy.release()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Keep out other runs, and a worker that was given up for lost but still computes."""
        cache_folder().mkdir(parents=True, exist_ok=True)
        lock = FileLock(cache_folder().with_name(f"turn-{platform.node()}.lock"))
        deadline = time.monotonic() + TURN_SECONDS
        while not lock.is_locked:
            if self.closed or time.monotonic() > deadline:
                raise TimeoutError("another run kept the machine busy")
            with suppress(Timeout):
                lock.acquire(timeout=0.2, poll_interval=0.01)
        try:
            yield
        finally:
            lock.release()


def identify() -> dict[str, Any]:
    boot = Path("/proc/sys/kernel/random/boot_id")  # the containers of one machine share it
    return {
        "linbench": __version__,
        "label": host_label(),
        "chosen": bool(os.environ.get("LINBENCH_HOST")),
        "machine": boot.read_text().strip() if boot.exists() else platform.node(),
        "description": describe_machine(),
    }


def open_station(
    lease: str, host: str, environments: Sequence[Environment], time_limit: float, dask_worker: Any
) -> None:
    """`lease` is the key of a value that the client holds on this worker.

    The scheduler deletes it when the client goes, however it goes, and the station then closes.
    """
    station = STATIONS[lease] = Station(host, environments, time_limit, bool(dask_worker.nanny))

    def watch() -> None:
        while lease in dask_worker.data and dask_worker.status.name not in ("closing", "closed"):
            time.sleep(0.25)
        station.close()
        STATIONS.pop(lease, None)

    threading.Thread(target=watch, daemon=True).start()


def receive(lease: str, data: str, piece: bytes) -> None:
    STATIONS[lease].pieces[data].append(piece)


async def attempt(lease: str, work: Callable[..., Any], *arguments: Any) -> Reply:
    return await asyncio.to_thread(STATIONS[lease].attempt, work, *arguments)


async def close_station(lease: str) -> None:
    if station := STATIONS.pop(lease, None):
        await asyncio.to_thread(station.close)


@contextmanager
def _without_nanny_limits(nanny: bool) -> Iterator[None]:
    """Dask's nanny limits BLAS to one thread and makes malloc trim eagerly, through variables.

    Our workers would inherit them, and be slower than in a plain run on the same machine.
    """
    import dask.config

    limits = dask.config.get("distributed.nanny.pre-spawn-environ", {}) if nanny else {}
    removed = {
        name: os.environ.pop(name)
        for name, value in limits.items()
        if os.environ.get(name) == str(value)
    }
    try:
        yield
    finally:
        os.environ.update(removed)

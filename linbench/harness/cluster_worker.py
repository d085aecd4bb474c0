"""What runs inside a cluster's Dask workers: tasks, on a Bench that lasts as long as their run."""

from __future__ import annotations

import os
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from linbench import __version__
from linbench.datasets.dataset import Dataset
from linbench.datasets.source import Source
from linbench.harness.bench import Bench
from linbench.harness.cases import Group
from linbench.harness.machine import describe_machine, host_label
from linbench.workers import janitor
from linbench.workers.environments import Environment, cache_folder
from linbench.workers.pool import Worker

# Dask resources. One worker of each host has one of each, so it gets one task at a time.
ANY_HOST, ON_HOST = "linbench", "linbench on "
TURN_SECONDS = 3600  # the longest wait for another run to leave the machine
_benches: dict[str, RunBench] = {}


@dataclass(frozen=True)
class Setup:
    run: str  # the keys of its tasks start with this
    environments: Sequence[Environment]
    time_limit: float


@dataclass
class Reply:
    """An error is part of it, so that the client can tell one from a lost worker."""

    host: str
    facts: dict[str, Any]
    value: Any = None
    error: str = ""


def identify(dask_worker: Any) -> dict[str, Any]:
    boot = Path("/proc/sys/kernel/random/boot_id")  # the containers of one machine share it
    return {
        "linbench": __version__,
        "label": host_label(),
        "chosen": bool(os.environ.get("LINBENCH_HOST")),
        "machine": boot.read_text().strip() if boot.exists() else platform.node(),
        "description": describe_machine(),
        "appointed": ANY_HOST in dask_worker.state.total_resources,
    }


async def appoint(host: str, dask_worker: Any) -> None:
    from distributed import Status

    await dask_worker.set_resources(**{ANY_HOST: 1, ON_HOST + host: 1})
    # The scheduler looks again at tasks that no worker could take only when one starts running.
    dask_worker.status = Status.paused
    dask_worker.status = Status.running


def run_group(setup: Setup, group: Group, data: Dataset | Source, done: frozenset[str]) -> Reply:
    return _on_bench(setup, lambda bench: bench.run_group(replace(group, data=data), done))


def survey(setup: Setup, workers: Sequence[dict[str, Any]]) -> Reply:
    return _on_bench(setup, lambda bench: bench.survey(workers))


class RunBench(Bench):
    """Closes once the Dask worker has no task of its run left, as when the client has gone."""

    def __init__(self, setup: Setup, dask_worker: Any) -> None:
        super().__init__(setup.environments, setup.time_limit)
        resources = dask_worker.state.total_resources
        self.host = [name for name in resources if name.startswith(ON_HOST)][-1].removeprefix(
            ON_HOST
        )
        self.busy, self.closed = threading.Lock(), False
        threading.Thread(target=self._watch, args=(setup.run, dask_worker), daemon=True).start()

    def worker(self, backend: str, device: str = "cpu", env: str = "", private: str = "") -> Worker:
        if self.closed:
            raise RuntimeError("the run has ended")
        return super().worker(backend, device, env, private)

    def _watch(self, run: str, dask_worker: Any) -> None:
        def is_wanted() -> bool:
            tasks = [task for task in list(dask_worker.state.tasks.values()) if run in task.key]
            ending = dask_worker.status.name in ("closing", "closed")
            return not ending and any(task.state not in ("cancelled", "released") for task in tasks)

        while is_wanted():
            time.sleep(0.25)
        del _benches[run]
        self.closed = True
        while not self.busy.acquire(timeout=0.05):  # cut the group in hand short
            for worker in list(self.pool.workers.values()):
                if worker.alive:
                    janitor.stop(worker.process.pid)
        self.pool.close()


def _on_bench(setup: Setup, work: Callable[[Bench], Any]) -> Reply:
    from distributed import get_worker

    dask_worker = get_worker()
    if setup.run not in _benches:
        _benches[setup.run] = RunBench(setup, dask_worker)
    bench = _benches[setup.run]
    try:
        with bench.busy, _machine_lock(bench), _without_nanny_limits(bool(dask_worker.nanny)):
            value = work(bench)
    except Exception as error:
        return Reply(bench.host, bench.facts(), error=f"{type(error).__name__}: {error}")
    return Reply(bench.host, bench.facts(), value)


@contextmanager
def _machine_lock(bench: RunBench) -> Iterator[None]:
    """Keep out other hosts of this machine, other clusters, and a worker that Dask gave up on.

    A lock of Dask's would hold only within its cluster, and outlast a dead worker.
    """
    cache_folder().mkdir(parents=True, exist_ok=True)
    lock = FileLock(cache_folder().with_name(f"turn-{platform.node()}.lock"))
    deadline = time.monotonic() + TURN_SECONDS
    while not lock.is_locked:
        if bench.closed or time.monotonic() > deadline:
            raise TimeoutError("another run kept the machine busy")
        with suppress(Timeout):
            lock.acquire(timeout=0.2, poll_interval=0.01)
    try:
        yield
    finally:
        lock.release()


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

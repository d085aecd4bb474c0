"""The worker: one framework, answering a JSON request a line until its input closes."""

from __future__ import annotations

import json
import os
import platform
import sys
import time
import warnings
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from linbench.models.objective import Objective
from linbench.solvers.backend import Unavailable
from linbench.solvers.fitting import fit_on
from linbench.solvers.registry import open_backend, registration
from linbench.solvers.threads import usable_cores
from linbench.workers import clock
from linbench.workers.jobs import Call, Job, transfer
from linbench.workers.limits import measure_limits
from linbench.workers.messages import encode_error, encode_result
from linbench.workers.pipes import private_pipes
from linbench.workers.work import VectorAdd, from_json

PEER_PACKAGES = ("scikit-learn", "scikit-learn-intelex", "statsmodels")


def serve() -> None:
    requests, replies = private_pipes()
    warnings.simplefilter("ignore")  # a peer's complaints about hard data show in its digits
    server = Server()
    for line in requests:
        request = json.loads(line)
        try:
            reply = {"result": getattr(server, request.pop("op"))(**request)}
        except (Exception, SystemExit) as error:
            reply = encode_error(error)
        sys.stdout.flush()
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


class Server:
    """Each public method is a request."""

    def __init__(self) -> None:
        self.calls: dict[str, Call] = {}
        self.jobs: dict[str, Job] = {}
        self.quick: set[str] = set()
        self.loaded: dict[tuple[str, str], tuple[Any, Any, Any]] = {}

    def open(self, backend: str, device: str) -> dict[str, Any]:
        self.backend, self.device = backend, device
        start = time.perf_counter()
        ops = open_backend(backend, device)
        import_seconds = time.perf_counter() - start
        pools = _thread_pools()
        names = {"numpy", *registration(backend).packages}
        names |= set(PEER_PACKAGES) if "scipy" in names else set()
        found = {
            name: next(iter(metadata.distributions(name=name)), None) for name in sorted(names)
        }
        return {
            "python": platform.python_version(),
            "versions": {name: package.version for name, package in found.items() if package},
            "threads": max((pool["num_threads"] for pool in pools), default=usable_cores()),
            "blas": ", ".join(sorted({_blas_name(p) for p in pools if p["user_api"] == "blas"})),
            "import_seconds": import_seconds,
            **ops.describe(),
        }

    def fit(self, data: str, dtype: str, objective: Any, method: Any, style: str) -> dict[str, Any]:
        ops, work = open_backend(self.backend, self.device, dtype), from_json(method)
        assert not isinstance(work, VectorAdd)
        return encode_result(fit_on(ops, *_map(data), Objective.from_json(objective), work, style))

    def check(
        self,
        key: str,
        caller: str,
        data: str,
        layout: str,
        dtype: str,
        objective: Any,
        method: Any,
        **details: Any,
    ) -> dict[str, Any]:
        """Set a case up and make its first call. `caller` names a function from Job to Call."""
        ops = open_backend(self.backend, self.device, dtype)
        module, _, function = caller.partition(":")
        work = Objective.from_json(objective), from_json(method)
        try:
            prepare = getattr(import_module(module), function)
            job = Job(ops, *self._load(data, layout), *work, **details)
            call = prepare(job)
        except ImportError as error:
            raise Unavailable(
                f"{details['name']} needs {error.name}; install it with pip"
            ) from error
        compilations, start = ops.compilations(), time.perf_counter()
        result = call.checked()
        seconds = time.perf_counter() - start
        self.calls[key], self.jobs[key] = call, job
        return {
            "result": encode_result(result),
            "first_seconds": seconds,
            "compiled": None if compilations is None else ops.compilations() != compilations,
            "transfer_seconds": call.transfer_seconds,
        }

    def holds(self, key: str) -> bool:
        return key in self.calls

    def warm_up(self, key: str) -> dict[str, Any]:
        """Unrecorded calls. The first shows the memory needed once compilation is over."""
        ops = open_backend(self.backend, self.device)
        ops.device_peak_bytes()
        start = time.perf_counter()
        peak = clock.peak_growth(self.calls[key].timed)
        if time.perf_counter() - start < 5 * clock.WARM_UP_BELOW:
            self.sample(key)  # a short call takes a few more to reach its steady state
        return {"peak_bytes": peak, "device_peak_bytes": ops.device_peak_bytes()}

    def sample(self, key: str) -> float:
        seconds = clock.sample(self.calls[key].timed, key in self.quick)
        if seconds < clock.WARM_UP_BELOW:
            self.quick.add(key)
        return seconds

    def transfer(self, key: str) -> float:
        return transfer(self.jobs[key])[1]

    def settle(self) -> None:
        clock.settle()

    def release(self) -> None:
        self.calls, self.jobs, self.quick, self.loaded = {}, {}, set(), {}
        open_backend(self.backend, self.device).release_memory()

    def limits(self, dtype: str) -> dict[str, float]:
        ops = open_backend(self.backend, self.device, dtype)
        limits = measure_limits(ops)
        ops.release_memory()
        return limits

    def _load(self, folder: str, layout: str) -> tuple[Any, Any, Any]:
        if (folder, layout) not in self.loaded:
            X, y, weights = _map(folder)
            # Copied, so that a processor reads ordinary memory, as a caller's arrays are.
            copied = np.array if self.device == "cpu" else np.asarray
            X = copied(X, order="C" if layout == "C" else "F")
            if layout == "frame":
                X = import_module("pandas").DataFrame(X, copy=False)
            self.loaded[folder, layout] = (
                X,
                np.array(y),
                None if weights is None else np.array(weights),
            )
        return self.loaded[folder, layout]


def _map(folder: str) -> tuple[Any, Any, Any]:
    files = [Path(folder, name) for name in ("X.npy", "y.npy", "weights.npy")]
    X, y, weights = (np.load(file, mmap_mode="r") if file.exists() else None for file in files)
    return X, y, weights


def _thread_pools() -> list[dict[str, Any]]:
    try:
        from threadpoolctl import threadpool_info
    except ImportError:  # someone's own environment need not have it
        return []
    pools: list[dict[str, Any]] = threadpool_info()
    return pools


def _blas_name(pool: dict[str, Any]) -> str:
    return " ".join(
        str(pool[key]) for key in ("internal_api", "version", "architecture") if pool.get(key)
    )

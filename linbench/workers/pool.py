"""Start, talk to and stop workers, and hold the data that they map."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.solvers.backend import Unavailable
from linbench.solvers.registry import require_device
from linbench.workers import janitor
from linbench.workers.environments import Environment, interpreter_for
from linbench.workers.messages import WorkerError, decode_error

START_SECONDS = 180


def boot_command(python: str) -> list[str]:
    here = Path(__file__).absolute().parent
    path = [os.path.abspath(entry) for entry in sys.path] if python == sys.executable else []
    return [python, "-I", str(here / "boot.py"), str(here.parent), *path]


class Worker:
    def __init__(self, python: str, log: Path) -> None:
        self.log, self.facts = log, dict[str, Any]()
        self.paused = False
        with log.open("wb") as errors:
            self.process: Any = subprocess.Popen(
                boot_command(python),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        self.replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def request(self, op: str, seconds: float | None, /, **arguments: Any) -> Any:
        """The worker's answer, or its error raised here. Past `seconds` the worker is stopped."""
        logged = self.log.stat().st_size
        self.pause(False)
        line = json.dumps({"op": op, **arguments}).encode() + b"\n"
        try:
            with contextlib.suppress(OSError, ValueError):  # it has died, as the reader will say
                self.process.stdin.write(line)
                self.process.stdin.flush()
            answer = self.replies.get(timeout=seconds)
        except queue.Empty:
            raise self._failure(f"passed its time limit of {seconds:g} s", logged) from None
        except BaseException:  # an answer that comes later would be taken for the next one
            self.stop()
            raise
        if answer is None or not answer.endswith(b"\n"):
            self.replies.put(None)
            self.stop()
            raise self._failure(f"crashed (exit status {self.process.returncode})", logged)
        reply = json.loads(answer)
        if "error" in reply:
            raise decode_error(reply)
        return reply["result"]

    def pause(self, paused: bool = True) -> None:
        """Suspend the process until its next request."""
        if paused != self.paused and self.alive:
            import psutil

            self.paused = paused
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(self.process.pid)
                (process.suspend if paused else process.resume)()

    def stop(self) -> None:
        if self.process.returncode is None:
            janitor.stop(self.process.pid)
        self.process.wait()
        with contextlib.suppress(OSError):
            self.process.stdin.close()

    def _failure(self, what: str, logged: int) -> WorkerError:
        self.stop()
        with self.log.open("rb") as log:
            log.seek(max(logged, self.log.stat().st_size - 3000))
            return WorkerError(f"the worker {what}\n{log.read().decode(errors='replace')}".strip())

    def _read(self) -> None:
        with self.process.stdout:
            for line in self.process.stdout:
                self.replies.put(line)
        self.replies.put(None)


class Pool:
    """Workers, started on first use and again after a crash. Nothing outlives this process."""

    def __init__(self, environments: Sequence[Environment] = ()) -> None:
        self.environments = {environment.label: environment for environment in environments}
        self.workers: dict[tuple[str, str, str, str], Worker] = {}
        self.unavailable: dict[tuple[str, str, str], str] = {}
        self.scratch = Path(tempfile.mkdtemp(prefix="linbench-"))
        self.janitor: Any = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, str(self.scratch)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.owner = os.getpid()

    def worker(self, backend: str, device: str = "cpu", env: str = "", private: str = "") -> Worker:
        """`private` names a worker that is shared with no other name's cases."""
        place = backend, device, env
        if place in self.unavailable:
            raise Unavailable(self.unavailable[place])
        worker = self.workers.get((*place, private))
        if worker and worker.alive:
            return worker
        if worker:
            self._retire(self.workers.pop((*place, private)))
        try:
            require_device(backend, device)
            python = self.environments[env].interpreter() if env else interpreter_for(backend)
            worker = self._start(python, backend, device)
        except Unavailable as error:
            self.unavailable[place] = str(error)
            raise
        worker.facts |= {"backend": backend, "env": env, "device": device}
        self.workers[(*place, private)] = worker
        return worker

    def share(self, X: Host, y: Host, weights: Host | None = None) -> Path:
        """Write data for workers to map. `unshare` deletes it."""
        folder = self.scratch / uuid.uuid4().hex
        try:
            folder.mkdir()
            np.save(folder / "X.npy", X)
            np.save(folder / "y.npy", y)
            if weights is not None:
                np.save(folder / "weights.npy", weights)
        except OSError as error:  # NumPy reports a full disk only as a short write
            free = shutil.disk_usage(self.scratch.parent).free
            shutil.rmtree(folder, ignore_errors=True)
            raise OSError(
                f"cannot write {X.nbytes + y.nbytes:,} bytes of data for the workers to "
                f"{self.scratch.parent}, whose disk has {free:,} bytes free ({error}); "
                "make room, or set TMPDIR to a folder on another disk"
            ) from None
        return folder

    def unshare(self, folder: Path) -> None:
        for worker in self.workers.values():
            if worker.alive:
                with contextlib.suppress(WorkerError):
                    worker.request("release", START_SECONDS)
        shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        if self.owner == os.getpid():
            while self.workers:
                self._retire(self.workers.popitem()[1])
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.janitor.kill()  # a forked child may hold its pipe open
            self.janitor.wait()
            self.janitor.stdin.close()

    def _start(self, python: str, backend: str, device: str) -> Worker:
        handle, log = tempfile.mkstemp(".log", dir=self.scratch)
        os.close(handle)
        worker = Worker(python, Path(log))
        self.janitor.stdin.write(f"+{worker.process.pid}\n".encode())
        try:
            worker.facts = worker.request("open", START_SECONDS, backend=backend, device=device)
        except BaseException:
            self._retire(worker)
            raise
        return worker

    def _retire(self, worker: Worker) -> None:
        worker.stop()
        with contextlib.suppress(OSError):
            self.janitor.stdin.write(f"-{worker.process.pid}\n".encode())

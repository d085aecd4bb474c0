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


def boot_arguments(module: str) -> list[str]:
    """For any Python, to call the `serve` of one of linbench's modules."""
    here = Path(__file__).absolute().parent
    return [str(here / "boot.py"), module, str(here.parent)]


def boot_command(python: str) -> list[str]:
    path = [os.path.abspath(entry) for entry in sys.path] if python == sys.executable else []
    return [python, "-I", *boot_arguments("linbench.workers.server"), *path]


class Worker:
    def __init__(self, command: list[str], log: Path, variables: dict[str, str]) -> None:
        self.log, self.facts = log, dict[str, Any]()
        self.paused, self.logged = False, 0
        with log.open("wb") as errors:
            self.process: Any = subprocess.Popen(
                command,
                env=os.environ | variables,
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
        self.send(op, **arguments)
        return self.receive(seconds)

    def send(self, op: str, /, **arguments: Any) -> None:
        self.logged = self.log.stat().st_size
        self.pause(False)
        with contextlib.suppress(OSError, ValueError):  # it has died, as the reader will say
            self.process.stdin.write(json.dumps({"op": op, **arguments}).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self, seconds: float | None) -> Any:
        try:
            answer = self.replies.get(timeout=seconds)
        except queue.Empty:
            raise self._failure(f"passed its time limit of {seconds:g} s") from None
        except BaseException:  # an answer that comes later would be taken for the next one
            self.stop()
            raise
        if answer is None or not answer.endswith(b"\n"):
            self.replies.put(None)
            self.stop()
            raise self._failure(f"crashed (exit status {self.process.returncode})")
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

    def output(self) -> str:
        """The end of what it has printed since the last request."""
        with self.log.open("rb") as log:
            log.seek(max(self.logged, self.log.stat().st_size - 3000))
            return log.read().decode(errors="replace").strip()

    def _failure(self, what: str) -> WorkerError:
        self.stop()
        return WorkerError(f"the worker {what}\n{self.output()}".strip())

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
            self.retire(self.workers.pop((*place, private)))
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
                self.retire(self.workers.popitem()[1])
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.janitor.kill()  # a forked child may hold its pipe open
            self.janitor.wait()
            self.janitor.stdin.close()

    def launch(self, command: list[str], variables: dict[str, str] | None = None) -> Worker:
        """A process that dies with this one. `retire` stops it sooner."""
        handle, log = tempfile.mkstemp(".log", dir=self.scratch)
        os.close(handle)
        worker = Worker(command, Path(log), variables or {})
        self.janitor.stdin.write(f"+{worker.process.pid}\n".encode())
        return worker

    def _start(self, python: str, backend: str, device: str) -> Worker:
        worker = self.launch(boot_command(python))
        try:
            worker.facts = worker.request("open", START_SECONDS, backend=backend, device=device)
        except BaseException:
            self.retire(worker)
            raise
        return worker

    def retire(self, worker: Worker) -> None:
        worker.stop()
        with contextlib.suppress(OSError):
            self.janitor.stdin.write(f"-{worker.process.pid}\n".encode())

"""A script while it runs. It waits at each backward pass until it is told to go on."""

from __future__ import annotations

import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from linbench.arrays import Host
from linbench.ports.recording.session import ARRAYS
from linbench.ports.recording.stream import Sharing
from linbench.ports.recording.tape import read_arrays, write_arrays
from linbench.ports.scripts.graph import Graph, Pass
from linbench.ports.scripts.script import Script
from linbench.solvers.registry import registrations
from linbench.workers.messages import WorkerError
from linbench.workers.pool import Pool, boot_arguments

VARIABLES = {
    "PYTHONHASHSEED": "0",  # a set of words has the same order in both scripts
    "MPLBACKEND": "Agg",  # plt.show() does not wait
    "NVIDIA_TF32_OVERRIDE": "0",  # float32 is float32
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # two scripts share a card
    "OMP_WAIT_POLICY": "passive",  # a waiting script leaves the cores to the other
    "OPENBLAS_THREAD_TIMEOUT": "4",
}


class Unaligned(Exception):
    """The scripts cannot be compared any further. The message says why."""


class OutOfTime(Unaligned):
    pass


@dataclass
class Process:
    script: Script
    pool: Pool
    sharing: Sharing
    deadline: float  # by time.monotonic

    def __post_init__(self) -> None:
        folder = Path(tempfile.mkdtemp(dir=self.pool.scratch))
        (folder / "tmp").mkdir()
        self.file, self.final = folder / ARRAYS, list[Host]()
        self.remarks: list[str] = []
        command = [
            self.script.python,
            "-P",
            "-B",
            *boot_arguments("linbench.ports.recording.runner"),
        ]
        self.worker = self.pool.launch(command, VARIABLES | {"TMPDIR": str(folder / "tmp")})
        self.worker.send(
            "run",
            script=str(self.script.path),
            arguments=self.script.arguments,
            folder=str(folder),
            sharing=asdict(self.sharing),
            recorders={e.packages[0]: e.recorder for e in registrations().values() if e.recorder},
        )

    def start(self, values: dict[int, Host]) -> None:
        """`values` are written into the parameters at the uses that have these numbers."""
        if self._receive()["event"] == "end":
            raise self.without_passes()
        write_arrays(self.file, values.values())
        self.worker.send("start", uses=list(values))

    def without_passes(self) -> Unaligned:
        return Unaligned(
            f"{self.script.name} ended without a backward pass that linbench can record: one of "
            "backward(), torch.autograd.grad, or jax.grad outside vmap and pmap. "
            "For code with its own gradients, use `linbench check --solver`"
        )

    def next_pass(self) -> Pass | None:
        """None at the script's end, after which `final` has its parameters, if they are known."""
        message = self._receive()
        arrays, self.remarks = read_arrays(self.file), message.pop("remarks")
        if message.pop("event") == "end":
            self.final = arrays
            return None
        if lost := message.pop("lost"):
            raise Unaligned(f"{self.script.name} cannot be recorded: {lost}")
        half = len(arrays) // 2
        return Pass(arrays[:half], arrays[half:], **message)

    def graph(self, current: Pass) -> Graph:
        self.worker.send("tape")
        message = self._receive()
        return Graph(self.script.name, current, message, read_arrays(self.file))

    def go(
        self, values: dict[int, Host], gradients: dict[int, Host], lent: dict[int, Host]
    ) -> None:
        """On to the update, with these in place of its own, and to a pass at `lent` if given."""
        if values:
            write_arrays(self.file, [*values.values(), *lent.values(), *gradients.values()])
        self.worker.send("go", values=list(values), gradients=list(gradients), leads=bool(lent))

    def close(self) -> None:
        self.pool.retire(self.worker)

    def _receive(self) -> dict[str, Any]:
        name = self.script.name
        try:
            if time.monotonic() >= self.deadline:
                raise OutOfTime("the time limit passed")
            message: dict[str, Any] = self.worker.receive(self.deadline - time.monotonic())
        except (WorkerError, ValueError):
            if time.monotonic() >= self.deadline:
                raise OutOfTime(f"the time limit passed while {name} ran") from None
            status = self.worker.process.returncode
            output = self.worker.output()
            raise Unaligned(f"{name} crashed, with exit status {status}\n{output}") from None
        if message.get("event") == "error":
            is_traceback = not message["message"].startswith("it exited")
            output = "" if is_traceback else self.worker.output()[-1500:]
            raise Unaligned(f"{name} failed:\n{message['message']}\n{output}".strip())
        return message

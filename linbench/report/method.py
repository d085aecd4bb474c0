"""The closing section: how the figures were made, and on what."""

from __future__ import annotations

from typing import Any

from linbench.report.model import Section, Table
from linbench.report.units import MISSING, format_bytes
from linbench.runs.run import Run

CHECKING = (
    "Each case is compared with a reference that shares no code with the solvers: exact or "
    "refined arithmetic for the closed form, a plain float64 replay of the same batches for SGD. "
    "The tolerance follows from the precision and the problem. Of linbench's cases, only those "
    "that agree are ranked."
)
TIMING = (
    "Each framework runs in a process of its own, one at a time, in interleaved rounds, and the "
    "clock stops when the result exists. A time is a median with its 95% interval. A difference "
    "is called only between cases of the same rounds on one machine whose intervals do not overlap."
)
FEW_SAMPLES = (
    "Some cases have under six samples. Their interval is the samples' range, which is less sure "
    "than 95%; under four samples, no difference is called."
)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {part}" for name, part in value.items()) or MISSING
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or MISSING
    return str(value) if value else MISSING


def method_section(run: Run) -> Section:
    timed = any(record.seconds for record in run.records)
    few = any(0 < len(record.samples) < 6 for record in run.records)
    machines = [
        [
            host,
            _text(machine.get("cpu")),
            _text(machine.get("cores")),
            format_bytes(machine.get("memory_bytes")),
            _text(machine.get("system")),
            _text(
                sorted({w["card"] for w in run.info.workers if w["host"] == host and w.get("card")})
            ),
        ]
        for host, machine in run.info.machines.items()
    ]
    fields = ("host", "backend", "env", "device", "python", "versions", "blas", "threads")
    software = [[_text(worker.get(name)) for name in fields] for worker in run.info.workers]
    headings = ["Host", "Worker", "Environment", "Device", "Python", "Versions", "BLAS", "Threads"]
    return Section(
        "Method and machine",
        [CHECKING, *[TIMING] * timed, *[FEW_SAMPLES] * few],
        tables=[
            Table("Machines", ["Host", "CPU", "Cores", "Memory", "System", "GPU"], machines),
            Table("Software, as each worker saw it", headings, software, folded=True),
        ],
    )

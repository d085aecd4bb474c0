"""What differs between two runs in hardware and software."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linbench.runs.run import Run


@dataclass(frozen=True)
class Difference:
    what: str
    old: Any  # None where a run has no such thing
    new: Any


def differences(old: Run, new: Run, hosts: Sequence[tuple[str, str]]) -> list[Difference]:
    """`hosts` holds the old and the new host of the cases that are compared."""
    found = [Difference("linbench", old.info.linbench, new.info.linbench)]
    for old_host, new_host in hosts:
        before, after = _setup(old, old_host), _setup(new, new_host)
        place = f"{new_host}: " if len(hosts) > 1 else ""
        found.append(Difference("host", old_host, new_host))
        for part in (part for part in before if part in after):
            found += [
                Difference(place + part + name, before[part].get(name), after[part].get(name))
                for name in before[part] | after[part]
            ]
    found = [each for each in found if each.old != each.new]
    return [each for at, each in enumerate(found) if each not in found[:at]]


def same_machine(old: Run, new: Run, old_host: str, new_host: str) -> bool:
    """Whether the yardstick, which is Python on one core, can have changed only by drift."""
    before, after = _setup(old, old_host), _setup(new, new_host)
    return before[""].get("cpu") == after[""].get("cpu") and all(
        before[part].get("python") == after[part].get("python")
        for part in before
        if part in after and "@" not in part
    )


def one_core(old: Run, new: Run, old_host: str, new_host: str) -> bool:
    return _setup(old, old_host)[""].get("cores") == _setup(new, new_host)[""].get("cores") == 1


def _setup(run: Run, host: str) -> dict[str, dict[str, Any]]:
    """The machine's facts under "", and each worker's under its name."""
    machine = dict(run.info.machines.get(host, {}))
    if memory := machine.pop("memory_bytes", None):  # it varies by a few pages from boot to boot
        machine["memory"] = f"{memory / 1e9:.3g} GB"
    setup = {"": machine}
    for worker in run.info.workers:
        if worker["host"] == host:
            name = worker["backend"] + f"@{worker['env']}" * bool(worker["env"])
            name += " cuda" * (worker["device"] == "cuda")
            facts = {fact: worker.get(fact) for fact in ("python", "threads", "blas", "card")}
            setup[f"{name} worker: "] = facts | worker["versions"]
    return setup

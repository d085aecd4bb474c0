"""Carry a plan out into a run's folder, or finish one that was cut short."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from linbench import __version__
from linbench.datasets.dataset import Dataset
from linbench.harness.cases import Group
from linbench.harness.record import Record
from linbench.harness.settings import Settings
from linbench.runs import store
from linbench.runs.run import Info, Run

_place = itemgetter("host", "backend", "env", "device")
_measured = itemgetter("host", "device", "dtype")


class Executor(Protocol):
    """Where cases run: this machine's Bench, or a cluster."""

    def run(
        self, groups: Iterable[Group], done: Collection[tuple[str, str]]
    ) -> Iterator[Record]: ...

    def facts(self) -> dict[str, Any]: ...

    def survey(self, workers: Sequence[Any]) -> list[Any]:
        """Today's facts of the workers that an earlier part of the run used."""


def new_info(settings: Settings, command: str, groups: Sequence[Group], hosts: int = 1) -> Info:
    return Info(
        linbench=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=command,
        settings=settings.to_json(),
        planned=hosts * sum(len(group.contenders) for group in groups),
        complete=False,
        data=_hashes(groups, settings.solvers),
    )


def carry_out(
    run: Run, folder: Path, groups: Sequence[Group], executor: Executor
) -> Iterator[Record]:
    """Run the cases that `run` lacks. Each is on disk before it is yielded."""
    try:
        with FileLock(folder / ".lock", timeout=0):
            run.records = store.read_records(folder, run.info.planned)
            _refuse_changes(run.info, groups, executor)
            store.mend(folder)
            for record in executor.run(groups, {(each.key, each.host) for each in run.records}):
                if add_facts(run.info, executor.facts()):
                    store.write_info(folder, run.info)
                store.append(folder, record)
                run.records.append(record)
                yield record
            run.info.complete = True
            store.write_info(folder, run.info)
    except Timeout:
        raise ValueError(f"{folder} is being written by another run") from None
    (folder / ".lock").unlink(missing_ok=True)


def add_facts(info: Info, facts: dict[str, Any]) -> bool:
    """Add the machines, workers and limits that `info` lacks; say whether there were any."""
    added = facts["machines"].keys() - info.machines.keys()
    info.machines = facts["machines"] | info.machines
    workers, limits = set(map(_place, info.workers)), set(map(_measured, info.limits))
    new_workers = [worker for worker in facts["workers"] if _place(worker) not in workers]
    new_limits = [entry for entry in facts["limits"] if _measured(entry) not in limits]
    info.workers += new_workers
    info.limits += new_limits
    return bool(added or new_workers or new_limits)


def _hashes(groups: Sequence[Group], solvers: Sequence[str]) -> dict[str, str]:
    """Of the plan's data and any solver's file. Other data is generated from seeds when needed."""
    hashes: dict[str, str] = {}
    for group in groups:
        if isinstance(group.data, Dataset):
            hashes.setdefault(group.data.name, group.data.digest)
    for solver in solvers:
        if (file := Path(solver.rpartition(":")[0])).is_file():
            earlier = hashes.get(file.name, "").encode()  # of another file with this name
            hashes[file.name] = hashlib.sha256(earlier + file.read_bytes()).hexdigest()[:16]
    return hashes


def _refuse_changes(info: Info, groups: Sequence[Group], executor: Executor) -> None:
    hashes = _hashes(groups, Settings.from_json(info.settings).solvers)
    changes = [f"{name} has changed" for name, old in info.data.items() if hashes.get(name) != old]
    if info.linbench != __version__:
        changes.append(f"linbench was {info.linbench} and is {__version__}")
    today = {_place(worker): worker for worker in executor.survey(info.workers)}
    for old in info.workers:
        new = today.get(_place(old))
        if new is None:
            changes.append(f"{old['backend']} on {old['host']} is not available")
            continue
        before, after = ({"python": each["python"], **each["versions"]} for each in (old, new))
        changes += [
            f"{name} was {version} and is {after.get(name, 'missing')}"
            for name, version in before.items()
            if after.get(name) != version
        ]
    if changes:
        raise ValueError(f"cannot resume: {'; '.join(dict.fromkeys(changes))}. Start a new run")

"""Carry a plan out into a run's folder, or finish one that was cut short."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from linbench import __version__
from linbench.datasets.dataset import Dataset
from linbench.harness.cases import Group
from linbench.harness.record import Record
from linbench.harness.settings import Settings
from linbench.runs import store
from linbench.runs.run import Run

IDENTITIES = {
    "workers": ("host", "backend", "env", "device"),
    "limits": ("host", "device", "dtype"),
}


class Executor(Protocol):
    """Where cases run: this machine's Bench, or a cluster."""

    def run(
        self, groups: Iterable[Group], done: Collection[tuple[str, str]]
    ) -> Iterator[Record]: ...

    def facts(self) -> dict[str, Any]: ...

    def survey(self, workers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """Today's facts of the workers that an earlier part of the run used."""


def new_info(
    settings: Settings, command: str, groups: Sequence[Group], hosts: int = 1
) -> dict[str, Any]:
    return {
        "format": store.FORMAT,
        "linbench": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "settings": asdict(settings),
        "planned": hosts * sum(len(group.contenders) for group in groups),
        "complete": False,
        "data": _hashes(groups, settings.solver),
        "machines": {},
        "workers": [],
        "limits": [],
        "studies": {},
    }


def carry_out(
    run: Run, folder: Path, groups: Sequence[Group], executor: Executor
) -> Iterator[Record]:
    """Run the cases that `run` lacks. Each is on disk before it is yielded."""
    try:
        with FileLock(folder / ".lock", timeout=0):
            run.records = store.open_run(folder).records
            _refuse_changes(run.info, groups, executor)
            store.mend(folder)
            for record in executor.run(groups, {(each.key, each.host) for each in run.records}):
                if add_facts(run.info, executor.facts()):
                    store.write_info(folder, run.info)
                store.append(folder, record)
                run.records.append(record)
                yield record
            run.info["complete"] = True
            store.write_info(folder, run.info)
    except Timeout:
        raise ValueError(f"{folder} is being written by another run") from None
    (folder / ".lock").unlink(missing_ok=True)


def add_facts(info: dict[str, Any], facts: dict[str, Any]) -> bool:
    """Add the machines, workers and limits that `info` lacks; say whether there were any."""
    added = facts["machines"].keys() - info["machines"].keys()
    info["machines"] = facts["machines"] | info["machines"]
    for kind, names in IDENTITIES.items():
        known = {tuple(entry[name] for name in names) for entry in info[kind]}
        new = [entry for entry in facts[kind] if tuple(entry[name] for name in names) not in known]
        info[kind] += new
        added = added or new
    return bool(added)


def _hashes(groups: Sequence[Group], solver: str | None) -> dict[str, str]:
    """Of the plan's data and any solver's file. Other data is generated from seeds when needed."""
    hashes: dict[str, str] = {}
    for group in groups:
        if isinstance(group.data, Dataset):
            hashes.setdefault(group.data.name, group.data.digest)
    if solver and (file := Path(solver.rpartition(":")[0])).is_file():
        hashes[file.name] = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    return hashes


def _refuse_changes(info: dict[str, Any], groups: Sequence[Group], executor: Executor) -> None:
    hashes = _hashes(groups, info["settings"]["solver"])
    changes = [
        f"{name} has changed" for name, old in info["data"].items() if hashes.get(name) != old
    ]
    if info["linbench"] != __version__:
        changes.append(f"linbench was {info['linbench']} and is {__version__}")
    today = {
        tuple(worker[name] for name in IDENTITIES["workers"]): worker
        for worker in executor.survey(info["workers"])
    }
    for old in info["workers"]:
        new = today.get(tuple(old[name] for name in IDENTITIES["workers"]))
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

"""Run groups on the machines of a Dask cluster, one group at a time on each."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from linbench.datasets.dataset import Dataset
from linbench.datasets.source import Source
from linbench.harness.cases import Group
from linbench.harness.cluster_link import Line, Roster, connect
from linbench.harness.cluster_station import Reply, Station
from linbench.harness.record import Record
from linbench.harness.settings import Settings

ATTEMPTS = 3  # so that a group that kills its worker cannot take the whole cluster down
GRACE_SECONDS = 15.0  # for a lost worker to be restarted
POLL_SECONDS = 1.0


@dataclass(eq=False)
class Task:
    group: Group
    host: str | None  # where it must run, if not just anywhere
    done: frozenset[str]
    attempts: int = 0
    last_host: str = ""


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.client = settings, connect(settings.cluster)
        self.roster = Roster(self.client)
        self.lines: dict[str, Line] = {}
        self.reports: dict[str, dict[str, Any]] = {}
        self._load = lru_cache(maxsize=1)(Source.load)
        self.roster.refresh()
        self.hosts: list[str] = sorted(set(self.roster.live.values()))
        problems = [f"the Dask worker at {at} {why}" for at, why in self.roster.refused.items()]
        if problems or not self.hosts:
            self.client.close()
            raise ValueError(
                problems[0] if problems else f"the scheduler at {settings.cluster} has no workers"
            )

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        for line in self.lines.values():
            if line.address in self.roster.live:
                line.close()
        with suppress(OSError):
            self.client.close()

    def facts(self) -> dict[str, Any]:
        return {"machines": dict(self.roster.descriptions)} | {
            kind: [entry for report in self.reports.values() for entry in report[kind]]
            for kind in ("workers", "limits")
        }

    def survey(self, workers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """Today's facts of those of these workers that still start on a machine of the cluster."""
        found: list[dict[str, Any]] = []
        for host in sorted({worker["host"] for worker in workers} & set(self.hosts)):
            reply = _reply_of(self._line(host).attempt, Station.survey, workers)
            if isinstance(reply, Reply) and not reply.error:
                found += reply.value
        return found

    def run(
        self, groups: Iterable[Group], done: Collection[tuple[str, str]] = ()
    ) -> Iterator[Record]:
        """Each case's record as its group finishes, but for the (key, host) pairs in `done`."""
        waiting = [task for group in groups for task in self._tasks(group, done)]
        running: dict[Line, Task] = {}
        replies: queue.SimpleQueue[tuple[Line, Reply | Exception]] = queue.SimpleQueue()
        last_busy = time.monotonic()
        while waiting or running:
            self._dispatch(waiting, running, replies)
            if not running and time.monotonic() - last_busy > GRACE_SECONDS:
                for task in waiting:
                    yield from self._failures(task, "no Dask worker was left to run it")
                return
            finished = {}
            with suppress(queue.Empty):
                finished = dict([replies.get(timeout=POLL_SECONDS)])
            self.roster.refresh()
            gone = ConnectionError("it left the cluster")
            lost = {line: gone for line in running if line.address not in self.roster.live}
            for line, reply in (lost | finished).items():
                if line in running:  # else it was given up for lost, and its group went elsewhere
                    yield from self._settle(running.pop(line), line, reply, waiting)
                    last_busy = time.monotonic()

    def _tasks(self, group: Group, done: Collection[tuple[str, str]]) -> list[Task]:
        if isinstance(group.data, Source) and group.data.is_file:  # which only this machine has
            group = replace(group, data=self._load(group.data))
        keys = {record.key for record in self._blank_records(group, "")} if done else set()
        begun = [(key, host) for key, host in done if key in keys]
        if self.settings.each_host:
            tasks = [
                Task(group, host, frozenset(key for key, at in begun if at == host))
                for host in self.hosts
            ]
        else:  # what is left of a group joins the cases that it is compared with
            tasks = [Task(group, begun[0][1] if begun else None, frozenset(dict(begun)))]
        return [task for task in tasks if not keys or task.done != keys]

    def _dispatch(self, waiting: list[Task], running: dict[Line, Task], replies: Any) -> None:
        def carry(line: Line, task: Task) -> None:
            replies.put((line, _reply_of(line.run, task.group, task.done)))

        machines = self.roster.machines
        for host in sorted(set(self.roster.live.values())):
            if any(machines[task.last_host] == machines[host] for task in running.values()):
                continue
            if task := next((task for task in waiting if task.host in (host, None)), None):
                waiting.remove(task)
                task.attempts, task.last_host = task.attempts + 1, host
                running[line := self._line(host)] = task
                threading.Thread(target=carry, args=(line, task), daemon=True).start()

    def _line(self, host: str) -> Line:
        """One worker speaks for a host as long as it lives, so that data is sent there once."""
        if host not in self.lines or self.lines[host].address not in self.roster.live:
            address = min(address for address, at in self.roster.live.items() if at == host)
            self.lines[host] = Line(self.client, address, host, self.settings)
        return self.lines[host]

    def _settle(
        self, task: Task, line: Line, reply: Reply | Exception, waiting: list[Task]
    ) -> list[Record]:
        if isinstance(reply, Reply):
            self.reports[task.last_host] = reply.facts
            return self._failures(task, reply.error) if reply.error else list(reply.value)
        del self.lines[task.last_host]
        line.held = None  # which closes the station, if only the connection broke
        self.roster.live.pop(line.address, None)  # until it answers again
        if task.attempts >= ATTEMPTS:
            return self._failures(task, f"its Dask worker was lost {ATTEMPTS} times: {reply}")
        waiting.insert(0, task)
        return []

    def _failures(self, task: Task, reason: str) -> list[Record]:
        records = self._blank_records(task.group, task.host or task.last_host or self.hosts[0])
        return [
            replace(r, verdict="failed", reason=reason) for r in records if r.key not in task.done
        ]

    def _blank_records(self, group: Group, host: str) -> list[Record]:
        data = group.data if isinstance(group.data, Dataset) else self._load(group.data)
        return group.blank_records(data, host)


def _reply_of(call: Callable[..., Reply], *arguments: Any) -> Reply | Exception:
    try:
        return call(*arguments)
    except Exception as error:  # Dask reports a lost worker or scheduler in many ways
        return error

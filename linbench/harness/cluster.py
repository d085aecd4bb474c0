"""Run groups as tasks on a Dask cluster, which places them and reruns lost ones."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from linbench.datasets.dataset import Dataset
from linbench.datasets.source import Source
from linbench.harness import cluster_worker
from linbench.harness.cases import Group
from linbench.harness.cluster_hosts import CONNECT_SECONDS, Hosts, connect
from linbench.harness.cluster_worker import ANY_HOST, ON_HOST, Reply, Setup
from linbench.harness.record import Record
from linbench.harness.settings import Settings

GRACE_SECONDS = 15.0  # for a lost worker to be restarted
POLL_SECONDS = 1.0
SURVEY_SECONDS = 600
MOST_STARTS = 3  # so that a group that kills its worker cannot take the whole cluster down


@dataclass(eq=False)
class Task:
    group: Group
    host: str | None  # where it must run, if not just anywhere
    done: frozenset[str]
    future: Any = None
    starts: int = 0


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.client = settings, connect(settings.cluster)
        self.setup = Setup(
            f"linbench-{uuid.uuid4().hex}", settings.environments, settings.time_limit
        )
        self.roster = Hosts(self.client)
        self.roster.refresh()
        self.hosts: list[str] = sorted(set(self.roster.live.values()))
        self.reports: dict[str, dict[str, Any]] = {}
        self.futures: list[Any] = []  # held to the end, as that keeps each machine's Bench open
        self.scattered: dict[tuple[str, str, str | None], Any] = {}
        self._load = lru_cache(maxsize=1)(Source.load)
        problems = [f"the Dask worker at {at} {why}" for at, why in self.roster.refused.items()]
        if problems or not self.hosts:
            self.client.close()
            raise ValueError(
                problems[0] if problems else f"the scheduler at {settings.cluster} has no workers"
            )

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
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
            with suppress(Exception):  # Dask reports a lost worker or scheduler in many ways
                reply = self._submit(host, cluster_worker.survey, workers).result(SURVEY_SECONDS)
                found += reply.value or []
        return found

    def run(
        self, groups: Iterable[Group], done: Collection[tuple[str, str]] = ()
    ) -> Iterator[Record]:
        """Each case's record as its group finishes, but for the (key, host) pairs in `done`."""
        tasks = [task for group in groups for task in self._tasks(group, done)]
        last_served = time.monotonic()
        while tasks:
            self.roster.refresh()
            served = [task for task in tasks if self.roster.workers_for(task.host)]
            if served:
                last_served = time.monotonic()
            elif time.monotonic() - last_served > GRACE_SECONDS:
                break
            for task in served:
                # Dask reruns a task whose worker dies, unless its scattered data died there too.
                if task.future.cancelled() if task.future else self._has_room(task, served):
                    self._start(task)
            for task in [task for task in tasks if task.starts > MOST_STARTS]:
                tasks.remove(task)
                task.future.cancel()
                reason = f"its Dask worker was lost {MOST_STARTS} times"
                yield from self._failures(task, Reply(self.hosts[0], {}, error=reason))
            for task in self._finished(tasks):
                try:
                    reply: Reply = task.future.result(POLL_SECONDS)
                    self.reports[reply.host] = reply.facts
                except Exception as error:
                    if task.future.status != "error":  # its result was lost, and is made again
                        continue
                    reply = Reply(self.hosts[0], {}, error=f"Dask could not run it: {error}")
                tasks.remove(task)
                yield from self._failures(task, reply) if reply.error else reply.value
        for task in tasks:
            reason = "no Dask worker was left to run it"
            yield from self._failures(task, Reply(self.hosts[0], {}, error=reason))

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

    def _has_room(self, task: Task, tasks: list[Task]) -> bool:
        """One task a host is out at a time: Dask blames a lost worker on all that waited there."""
        hosts = [other.host for other in tasks if other.future]
        is_taken = task.host is not None and task.host in hosts
        return len(hosts) < len(self.roster.appointed) and not is_taken

    def _start(self, task: Task) -> None:
        data: Any = task.group.data
        with suppress(OSError):  # no worker to take the data; the next poll tries again
            if isinstance(data, Dataset):
                data = self._scatter(data, task.host)
            group, task.starts = replace(task.group, data=Source("sent apart")), task.starts + 1
            task.future = self._submit(task.host, cluster_worker.run_group, group, data, task.done)

    def _scatter(self, data: Dataset, host: str | None) -> Any:
        """Each host gets its own: Dask would drop a copy of another's between two tasks."""
        name = data.digest, data.name, host
        if name not in self.scattered or self.scattered[name].status != "finished":
            self.scattered[name] = self.client.scatter(
                data, self.roster.workers_for(host), hash=False, timeout=CONNECT_SECONDS
            )
        return self.scattered[name]

    def _submit(self, host: str | None, work: Callable[..., Reply], *arguments: Any) -> Any:
        resources = {ANY_HOST: 1} | ({ON_HOST + host: 1} if host else {})
        number = len(self.futures)
        options = {"key": f"{self.setup.run}-{number}", "resources": resources, "priority": -number}
        self.futures.append(self.client.submit(work, self.setup, *arguments, **options))
        return self.futures[-1]

    def _finished(self, tasks: list[Task]) -> list[Task]:
        """Those that have ended, once there are any or it is time to look at the hosts again."""
        deadline = time.monotonic() + POLL_SECONDS
        while True:
            ended = [t for t in tasks if t.future and t.future.status in ("finished", "error")]
            if ended or time.monotonic() > deadline:
                return ended
            time.sleep(0.02)

    def _failures(self, task: Task, reply: Reply) -> list[Record]:
        records = self._blank_records(task.group, task.host or reply.host)
        failed = [replace(record, verdict="failed", reason=reply.error) for record in records]
        return [record for record in failed if record.key not in task.done]

    def _blank_records(self, group: Group, host: str) -> list[Record]:
        data = group.data if isinstance(group.data, Dataset) else self._load(group.data)
        return group.blank_records(data, host)

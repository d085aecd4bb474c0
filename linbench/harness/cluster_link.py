"""The client's connection to a Dask scheduler: which machines it has, and a line to each."""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from linbench import __version__
from linbench.datasets.dataset import Dataset
from linbench.datasets.source import Source
from linbench.harness import cluster_station as station
from linbench.harness.cases import Group
from linbench.harness.settings import Settings

CONNECT_SECONDS = 5
ANSWER_SECONDS = 60  # for a small request; a worker's first one imports linbench
PIECE_BYTES = 1 << 25


def connect(address: str | None) -> Any:
    if not address:  # Dask would start a cluster of its own
        raise ValueError("--cluster takes a scheduler's address, such as tcp://127.0.0.1:8786")
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--cluster needs Dask: pip install 'linbench[cluster]'") from None
    client = Client.__new__(Client)  # one that fails to start and is left open stalls the exit
    try:
        Client.__init__(client, address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # its kind varies with the protocol and the TLS settings
        with suppress(Exception):
            client.close()
        raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    return client


class Roster:
    """The scheduler's workers, by the host that they are on."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.live: dict[str, str] = {}  # each worker's host, by address
        self.machines: dict[str, str] = {}  # the identity of each host's hardware
        self.descriptions: dict[str, dict[str, Any]] = {}
        self.refused: dict[str, str] = {}  # why a worker cannot be used, by address
        self._labels: dict[tuple[str, str], str] = {}

    def refresh(self) -> None:
        try:
            addresses = set(self.client.nthreads(callback_timeout=ANSWER_SECONDS))
            new = sorted(addresses - self.live.keys() - self.refused.keys())
            answers = new and self.client.run(
                station.identify, workers=new, on_error="return", callback_timeout=ANSWER_SECONDS
            )
        except Exception:  # the scheduler has gone, and its workers with it
            addresses, answers = set(), {}
        self.live = {address: host for address, host in self.live.items() if address in addresses}
        found = dict(answers)
        for address in [a for a in found if isinstance(found[a], Exception)]:
            self.refused[address] = f"cannot run linbench {__version__}: {found.pop(address)!r}"
        for address in sorted(found, key=lambda address: found[address]["label"]):
            self._admit(address, found[address])

    def _admit(self, address: str, worker: dict[str, Any]) -> None:
        machine, label = worker["machine"], worker["label"]
        host = self._labels.setdefault((machine, label if worker["chosen"] else ""), label)
        if worker["linbench"] != __version__:
            self.refused[address] = f"has linbench {worker['linbench']}, not {__version__}"
        elif self.machines.setdefault(host, machine) != machine:
            self.refused[address] = f"is on a second machine named {host}; set LINBENCH_HOST there"
        else:
            self.live[address] = host
            self.descriptions.setdefault(host, worker["description"])


class Line:
    """To the station in one Dask worker. A call raises only if that worker is lost."""

    def __init__(self, client: Any, address: str, host: str, settings: Settings) -> None:
        self.client, self.address = client, address
        self.setup = host, settings.environments, settings.time_limit
        self.lease = f"linbench-{uuid.uuid4().hex}"
        self.held: Any = None
        self.sent: set[str] = set()

    def run(self, group: Group, done: Collection[str]) -> station.Reply:
        self._open()
        name = ""
        if isinstance(group.data, Dataset):
            name = f"{group.data.digest} {group.data.name}"
            self._send(name, group.data)
            group = replace(group, data=Source(name))
        return self.attempt(station.Station.run_received, group, name, done)

    def attempt(self, work: Callable[..., Any], *arguments: Any) -> station.Reply:
        self._open()
        reply: station.Reply = self._call(station.attempt, work, *arguments)
        return reply

    def close(self) -> None:
        with suppress(Exception):  # if it cannot be reached, the end of its lease closes it
            self._call(station.close_station, callback_timeout=CONNECT_SECONDS)

    def _open(self) -> None:
        if self.held is None:
            self.held = self.client.scatter(
                {self.lease: b""}, workers=[self.address], direct=False, timeout=CONNECT_SECONDS
            )
            self._call(station.open_station, *self.setup)

    def _send(self, name: str, data: Dataset) -> None:
        if name not in self.sent:
            whole = pickle.dumps(data, protocol=5)
            for start in range(0, len(whole), PIECE_BYTES):
                self._call(station.receive, name, whole[start : start + PIECE_BYTES])
            self.sent.add(name)

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        answers = self.client.run(
            function, self.lease, *arguments, workers=[self.address], **options
        )
        return answers[self.address]

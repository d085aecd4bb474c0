"""Reach a Dask scheduler, and sort its workers by the machine that they are on."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from linbench import __version__
from linbench.harness.cluster_worker import appoint, identify

CONNECT_SECONDS = 5
ANSWER_SECONDS = 60  # for a small request; a worker's first one imports linbench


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


class Hosts:
    """The scheduler's workers, by the host that they are on."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.live: dict[str, str] = {}  # each worker's host, by address
        self.appointed: set[str] = set()  # the worker of each host that takes its tasks
        self.machines: dict[str, str] = {}  # the identity of each host's hardware
        self.descriptions: dict[str, dict[str, Any]] = {}
        self.refused: dict[str, str] = {}  # why a worker cannot be used, by address
        self._labels: dict[tuple[str, str], str] = {}

    def refresh(self) -> None:
        try:
            addresses = set(self.client.nthreads(callback_timeout=ANSWER_SECONDS))
            new = sorted(addresses - self.live.keys() - self.refused.keys())
            answers = new and self.client.run(
                identify, workers=new, on_error="return", callback_timeout=ANSWER_SECONDS
            )
        except Exception:  # the scheduler has gone, and its workers with it
            addresses, answers = set(), {}
        self.live = {address: host for address, host in self.live.items() if address in addresses}
        found = dict(answers)
        for address in [a for a in found if isinstance(found[a], Exception)]:
            self.refused[address] = f"cannot run linbench {__version__}: {found.pop(address)!r}"
        for address in sorted(found, key=lambda address: found[address]["label"]):
            self._admit(address, found[address])
        self.appointed &= self.live.keys()
        # One worker a host, so that data is sent there once. Any others stand by.
        for address, host in sorted(self.live.items()):
            if not self.workers_for(host):
                with suppress(Exception):  # if it has just gone, the next refresh finds another
                    self.client.run(
                        appoint, host, workers=[address], callback_timeout=ANSWER_SECONDS
                    )
                    self.appointed.add(address)

    def workers_for(self, host: str | None) -> list[str]:
        """The workers that take tasks for this host, or for None, any host."""
        return [address for address in self.appointed if host in (None, self.live[address])]

    def _admit(self, address: str, worker: dict[str, Any]) -> None:
        machine, label = worker["machine"], worker["label"]
        host = self._labels.setdefault((machine, label if worker["chosen"] else ""), label)
        if worker["linbench"] != __version__:
            self.refused[address] = f"has linbench {worker['linbench']}, not {__version__}"
        elif self.machines.setdefault(host, machine) != machine:
            self.refused[address] = f"is on a second machine named {host}; set LINBENCH_HOST there"
        else:
            self.live[address] = host
            if worker["appointed"]:
                self.appointed.add(address)
            self.descriptions.setdefault(host, worker["description"])

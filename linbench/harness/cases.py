"""What to run: groups of contenders that do the same work."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from linbench.datasets.dataset import Dataset
from linbench.datasets.source import Source
from linbench.harness.gate import Gate
from linbench.harness.record import HasRole, Record, Role
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.workers.work import Work, to_json

ROUNDS = 7


@dataclass(frozen=True)
class Contender(HasRole):
    backend: str  # or the name of a peer or of a user's solver
    style: str = "tuned"
    env: str = ""
    device: str = "cpu"
    worker: str = ""  # the backend whose worker hosts it, if that is not `backend`
    caller: str = "linbench.workers.jobs:own_solver"  # a function from Job to Call
    options: dict[str, Any] = field(default_factory=dict)  # for the caller
    tags: dict[str, Any] = field(default_factory=dict)
    reference: Work | None = None  # what its result is checked against, if not the group's method
    skip: str = ""  # why it cannot run

    @property
    def place(self) -> tuple[str, str, str, str]:
        """Its worker's backend, device and environment; and its name, if it shares no worker."""
        private = self.backend if self.role is Role.USER else ""
        return self.worker or self.backend, self.device, self.env, private


@dataclass(frozen=True)
class Group:
    """Contenders are checked one by one, then timed in interleaved rounds."""

    suite: str
    data: Dataset | Source  # a Source is loaded only when the group runs
    method: Work
    contenders: tuple[Contender, ...]
    dtype: str = "float64"
    objective: Objective = LEAST_SQUARES
    rounds: int = ROUNDS  # 0 only checks
    from_host: bool = False
    layout: str = "C"
    history: bool = False  # whether records keep the losses and the path
    tags: dict[str, Any] = field(default_factory=dict)
    gate: Gate | None = None  # which asks for more rounds of the cases that it cannot decide

    def blank_records(self, data: Dataset, host: str) -> list[Record]:
        """A record for each contender, with all that is known before it runs."""
        settings = to_json(self.method) | self.objective.to_json()
        if data.weights is not None:
            settings["weighted"] = True
        if data.y.ndim == 2:
            settings["targets"] = data.y.shape[1]
        settings = json.loads(json.dumps(settings))  # as it will be read back
        method = settings.pop("name")
        group = _digest(
            self.suite,
            data.digest,
            method,
            settings,
            self.dtype,
            self.from_host,
            self.layout,
            self.tags,
        )
        return [
            Record(
                key=_digest(group, each.backend, each.style, each.env, each.device),
                group=group,
                suite=self.suite,
                dataset=data.name,
                data_hash=data.digest,
                rows=len(data.y),
                features=data.X.shape[1],
                method=method,
                settings=settings,
                backend=each.backend,
                style=each.style,
                env=each.env,
                device=each.device,
                dtype=self.dtype,
                host=host,
                from_host=self.from_host,
                layout=self.layout,
                tags=self.tags | each.tags,
            )
            for each in self.contenders
        ]


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

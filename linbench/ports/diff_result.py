"""What a diff found."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, Stage, names_of

AGREE, DISAGREE, INCONCLUSIVE = "agree", "disagree", "inconclusive"


@dataclass
class Curves:
    """A row for each of `steps`, which are evenly spaced in a long run."""

    steps: Host = field(default_factory=lambda: np.zeros(0, int))
    losses: Host = field(default_factory=lambda: np.zeros((0, 2)))  # the old, then the new
    errors: Host = field(default_factory=lambda: np.zeros((0, 0)))  # of each tensor's step
    tensors: list[str] = field(default_factory=list)


@dataclass(repr=False)
class Diff:
    old: str  # the scripts' names
    new: str
    verdict: str = INCONCLUSIVE
    steps: int = 0  # that were compared
    step: int | None = None  # the first that differs, from 1
    stage: Stage | None = None
    causes: list[Cause] = field(default_factory=list)
    reason: str = ""  # why it is inconclusive; or the evidence, for a disagreement
    start: str = ""  # how their own starting weights differ
    notes: list[str] = field(default_factory=list)
    curves: Curves = field(default_factory=Curves)

    @property
    def cause(self) -> str | None:
        """The causes' names, then what was measured."""
        if self.verdict != DISAGREE:
            return None
        told = "; ".join(cause.text for cause in self.causes) or self.reason
        return f"{names_of(self.causes)}: {told}"

    @property
    def headline(self) -> str:
        steps = f"{self.steps:,} step{'' if self.steps == 1 else 's'}"
        if self.verdict == AGREE:
            return f"agree: {self.new} takes the same steps as {self.old} ({steps} compared)"
        if self.verdict == DISAGREE:
            where = f"at step {self.step:,}, in the {self.stage}"
            return f"disagree: {self.new} parts from {self.old} {where} ({steps} compared)"
        return f"inconclusive: {self.new} could not be held against {self.old} ({steps} compared)"

    @property
    def details(self) -> list[str]:
        lines = [line for cause in self.causes for line in str(cause).splitlines()]
        lines += [self.reason] if self.reason else []
        lines += [f"Start: {self.start}"] if self.start else []
        return lines + [f"Note: {note}" for note in self.notes]

    def to_json(self) -> dict[str, Any]:
        names = "verdict", "steps", "step", "stage", "cause", "reason", "start", "notes"
        found = {name: getattr(self, name) for name in ("old", "new", *names)}
        return found | {"causes": [asdict(cause) for cause in self.causes]}

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.details])

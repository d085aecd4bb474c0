"""A named reason for a difference."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum, auto

UNKNOWN = "unknown"


class Stage(StrEnum):
    """The parts of a step, in order."""

    DATA = auto()
    MODEL = auto()
    LOSS = auto()
    GRADIENT = auto()
    UPDATE = auto()


@dataclass(frozen=True)
class Cause:
    name: str
    stage: Stage
    text: str  # of the new code, as "it"
    fix: str

    def __str__(self) -> str:
        return f"Cause: {self.text}.\nFix: {self.fix}."


def names_of(causes: tuple[Cause, ...] | list[Cause]) -> str:
    return ", ".join(dict.fromkeys(each.name for each in causes)) or UNKNOWN

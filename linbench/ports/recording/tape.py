"""The operations that lead from a script's parameters to its loss, in no framework's terms."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from linbench.arrays import Host


class Op(StrEnum):
    PARAMETER = auto()
    CONSTANT = auto()  # whatever depends on no parameter: the batch, a mask
    DENSE = auto()  # its weight is outputs by inputs
    PRODUCT = auto()
    CONVOLUTION = auto()
    LOOKUP = auto()
    NORMALIZATION = auto()
    MULTIPLICATION = auto()
    ADDITION = auto()
    TRANSPOSITION = auto()
    OTHER = auto()


@dataclass(eq=False)
class Node:
    op: Op
    value: Any  # the framework's array
    parents: list[Node] = field(default_factory=list)
    name: str = ""  # the framework's, for the operation
    settings: dict[str, Any] = field(default_factory=dict)
    number: int = field(default_factory=count().__next__)


def ancestry(ends: Iterable[Node]) -> list[Node]:
    """In the order in which they were computed."""
    found, waiting = set(), list(ends)
    while waiting:
        node = waiting.pop()
        if node not in found:
            found.add(node)
            waiting += node.parents
    return sorted(found, key=lambda node: node.number)


def write_arrays(path: Path, arrays: Iterable[Host]) -> None:
    with path.open("wb") as file:
        for array in arrays:
            np.save(file, array)


def read_arrays(path: Path) -> list[Host]:
    arrays, size = [], path.stat().st_size
    with path.open("rb") as file:
        while file.tell() < size:
            arrays.append(np.load(file))
    return arrays

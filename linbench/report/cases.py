"""Selecting and ordering records."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from linbench.harness.record import Record
from linbench.report import names
from linbench.solvers.registry import STYLES

Key = TypeVar("Key", bound=Hashable)


def grouped(records: Iterable[Record], key: Callable[[Record], Key]) -> dict[Key, list[Record]]:
    groups: dict[Key, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups


def outside_studies(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if not record.suite.startswith("study:")]


def without_peers(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if not record.is_peer]


def in_main_dtype(records: list[Record]) -> list[Record]:
    """For the first screen, which would else double: float64 alone on a host that ran both."""
    hosts = {record.host for record in records if record.dtype == "float64"}
    return [r for r in records if r.dtype == "float64" or r.host not in hosts]


def in_order(records: Iterable[Record]) -> list[Record]:
    """By model and method, then framework, then from the plainest style to the fastest."""

    def place(r: Record) -> tuple[object, ...]:
        style = STYLES.index(r.style) if r.style in STYLES else len(STYLES)
        model = names.MODELS.index(names.model(r)), r.method, r.dtype != "float64"
        return *model, names.framework_place(names.framework(r)), style

    return sorted(records, key=place)


def frameworks(records: Iterable[Record]) -> list[str]:
    return sorted(set(map(names.framework, records)), key=names.framework_place)


def size(record: Record) -> int:
    return record.rows * record.features

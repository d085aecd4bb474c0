"""Selecting and naming records."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from linbench.harness.record import Record, Role
from linbench.report.units import count, format_digits, format_interval, format_seconds
from linbench.report.vega import series_order
from linbench.solvers.registry import STYLES

Key = TypeVar("Key", bound=Hashable)

METHOD_NAMES = {"closed_form": "closed form", "sgd": "SGD", "vector_add": "vector addition"}
LAYOUT_NAMES = {"F": "Fortran order", "frame": "DataFrame"}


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
    """For sentences, which would else double: float64 alone on a host that ran both."""
    hosts = {record.host for record in records if record.dtype == "float64"}
    return [r for r in records if r.dtype == "float64" or r.host not in hosts]


def in_order(records: Iterable[Record]) -> list[Record]:
    """By backend, then from the plainest style to the fastest."""
    records = list(records)
    series = series_order(record.series for record in records)
    styles = {style: place for place, style in enumerate(STYLES)}
    return sorted(records, key=lambda r: (series.index(r.series), styles.get(r.style, len(styles))))


def by_method(records: Iterable[Record]) -> list[Record]:
    places = {method: place for place, method in enumerate(METHOD_NAMES)}
    return sorted(
        records,
        key=lambda r: (places.get(r.method, len(places)), method_name(r), r.dtype != "float64"),
    )


def size(record: Record) -> int:
    return record.rows * record.features


def shape(record: Record) -> str:
    return f"{record.rows:,} × {record.features:,}"


def generated_traits(record: Record) -> str | None:
    """'rank 4' for the data set 'generated 400x6 rank 4'; None if it was not generated."""
    match = re.fullmatch(r"(?:generated|(correlated)) \d+x\d+ ?(.*)", record.dataset)
    return match and joined(match[1], match[2])


def short_data_name(record: Record) -> str:
    traits = generated_traits(record)
    return record.dataset if traits is None else traits or shape(record)


def method_name(record: Record) -> str:
    """With the objective, where that is not plain linear regression."""
    settings, parts = record.settings, [METHOD_NAMES.get(record.method, record.method)]
    if "model" in settings:
        return f"{parts[0]} on a network"
    parts += [settings.get("loss", ""), "ridge" if "l2" in settings else ""]
    parts.append("weighted" if "weighted" in settings else "")
    return joined(*parts, f"{settings['targets']} targets" if "targets" in settings else "")


def network(record: Record) -> str:
    """Such as '64-32 relu units'; nothing for a linear model."""
    model = record.settings.get("model")
    if model is None:
        return ""
    return f"{'-'.join(map(str, model['hidden']))} {model['activation']} units"


def solver_name(record: Record) -> str:
    return record.series if record.role is not Role.OURS else f"{record.series} {record.style}"


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def schedule(record: Record) -> str:
    """'batch 32, 2 epochs', or nothing for a method without batches."""
    epochs = record.epochs or record.settings.get("epochs")
    if record.method != "sgd" or not epochs:
        return ""
    batch = record.settings.get("batch_size")
    return f"{f'batch {batch:,}' if batch else 'full batch'}, {count(epochs, 'epoch')}"


def joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


class Namer:
    """Names work briefly: a host or a dtype is named only where the report holds several."""

    def __init__(self, records: Iterable[Record]) -> None:
        records = outside_studies(records)
        self._several_hosts = len({record.host for record in records}) > 1
        self._several_dtypes = len({record.dtype for record in records}) > 1

    def host(self, record: Record) -> str:
        return f"on {record.host}" if self._several_hosts else ""

    def method(self, record: Record) -> str:
        dtype = record.dtype if self._several_dtypes and record.dtype != "float64" else ""
        return joined(method_name(record), dtype, self.host(record))

    def data(self, record: Record) -> str:
        traits = generated_traits(record)
        name = record.dataset if traits is None else joined(shape(record), traits)
        if name.endswith(" resampled"):
            name += f" to {shape(record)}"
        return joined(name, LAYOUT_NAMES.get(record.layout, ""))

    def work(self, record: Record) -> str:
        return joined(self.method(record), network(record), self.data(record), schedule(record))


TIMING_TOOLTIP = ("solver", "data", "time", "95% interval", "digits")


def timing_point(record: Record) -> dict[str, object]:
    """A timed record as a chart's datum, with the fields of `TIMING_TOOLTIP`."""
    return {
        "series": record.series,
        "seconds": record.seconds,
        "low": record.low or record.seconds,
        "high": record.high or record.seconds,
        "solver": solver_name(record),
        "data": f"{record.dataset} ({shape(record)})",
        "time": format_seconds(record.seconds),
        "95% interval": format_interval(record.low, record.high),
        "digits": format_digits(record.digits),
    }

"""Checks without timing, and the rule that a run must have checked something."""

from __future__ import annotations

from collections.abc import Sequence

from linbench.datasets.dataset import Dataset
from linbench.harness.bench import Bench
from linbench.harness.plan import check_groups, with_rounds
from linbench.harness.record import Record
from linbench.harness.settings import Settings
from linbench.solvers.backend import Unavailable
from linbench.solvers.methods import Method


def check_backends(
    data: Dataset, methods: Sequence[Method], settings: Settings, intercept: bool
) -> list[Record]:
    groups = [
        with_rounds(group, settings)
        for method in methods
        for group in check_groups(data, method, settings.series, settings.dtype, (), intercept)
    ]
    with Bench(settings.environments, settings.time_limit) as bench:
        records = list(bench.run(groups))
    require_coverage(records, settings)
    return records


def require_coverage(records: Sequence[Record], settings: Settings) -> None:
    """Raise if nothing ran, or nothing of a backend or environment that was asked for by name."""
    on_device = [
        r
        for r in records
        if r.style != "peer" and (r.device == settings.device or r.style == "user")
    ]
    asked = [
        [r for r in on_device if r.backend == name and not r.env] for name in settings.backends
    ]
    asked += [[r for r in on_device if r.env == each.label] for each in settings.environments]
    asked.append([r for r in on_device if r.style == "user"])
    for cases in filter(None, [*asked, on_device]):
        if all(case.verdict == "unavailable" for case in cases):
            raise Unavailable("; ".join(dict.fromkeys(case.reason for case in cases)))
    if not on_device:
        raise ValueError("these options leave nothing to check")

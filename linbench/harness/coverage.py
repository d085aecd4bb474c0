"""The rules that a run must have checked what it was asked to."""

from __future__ import annotations

from collections.abc import Sequence

from linbench.harness.bench import Bench
from linbench.harness.record import Record, Role
from linbench.harness.settings import Settings
from linbench.solvers.backend import Unavailable


def require_backends(bench: Bench, settings: Settings) -> None:
    """Refuse at once, not after the rest has run: one that was named, or all of a GPU run's."""
    reasons = []
    for each in settings.series:
        named = each.env or settings.backends
        try:
            if named or settings.device != "cpu":
                bench.worker(each.backend, each.device, each.env)
        except Unavailable as error:
            if named:
                name = f"{each.backend}@{each.env}" if each.env else each.backend
                raise Unavailable(f"{name} is unavailable: {error}") from None
            reasons.append(str(error))
    if len(reasons) == len(settings.series):
        raise Unavailable("; ".join(reasons))


def require_coverage(records: Sequence[Record], settings: Settings) -> None:
    """Raise if nothing ran, or nothing of a backend or environment that was asked for by name."""
    on_device = [
        r for r in records if not r.is_peer and (r.device == settings.device or r.role is Role.USER)
    ]
    asked = [
        [r for r in on_device if r.backend == name and not r.env] for name in settings.backends
    ]
    asked += [[r for r in on_device if r.env == each.label] for each in settings.environments]
    asked.append([r for r in on_device if r.role is Role.USER])
    for cases in filter(None, [*asked, on_device]):
        if all(case.verdict == "unavailable" for case in cases):
            raise Unavailable("; ".join(dict.fromkeys(case.reason for case in cases)))
    if not on_device:
        raise ValueError("these options leave nothing to check")

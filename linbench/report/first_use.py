"""What the first fit in a process costs, and when a slower start pays off."""

from __future__ import annotations

import math
from dataclasses import dataclass

from linbench.harness.record import Record
from linbench.report import cases, names
from linbench.report.fastest import contests
from linbench.report.model import Cited, Section, Table
from linbench.report.ranking import median, ranked, time_of
from linbench.report.units import MISSING, count, format_seconds
from linbench.runs.run import Run
from linbench.solvers.registry import BUILT_IN, DEFAULT_BACKEND

ABOUT = (
    "A process pays once to import a framework, beyond NumPy, which all of them load, and once "
    "more on its first call. That extra is the most that a first call took beyond its "
    "slowest later one, on any data. The last column sets both against the same costs of the "
    "NumPy solver."
)
CACHED = (
    "Numba keeps its compiled code on disk: a machine's first process compiles it, and later ones "
    "only load it."
)


@dataclass(frozen=True)
class FirstUse:
    later: Record  # on the largest data
    first: Record  # whose first call cost the most
    imports: float

    @property
    def extra(self) -> float:
        return _extra(self.first)

    @property
    def spent_on(self) -> str:
        entry = BUILT_IN.get(self.first.backend)
        if not (entry and entry.compiles):
            return "warming up"
        if not entry.caches_code or self.first.compiled:
            return "compiling"
        return "compiling or loading" if self.first.compiled is None else "loading compiled code"


def first_use_section(run: Run) -> Section:
    task, rows, paragraphs = names.Tasks(run.records), [], [ABOUT]
    groups = [sizes[-1] for sizes in contests(cases.in_main_dtype(run.records))]
    # Later linear models find most of their code compiled already.
    for group in [
        g for g in groups if names.model(g[0]) in (names.model(groups[0][0]), "neural network")
    ]:
        uses = [_first_use(record, run) for record in group if record.first_seconds]
        baseline = next((use for use in uses if use.later.series == DEFAULT_BACKEND), None)
        rows += [
            [
                task(use.later),
                names.framework(use.later),
                format_seconds(use.imports or None),
                Cited(format_seconds(use.extra) if use.extra else "none", [use.first]),
                f"{use.spent_on}, on {names.data(use.first)}" if use.extra else MISSING,
                Cited(
                    f"{format_seconds(use.later.seconds)} on {names.data(use.later)}", [use.later]
                ),
                _payoff(use, baseline),
            ]
            for use in uses
        ]
        if any(use.first.backend == "numba" for use in uses):
            paragraphs = [ABOUT, CACHED]
    columns = ["Model", "Framework", "Import", "First call's extra", "Spent on", "Later fit"]
    table = Table("A first use, by framework", [*columns, "Overtakes NumPy"], rows)
    return Section("What does a first use cost?", paragraphs if rows else [], tables=[table])


def _extra(record: Record) -> float:
    return max(0.0, (record.first_seconds or 0) - max([median(record), *record.samples]))


def _first_use(record: Record, run: Run) -> FirstUse:
    """A process compiles once, so the case that paid may be a smaller one."""

    def solver(r: Record) -> tuple[str, ...]:
        return r.host, r.series, r.style, names.model(r), r.method, r.dtype

    same = [r for r in ranked(cases.outside_studies(run.records)) if solver(r) == solver(record)]
    own = record.host, record.backend, record.env, record.device
    workers = [
        w for w in run.info.workers if (w["host"], w["backend"], w["env"], w["device"]) == own
    ]
    return FirstUse(
        record, max(same, key=_extra), workers[0].get("import_seconds", 0) if workers else 0
    )


def _payoff(use: FirstUse, baseline: FirstUse | None) -> str:
    if baseline is None or use is baseline:
        return MISSING
    text = "never"
    if time_of(use.later).below(time_of(baseline.later)):
        behind = use.imports + use.extra - baseline.imports - baseline.extra
        fits = math.ceil(behind / (median(baseline.later) - median(use.later)))
        text = f"after {count(fits, 'fit')}" if fits > 1 else "at once"
    elif not time_of(baseline.later).below(time_of(use.later)):
        text = "not clearly"
    return Cited(text, [use.first, use.later, baseline.first, baseline.later])

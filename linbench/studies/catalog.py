"""The studies by name: the groups that each runs, and the summary that is saved with the run."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import numpy as np

from linbench.datasets.dataset import Dataset
from linbench.datasets.preparation import spaced_rows
from linbench.harness.cases import Contender, Group
from linbench.harness.plan import with_rounds
from linbench.harness.record import VERDICTS, Record
from linbench.harness.settings import Settings
from linbench.models.objective import Objective
from linbench.report.cases import grouped
from linbench.report.model import Table
from linbench.report.names import framework
from linbench.report.units import format_digits
from linbench.runs.run import SavedStudy
from linbench.solvers.registry import registration
from linbench.studies import (
    crossover,
    descent,
    optimizers,
    overfitting,
    stopping,
    styles,
    sweeps,
    watch,
)
from linbench.studies.study import Outcome, Study, Summary, Trial

STUDIES: dict[str, Study] = {
    "loop": styles.LOOP,
    "convenience": styles.CONVENIENCE,
    "rates": sweeps.RATES,
    "batches": sweeps.BATCHES,
    "descent": descent.DESCENT,
    "scale": descent.SCALE,
    "stopping": stopping.STOPPING,
    "overfitting": overfitting.OVERFITTING,
    "crossover": crossover.CROSSOVER,
    "optimizers": optimizers.OPTIMIZERS,
    "watch": watch.WATCH,
}
FEWEST_ROWS = 4
SOUND = ("agree", "diverged", "inconclusive")


def find_study(name: str) -> str:
    """The name of the study with this name or number."""
    names = {str(number): each for number, each in enumerate(STUDIES, 1)}
    if (found := names.get(name, name)) not in STUDIES:
        raise ValueError(
            f"unknown study {name!r}; choose from {', '.join(STUDIES)}, or 1 to {len(STUDIES)}"
        )
    return found


def study_groups(name: str, settings: Settings, data: Dataset | None) -> list[Group]:
    """`data` is the user's, or None for the study's own."""
    name, groups = find_study(name), []
    for trial in _trials(name, data):
        contenders = _contenders(trial, settings)
        group = Group(
            f"study:{name}",
            trial.data,
            trial.method,
            contenders,
            settings.dtype,
            Objective(intercept=trial.intercept),
            trial.rounds,
            tags=trial.tags,
        )
        if trial.rounds:
            groups.append(with_rounds(group, settings))
            continue
        # Every backend's losses are checked, but one copy of them is enough to keep.
        groups.append(replace(group, contenders=contenders[:1], history=True))
        if trial.everywhere and contenders[1:]:
            groups.append(replace(group, contenders=contenders[1:]))
    return groups


def summarize(
    name: str, settings: Settings, data: Dataset | None, records: Sequence[Record]
) -> SavedStudy:
    """The study's part of run.json, from a run's records."""
    name = find_study(name)
    study, own = STUDIES[name], [each for each in records if each.suite == f"study:{name}"]
    by_trial = grouped(own, lambda record: _label(record.tags))
    outcomes = [
        _outcome(trial, settings, by_trial.get(_label(trial.tags), []))
        for trial in _trials(name, data)
    ]
    gaps = [gap for each in outcomes if (gap := _gap(each, settings.series[0].backend))]
    summary = Summary(gaps[:1]) if gaps else study.read(outcomes)
    quoted = f"The textbook{', of its own data' if data else ''}: {study.claim}"
    findings = [quoted, *summary.findings]
    if data and len(data.y) > study.most_rows:
        findings.append(f"This used {study.most_rows:,} evenly spaced rows of the {len(data.y):,}.")
    tables = [*summary.tables, _agreement(study.title, own)]
    return {
        "title": study.title,
        "findings": findings,
        "tables": [asdict(table) for table in tables if table.rows],
        "plots": summary.plots,
    }


@lru_cache(maxsize=len(STUDIES))  # some take seconds to plan, and the summary needs them again
def _trials(name: str, data: Dataset | None) -> list[Trial]:
    if data:
        if data.y.ndim > 1 or data.classes:
            raise ValueError("the studies are of linear regression, with one numeric target")
        data = spaced_rows(data, STUDIES[name].most_rows)
        if len(data.y) < FEWEST_ROWS or not (np.ptp(data.y) and np.ptp(data.X, axis=0).any()):
            raise ValueError(
                f"a study needs {FEWEST_ROWS} or more rows, and a target and a feature that vary"
            )
    return list(STUDIES[name].trials(data))


def _contenders(trial: Trial, settings: Settings) -> tuple[Contender, ...]:
    return tuple(
        replace(each, style=style)
        for each in settings.series
        for style in [s for s in trial.styles if s in registration(each.backend).styles]
        or ["tuned"]
    )


def _label(tags: dict[str, Any]) -> str:
    return json.dumps(tags, sort_keys=True)


def _outcome(trial: Trial, settings: Settings, records: list[Record]) -> Outcome:
    """Where several hosts ran a case, the first by name speaks for it."""
    cases = grouped(records, lambda r: (r.backend, r.env, r.style))
    names = [(each.backend, each.env, each.style) for each in _contenders(trial, settings)]
    return Outcome(trial, [min(cases[n], key=lambda r: r.host) for n in names if n in cases])


def _gap(outcome: Outcome, first_backend: str) -> str:
    """Why a trial cannot be read, if so. Only timed ones can do without the first backend."""
    if not outcome.records or not outcome.trial.rounds and outcome.lead.backend != first_backend:
        return "There is nothing to show: not all of this study's cases have run."
    lead = outcome.lead
    if outcome.trial.rounds or lead.verdict in SOUND:
        return ""
    return (
        f"There is nothing to show: the figures come from {lead.series}, which has the verdict "
        f"{lead.verdict} ({lead.reason}). Name another backend first, with --backend."
    )


def _agreement(title: str, records: Sequence[Record]) -> Table:
    rows = []
    for series, own in grouped(records, framework).items():
        tally = Counter(record.verdict for record in own)
        digits = [r.digits for r in own if r.verdict == "agree" and r.digits is not None]
        verdicts = ", ".join(f"{tally[each]} {each}" for each in VERDICTS if tally[each])
        rows.append([series, verdicts, format_digits(min(digits, default=None))])
    columns = ["Framework", "Verdicts", "Fewest digits in agreement"]
    return Table(f"{title}: agreement with the reference", columns, rows, folded=True)

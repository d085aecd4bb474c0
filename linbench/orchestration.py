"""From settings to a finished run. The command line, `linbench.check` and pytest all come here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from linbench.datasets.dataset import Dataset
from linbench.harness.bench import Bench
from linbench.harness.cases import Group
from linbench.harness.coverage import require_backends, require_coverage
from linbench.harness.gate import BATCH_ROUNDS
from linbench.harness.plan import plan, with_rounds
from linbench.harness.record import Record
from linbench.harness.settings import Settings
from linbench.models.losses import LabelLoss
from linbench.ports.calling import Train
from linbench.ports.checking import check_solver, solver_groups
from linbench.ports.solver import contender_for, solver_placements
from linbench.runs import store
from linbench.runs.run import Run
from linbench.runs.session import add_facts, carry_out, new_info
from linbench.solvers.labels import number_labels
from linbench.solvers.methods import SGD, Newton
from linbench.studies.catalog import STUDIES, study_groups, summarize

DECIDED = ("agree", "disagree", "failed", "diverged")


class Observer:
    """Is told how a run is going. This one shows nothing."""

    def loaded(self, data: Dataset) -> None: ...

    def watching(
        self, records: Iterable[Record], run: Run, folder: Path | None
    ) -> Iterable[Record]:
        return records

    def finished(self, run: Run, folder: Path | None) -> None: ...


@dataclass
class Request:
    settings: Settings
    data: Dataset | None = None  # by default what `settings.source` names, or the built-in sets
    functions: Sequence[Train] = ()  # solvers to check in this process
    observer: Observer = Observer()

    def __post_init__(self) -> None:
        if Newton.name in self.settings.methods and (self.settings.solvers or self.functions):
            raise ValueError("your own solver is checked on sgd or closed_form, not on newton")
        if self.data is None and self.settings.source:
            self.data = self.settings.source.load()
            self.observer.loaded(self.data)
        loss = self.settings.objective.loss
        if self.data is not None and isinstance(loss, LabelLoss):
            # Labels that do not suit the loss are bad input, not a failure of each backend.
            codes, classes = number_labels(self.data.y)
            loss.targets(codes, len(classes))

    @property
    def only_checks_solvers(self) -> bool:
        return bool(self.settings.solvers or self.functions) and not self.settings.timed

    @property
    def studies(self) -> list[str]:
        settings = self.settings
        if settings.study:
            return [settings.study]
        is_full = settings.profile == "full" and settings.is_whole_suite
        return list(STUDIES) if is_full and not settings.baseline else []

    def groups(self) -> list[Group]:
        settings, groups = self.settings, []
        if self.only_checks_solvers:
            return []
        if settings.solvers:
            groups = [with_rounds(group, settings) for group in solver_groups(settings, self.data)]
        elif not settings.study:
            groups = plan(settings, self.data)
        for name in self.studies:
            groups += study_groups(name, settings, self.data)
        return _behind_gate(groups, settings) if settings.baseline else groups


def _behind_gate(groups: list[Group], settings: Settings) -> list[Group]:
    """Only what the baseline runs too. A rival that gets slower is no regression."""
    gated = []
    for group in groups:
        kept = tuple(c for c in group.contenders if c.env in settings.gated and not c.is_peer)
        if any(contender.env == settings.baseline for contender in kept):
            rounds = group.rounds and (settings.rounds or BATCH_ROUNDS)
            gated.append(replace(group, contenders=kept, rounds=rounds, gate=settings.gate))
    return gated


def execute(request: Request, command: str = "", out: Path | None = None) -> Run:
    """A command's timed run is always saved; anything else only where there is an `out`."""
    settings, groups = request.settings, request.groups()
    saves, folder = bool(settings.timed and command) or out is not None, None
    if request.only_checks_solvers:
        run = Run(new_info(settings, command, groups), _check_solvers(request))
        run.info.planned, run.info.complete = len(run.records), True
        if saves:
            folder = store.claim_folder(out)
            for record in run.records:
                store.append(folder, record)
        return _finish(request, run, folder)
    with _executor(settings) as executor:
        hosts = len(executor.hosts) if settings.each_host else 1
        run = Run(new_info(settings, command, groups, hosts), [])
        if saves:
            folder = store.claim_folder(out)
            store.write_info(folder, run.info)
            _carry_out(request, run, folder, groups, executor)
        else:
            run.records = list(request.observer.watching(executor.run(groups), run, None))
            add_facts(run.info, executor.facts())
            run.info.complete = True
    return _finish(request, run, folder)


def resume(folder: Path, cluster: str | None, observer: Observer) -> Run:
    run = store.open_run(folder)
    if not folder.is_dir():
        raise ValueError("--resume takes a run's folder")
    settings = Settings.from_json(run.info.settings)
    request = Request(replace(settings, cluster=cluster or settings.cluster), observer=observer)
    if not request.only_checks_solvers:  # those are saved only once they are whole
        with _executor(request.settings) as executor:
            _carry_out(request, run, folder, request.groups(), executor)
    return _finish(request, run, folder)


def require_decided(records: Sequence[Record]) -> None:
    ours = [record for record in records if not record.is_peer]
    undecided = [record for record in ours if record.verdict == "inconclusive"]
    if undecided and not any(record.verdict in DECIDED for record in ours):
        raise ValueError(
            f"every case was inconclusive, so nothing was checked: {undecided[0].reason}"
        )


@contextmanager
def _executor(settings: Settings) -> Iterator[Any]:
    if settings.cluster:
        from linbench.harness.cluster import Cluster

        with Cluster(settings) as cluster:
            yield cluster
    else:
        with Bench(settings.environments, settings.time_limit) as bench:
            require_backends(bench, settings)
            yield bench


def _carry_out(
    request: Request, run: Run, folder: Path, groups: list[Group], executor: Any
) -> None:
    for _ in request.observer.watching(carry_out(run, folder, groups, executor), run, folder):
        pass


def _check_solvers(request: Request) -> list[Record]:
    settings = request.settings
    solvers: list[Train | str] = [*settings.solvers, *request.functions]
    return [
        record
        for solver in solvers
        for method in settings.methods or [SGD.name]
        for record in check_solver(solver, request.data, method, settings)
    ]


def _add_diagnoses(request: Request, records: list[Record]) -> None:
    """A timed run only compares. Say why on each solver's first case that disagrees, by method."""
    wrong = [record for record in records if record.verdict == "disagree"]
    for settings, solver in product(solver_placements(request.settings), request.settings.solvers):
        contender = contender_for(solver, settings)
        own = [r for r in wrong if (r.backend, r.env) == (contender.backend, contender.env)]
        for method, record in {r.method: r for r in reversed(own)}.items():
            checked = check_solver(solver, request.data, method, settings)
            record.reason = next((r.reason for r in checked if r.is_problem), record.reason)


def _finish(request: Request, run: Run, folder: Path | None) -> Run:
    require_coverage(run.records, request.settings)
    if request.settings.timed and request.settings.solvers:
        _add_diagnoses(request, run.records)
        if folder:
            store.write_records(folder, run.records)
    for name in request.studies:
        run.info.studies[name] = summarize(name, request.settings, request.data, run.records)
    if folder:
        store.write_info(folder, run.info)
    request.observer.finished(run, folder)
    require_decided(run.records)
    return run

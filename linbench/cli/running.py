"""Plan a run, carry it out behind a progress bar, and end with the right exit status."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from typer import Exit

from linbench.cli.summary import print_summary
from linbench.cli.terminal import messages, print_json
from linbench.datasets.dataset import Dataset
from linbench.harness.bench import Bench
from linbench.harness.cases import Group
from linbench.harness.checking import require_coverage
from linbench.harness.plan import plan, with_rounds
from linbench.harness.record import Record
from linbench.harness.settings import Settings
from linbench.ports.checking import check_solver, solver_groups
from linbench.ports.solver import contenders_for
from linbench.report.findings import verdict_line
from linbench.runs import store
from linbench.runs.run import Run
from linbench.runs.session import add_facts, carry_out, new_info
from linbench.solvers.backend import Unavailable


def start(settings: Settings, command: str, out: Path | None, as_json: bool) -> None:
    data = _load(settings)
    groups = _plan(settings, data)
    with _executor(settings) as executor:
        hosts = len(executor.hosts) if settings.each_host else 1
        run, folder = Run(new_info(settings, command, groups, hosts), []), store.new_folder(out)
        store.write_info(folder, run.info)
        _record(run, folder, groups, executor)
    _finish(run, settings, data, folder, as_json)


def resume(folder: Path, cluster: str | None, as_json: bool) -> None:
    run = store.open_run(folder)
    if not folder.is_dir():
        raise ValueError("--resume takes a run's folder")
    settings = Settings.from_json(run.info.settings)
    settings = replace(settings, cluster=cluster or settings.cluster)
    data = _load(settings)
    if settings.timed or not settings.solvers:  # a solver's check is saved only once it is whole
        with _executor(settings) as executor:
            _record(run, folder, _plan(settings, data), executor)
    _finish(run, settings, data, folder, as_json)


def check(settings: Settings, command: str, out: Path | None, as_json: bool) -> None:
    if settings.solvers and (settings.backends or settings.device != "cpu"):
        messages.print(
            "A solver is held against the reference, so --backend and --device are unused."
        )
    if out and not settings.solvers:
        return start(settings, command, out, as_json)
    data = _load(settings)
    groups = [] if settings.solvers else _plan(settings, data)
    run = Run(new_info(settings, command, groups), [])
    if settings.solvers:
        run.records = [
            record
            for solver in settings.solvers
            for method in settings.methods or ["sgd"]
            for record in check_solver(solver, data, method, settings)
        ]
    else:
        with _executor(settings) as bench:
            run.records = list(_shown(bench.run(groups), run))
            add_facts(run.info, bench.facts())
    run.info.complete, run.info.planned = True, len(run.records)
    folder = store.new_folder(out) if out else None
    if folder:
        for record in run.records:
            store.append(folder, record)
        store.write_info(folder, run.info)
    _finish(run, settings, data, folder, as_json)


def _load(settings: Settings) -> Dataset | None:
    data = settings.source.load() if settings.source else None
    for note in data.notes if data else ():
        messages.print(note)
    return data


def _studies(settings: Settings) -> list[str]:
    from linbench.studies.catalog import STUDIES

    if settings.study:
        return [settings.study]
    whole = not (settings.source or settings.solvers or settings.methods)
    return list(STUDIES) if settings.profile == "full" and whole else []


def _plan(settings: Settings, data: Dataset | None) -> list[Group]:
    from linbench.studies.catalog import study_groups

    if settings.solvers:
        groups = solver_groups(settings, data)
    else:
        groups = [] if settings.study else plan(settings, data)
    groups += [group for name in _studies(settings) for group in study_groups(name, settings, data)]
    return [with_rounds(group, settings) for group in groups]


@contextmanager
def _executor(settings: Settings) -> Iterator[Any]:
    if settings.cluster:
        from linbench.harness.cluster import Cluster

        with Cluster(settings) as cluster:
            yield cluster
        return
    with Bench(settings.environments, settings.time_limit) as bench:
        with messages.status("Starting the backends"):
            _require_backends(bench, settings)
        yield bench


def _require_backends(bench: Bench, settings: Settings) -> None:
    """Refuse at once, not after the rest has run: one that was named, or all of a GPU run's."""
    reasons = []
    for each in settings.series:
        named = each.env or settings.backends
        try:
            if named or settings.device != "cpu":
                bench.worker(each.backend, each.device, each.env)
        except Unavailable as error:
            if named:
                raise
            reasons.append(str(error))
    if len(reasons) == len(settings.series):
        raise Unavailable("; ".join(reasons))


def _record(run: Run, folder: Path, groups: list[Group], executor: Any) -> None:
    try:
        for _ in _shown(carry_out(run, folder, groups, executor), run):
            pass
    except (KeyboardInterrupt, OSError):
        resuming = shlex.join(["linbench", "run", "--resume", str(folder)])
        messages.print(f"Stopped; {len(run.records)} cases are saved. To finish: {resuming}")
        raise


def _shown(records: Iterable[Record], run: Run) -> Iterator[Record]:
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(
        *columns,
        console=messages,
        transient=True,
        refresh_per_second=1,
        disable=not messages.is_terminal,
    ) as bar:
        task = bar.add_task("starting", total=run.info.planned, completed=len(run.records))
        for record in records:
            bar.update(task, advance=1, description=f"{record.suite}: {record.dataset}")
            yield record


def _add_diagnoses(records: list[Record], settings: Settings, data: Dataset | None) -> None:
    """A timed run only compares. Say why on each solver's first case that disagrees, by method."""
    for solver, contender in zip(settings.solvers, contenders_for(settings), strict=True):
        own = [r for r in records if r.backend == contender.backend and r.verdict == "disagree"]
        for method, record in {r.method: r for r in reversed(own)}.items():
            checked = check_solver(solver, data, method, settings)
            record.reason = next((r.reason for r in checked if r.is_problem), record.reason)


def _finish(
    run: Run, settings: Settings, data: Dataset | None, folder: Path | None, as_json: bool
) -> None:
    require_coverage(run.records, settings)
    if settings.solvers and settings.timed:
        _add_diagnoses(run.records, settings, data)
    if folder:
        from linbench.studies.catalog import summarize

        for name in _studies(settings):
            cases = [record for record in run.records if record.suite == f"study:{name}"]
            run.info.studies[name] = summarize(name, settings, data, cases)
        store.write_info(folder, run.info)
        if find_spec("vl_convert"):
            from linbench.report.write import write_report

            write_report([run], folder)
        else:
            messages.print(
                "vl-convert-python is not installed; `linbench report` draws the run later."
            )
    if as_json:
        saved = [asdict(record) for record in run.records]
        summary = {"verdict": verdict_line(run.records), "folder": folder and str(folder)}
        print_json(summary | {"studies": run.info.studies, "cases": saved})
    else:
        print_summary(run, folder)
    if any(record.is_problem for record in run.records):
        raise Exit(1)
    if not any(record.verdict == "agree" and record.style != "peer" for record in run.records):
        raise ValueError("no case could be decided, so nothing was checked")

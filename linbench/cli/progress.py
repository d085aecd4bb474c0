"""Show a run in the terminal: its notes, a progress bar, and its summary at the end."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from linbench.cli import comparison
from linbench.cli.summary import print_summary
from linbench.cli.terminal import messages, plain, print_json, results
from linbench.datasets.dataset import Dataset
from linbench.harness.record import Record
from linbench.orchestration import Observer
from linbench.report.verdict import verdict_line
from linbench.runs.compare import compare_environments
from linbench.runs.run import Run


class Terminal(Observer):
    def __init__(self, as_json: bool) -> None:
        self.as_json, self.has_failed = as_json, False

    def loaded(self, data: Dataset) -> None:
        for note in data.notes:
            messages.print(plain(note))

    def watching(
        self, records: Iterable[Record], run: Run, folder: Path | None
    ) -> Iterator[Record]:
        label = TextColumn("{task.description}", markup=False)
        bar = Progress(
            *(BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), label),
            console=messages,
            transient=True,
            refresh_per_second=1,
            disable=not messages.is_terminal,
        )
        try:
            with bar:
                task = bar.add_task("starting", total=run.info.planned, completed=len(run.records))
                for record in records:
                    bar.update(task, advance=1, description=f"{record.suite}: {record.dataset}")
                    yield record
        except (KeyboardInterrupt, OSError):
            if folder:
                resuming = shlex.join(["linbench", "run", "--resume", str(folder)])
                messages.print(
                    f"Stopped; {len(run.records)} cases are saved. To finish: {resuming}"
                )
            raise

    def finished(self, run: Run, folder: Path | None) -> None:
        if folder and find_spec("vl_convert"):
            from linbench.report.write import write_report

            write_report([run], folder)
        elif folder:
            messages.print("vl-convert-python is not installed; `linbench report` draws it later.")
        gate = compare_environments(run) if run.info.settings.get("baseline") else None
        self.has_failed = run.has_problems or bool(gate and gate.alarms)
        if gate and folder:
            comparison.save(gate, folder)
        if self.as_json:
            summary = {"verdict": verdict_line(run.records), "folder": folder and str(folder)}
            cases = [asdict(record) for record in run.records]
            compared = {"comparison": comparison.as_json(gate)} if gate else {}
            print_json(summary | {"studies": run.info.studies, "cases": cases} | compared)
            return
        print_summary(run, folder)
        if gate:
            results.print(plain(f"Markdown: {folder and folder / 'comparison.md'}\n"))
            comparison.print_comparison(gate)

"""`linbench report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from linbench.cli import options as shared


def report(
    runs: Annotated[
        list[Path] | None,
        Argument(
            help="Run folders, or JSON from pytest --benchmark. By default, the latest in results/."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="By default the run's own folder; for JSON or several runs, a new one.",
        ),
    ] = None,
    png: Annotated[bool, Option("--png", help="Save the charts as PNG, as well as SVG.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Rebuild a report, with its CSV and charts, from saved runs."""
    from linbench.cli.terminal import plain, print_json, results
    from linbench.report.findings import findings
    from linbench.report.verdict import notices, verdict_line
    from linbench.report.write import write_report
    from linbench.runs.store import INFO, open_run

    if not runs:
        saved = sorted(Path("results").glob(f"*/{INFO}"), key=lambda file: file.stat().st_mtime)
        if not saved:
            raise ValueError(
                "there is no run in results/; name one, or make one with `linbench run`"
            )
        runs = [saved[-1].parent]
    opened = [open_run(path) for path in runs]
    first = runs[0].parent if runs[0].name == INFO else runs[0]
    if out is None:
        own = len(runs) == 1 and first.is_dir()
        out = first if own else first.absolute().with_name(f"{first.absolute().stem}-report")
    out.mkdir(parents=True, exist_ok=True)
    write_report(opened, out, png=png)
    verdict = verdict_line([record for run in opened for record in run.records])
    if as_json:
        print_json({"verdict": verdict, "findings": findings(opened), "folder": str(out)})
    else:
        lines = [*notices(opened), verdict, f"Report: {out / 'report.html'}"]
        results.print(plain("\n".join(lines)))

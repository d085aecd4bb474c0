"""`linbench compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from linbench.cli import options as shared


def compare(
    old: Annotated[Path, Argument(help="The baseline: a run, or a folder of repeats of one.")],
    new: Annotated[Path, Argument(help="The run, or the repeats, to judge.")],
    threshold: Annotated[
        str, Option(metavar="SHARE", help="The slowdown to allow, as 10% or 0.1.")
    ] = "10%",
    markdown: Annotated[
        bool, Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    as_json: shared.Json = False,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Also save comparison.md and comparison.json there."),
    ] = None,
) -> None:
    """Compare two runs. Exit 1 if a case got slower, lost agreement or vanished."""
    from linbench.cli import comparison as shown
    from linbench.cli.terminal import print_json
    from linbench.runs.compare import compare_runs, open_repeats, parse_threshold

    if markdown and as_json:
        raise ValueError("choose --markdown or --json; --out FOLDER saves both")
    limit = parse_threshold(threshold)
    comparison = compare_runs(open_repeats(old), open_repeats(new), limit)
    if out:
        shown.save(comparison, out)
    if as_json:
        print_json(shown.as_json(comparison))
    elif markdown:
        print(shown.as_markdown(comparison), end="")
    else:
        shown.print_comparison(comparison)
    if comparison.alarms:
        raise Exit(1)

"""`linbench diff`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from linbench.cli.options import Json

EXIT_CODES = {"agree": 0, "disagree": 1, "inconclusive": 2}
STYLES = {"agree": "bold green", "disagree": "bold red", "inconclusive": "bold yellow"}


def diff(
    old: Annotated[Path, Argument(metavar="OLD.py", help="The script to be matched.")],
    new: Annotated[Path, Argument(metavar="NEW.py", help="Its port.")],
    old_args: Annotated[str, Option(metavar="ARGS", help="OLD's arguments, in quotes.")] = "",
    new_args: Annotated[str, Option(metavar="ARGS", help="NEW's arguments, in quotes.")] = "",
    env: Annotated[
        list[str] | None,
        Option(metavar="old|new=SPEC", help="Run that script in requirements, or a Python."),
    ] = None,
    steps: Annotated[int | None, Option(help="Compare at most this many steps.")] = None,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For the whole run.")] = 120,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save a page with the curves, and the JSON.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run two training scripts as they are, and say whether they take the same steps.

    Exits 0 if they agree, 1 if they disagree, and 2 if that cannot be told.
    """
    from linbench import api
    from linbench.cli.terminal import messages, plain, print_json, results
    from linbench.runs.store import require_folder
    from linbench.views.diff import save_diff

    require_folder(out)
    found = api.diff(
        old,
        new,
        old_args=old_args,
        new_args=new_args,
        env=env or (),
        steps=steps,
        time_limit=time_limit,
    )
    if as_json:
        print_json(found.to_json())
    else:
        results.print(plain(found.headline, STYLES[found.verdict]))
        for line in found.details:
            results.print(plain(line))
    if out:
        messages.print(plain(f"Page: {save_diff(found, out)}"))
    raise Exit(EXIT_CODES[found.verdict])

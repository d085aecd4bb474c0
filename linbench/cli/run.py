"""`linbench run`, `check` and `study`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from linbench.cli import options
from linbench.cli.options import Json, takes

FITTING = options.Data, options.Reading, options.Model, options.Methods, options.Descent
WORKERS = options.Placement, options.Precision, options.Environments, options.Running


@takes(*FITTING, *WORKERS, options.Solvers)
def run(
    context: Context,
    profile: Annotated[
        str, Option(help="default; full, with larger sizes, every race and the studies; or gpu.")
    ] = "default",
    rounds: Annotated[int | None, Option(help="Timed samples a case: 6 to 9 by default.")] = None,
    resume: Annotated[Path | None, Option(metavar="FOLDER", help="Finish this run.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    each_host: Annotated[
        bool, Option("--each-host", help="Run every case on each machine of the cluster.")
    ] = False,
    baseline: Annotated[
        str | None,
        Option(metavar="LABEL", help="Exit 1 if another --env is slower than this, or disagrees."),
    ] = None,
    threshold: Annotated[
        str | None, Option(metavar="SHARE", help="The slowdown that --baseline allows: 10%.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check every backend, time those that agree, and write a report."""
    from linbench import orchestration
    from linbench.cli.progress import Terminal
    from linbench.cli.settings import given_words

    if resume is None:
        _execute(context)
    elif others := given_words(context, "resume", "as_json", "cluster"):
        raise ValueError(f"--resume uses the run's saved settings, so {others[0]} cannot be given")
    else:
        terminal = Terminal(as_json)
        orchestration.resume(resume, cluster, terminal)
        raise Exit(int(terminal.has_failed))


@takes(*FITTING, *WORKERS, options.Solvers)
def check(context: Context, as_json: Json = False) -> None:
    """Check the backends, or your own solver, against the reference. Saves only with --out."""
    from linbench.cli.terminal import messages

    if context.params["solver"] and (context.params["backend"] or context.params["device"]):
        messages.print("A solver is held against the reference; --backend and --device are unused.")
    _execute(context, timed=False)


@takes(options.Data, options.Reading, *WORKERS)
def study(
    context: Context,
    name: Annotated[
        str | None, Argument(help="A study's name or number. Without one, list them.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run one of the textbook's experiments."""
    from linbench.cli.terminal import print_json, print_table
    from linbench.studies.catalog import STUDIES, find_study

    if name is not None:
        _execute(context, study=find_study(name))
    elif as_json:
        print_json({key: each.title for key, each in STUDIES.items()})
    else:
        rows = [[str(n), key, each.title] for n, (key, each) in enumerate(STUDIES.items(), 1)]
        print_table("", ["", "study", "title"], rows)


def _execute(context: Context, **fixed: Any) -> None:
    from linbench.cli.progress import Terminal
    from linbench.cli.settings import command_line, settings_from
    from linbench.orchestration import Request, execute

    values = context.params
    terminal = Terminal(values["as_json"])
    request = Request(settings_from(values, **fixed), observer=terminal)
    execute(request, command_line(context), values["out"] and Path(values["out"]))
    raise Exit(int(terminal.has_failed))

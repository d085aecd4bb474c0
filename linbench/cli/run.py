"""`linbench run`, `check` and `study`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from linbench.cli import options as shared
from linbench.cli.options import command_line, given_words, settings_from


def run(
    context: Context,
    profile: Annotated[
        str, Option(help="default; full, with larger sizes, every race and the studies; or gpu.")
    ] = "default",
    data: shared.Data = None,
    target: shared.Target = None,
    backend: shared.Backends = None,
    method: shared.Methods = None,
    device: shared.Device = None,
    dtype: shared.Dtype = "float64",
    env: shared.Envs = None,
    solver: shared.Solver = None,
    solver_env: shared.SolverEnv = None,
    rounds: Annotated[int | None, Option(help="Timed samples a case: 7 or 9 by default.")] = None,
    time_limit: shared.TimeLimit = None,
    resume: Annotated[Path | None, Option(metavar="FOLDER", help="Finish this run.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    each_host: Annotated[
        bool, Option("--each-host", help="Run every case on each machine of the cluster.")
    ] = False,
    features: shared.Features = None,
    drop: shared.Drop = None,
    categorical: shared.Categorical = None,
    drop_incomplete: shared.DropIncomplete = False,
    degree: shared.Degree = 1,
    test_size: shared.TestSize = 0.0,
    header: shared.Header = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Check every backend, time those that agree, and write a report."""
    from linbench.cli import running

    if resume is None:
        running.start(settings_from(context.params), command_line(context), out, as_json)
    elif others := given_words(context, "resume", "as_json", "cluster"):
        raise ValueError(f"--resume uses the run's saved settings, so {others[0]} cannot be given")
    else:
        running.resume(resume, cluster, as_json)


def check(
    context: Context,
    data: shared.Data = None,
    target: shared.Target = None,
    backend: shared.Backends = None,
    method: shared.Methods = None,
    device: shared.Device = None,
    dtype: shared.Dtype = "float64",
    env: shared.Envs = None,
    solver: shared.Solver = None,
    solver_env: shared.SolverEnv = None,
    time_limit: shared.TimeLimit = None,
    features: shared.Features = None,
    drop: shared.Drop = None,
    categorical: shared.Categorical = None,
    drop_incomplete: shared.DropIncomplete = False,
    degree: shared.Degree = 1,
    test_size: shared.TestSize = 0.0,
    header: shared.Header = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Check the backends, or your own solver, against the reference. Saves only with --out."""
    from linbench.cli import running

    running.check(settings_from(context.params, timed=False), command_line(context), out, as_json)


def study(
    context: Context,
    name: Annotated[
        str | None, Argument(help="A study's name or number. Without one, list them.")
    ] = None,
    data: shared.Data = None,
    target: shared.Target = None,
    backend: shared.Backends = None,
    device: shared.Device = None,
    dtype: shared.Dtype = "float64",
    env: shared.Envs = None,
    time_limit: shared.TimeLimit = None,
    features: shared.Features = None,
    drop: shared.Drop = None,
    categorical: shared.Categorical = None,
    drop_incomplete: shared.DropIncomplete = False,
    degree: shared.Degree = 1,
    test_size: shared.TestSize = 0.0,
    header: shared.Header = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Run one of the textbook's experiments."""
    from linbench.cli import running
    from linbench.cli.terminal import print_json, print_table
    from linbench.studies.catalog import STUDIES, find_study

    if name is not None:
        settings = settings_from(context.params, study=find_study(name))
        running.start(settings, command_line(context), out, as_json)
    elif as_json:
        print_json({key: each.title for key, each in STUDIES.items()})
    else:
        rows = [[str(n), key, each.title] for n, (key, each) in enumerate(STUDIES.items(), 1)]
        print_table("", ["", "study", "what it measures"], rows)

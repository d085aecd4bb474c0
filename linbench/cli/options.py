"""Options that several commands share, and the settings that they make."""

from __future__ import annotations

import os
import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

if TYPE_CHECKING:
    from linbench.datasets.source import Source
    from linbench.harness.settings import Settings


Data = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_FILE",
        help="A file; line, plane, housing, coins, diabetes, longley or rand; "
        "or generated:rows=1e5,features=20.",
    ),
]
Target = Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")]
Features = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="Use only these columns. Repeat it, or use commas."),
]
Drop = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Leave these columns out.")]
Categorical = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="One-hot encode these columns, whatever they hold."),
]
DropIncomplete = Annotated[
    bool,
    Option("--drop-incomplete", help="Accept losing over half the rows to missing values."),
]
Header = Annotated[
    bool | None,
    Option(help="Whether the file's first row holds names. By default, a row of numbers is data."),
]
Separator = Annotated[str | None, Option(help="The file's field separator, if it is ambiguous.")]
Decimal = Annotated[str | None, Option(help="The file's decimal mark, if it is ambiguous.")]
Encoding = Annotated[str | None, Option(help="The file's text encoding.")]
Sheet = Annotated[str | None, Option(help="The workbook's sheet.")]
Degree = Annotated[int, Option(help="Add products of up to this many features.")]
TestSize = Annotated[float, Option(help="Hold this share of the rows out.")]
Backends = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="numpy, torch, jax, mxnet or numba. Repeatable; all by default."),
]
Methods = Annotated[list[str] | None, Option(metavar="NAME", help="closed_form or sgd.")]
Device = Annotated[str | None, Option(help="cpu (the default) or cuda.")]
Dtype = Annotated[str, Option(help="float64 or float32.")]
Envs = Annotated[
    list[str] | None,
    Option(
        metavar="LABEL=SPEC",
        help="Also run in this environment: requirements, or a Python. Repeatable.",
    ),
]
Solver = Annotated[
    list[str] | None,
    Option(metavar="FILE:FUNCTION", help="Your own train(X, y, method). Repeatable."),
]
SolverEnv = Annotated[
    str | None,
    Option(metavar="NAME", help="Run the solver in mxnet's environment, or one given by --env."),
]
TimeLimit = Annotated[
    float | None,
    Option(metavar="SECONDS", help="For each call: 120, or 30 when checking a solver."),
]
Out = Annotated[
    Path | None,
    Option(
        metavar="FOLDER", help="Where to save. A run goes in a new subfolder if this is not empty."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def source_from(options: dict[str, Any]) -> Source | None:
    from linbench.datasets.source import Source

    given: dict[str, Any] = {
        field.name: tuple(value) if isinstance(value, list | tuple) else value
        for field in fields(Source)
        if field.name != "name"
        and (value := options.get(field.name)) not in (None, [], (), field.default)
    }
    if options["data"] is None:
        if given:
            raise ValueError(f"--{next(iter(given)).replace('_', '-')} needs --data")
        return None
    source = Source(options["data"], **given)
    return replace(source, name=os.path.abspath(source.name)) if source.is_file else source


def settings_from(options: dict[str, Any], **fixed: Any) -> Settings:
    """Paths are made absolute, so that a run can be resumed from another folder."""
    from linbench.harness.settings import SOLVER_TIME_LIMIT, Settings

    names = {"backend": "backends", "method": "methods", "env": "envs", "solver": "solvers"}
    given = {names.get(name, name): value for name, value in options.items() if value is not None}
    values = {field.name: given[field.name] for field in fields(Settings) if field.name in given}
    values |= {name: tuple(dict.fromkeys(values.get(name, ()))) for name in names.values()}
    values.setdefault("device", "cuda" if values.get("profile") == "gpu" else "cpu")
    if values["solvers"]:
        values["solvers"] = tuple(dict.fromkeys(map(_absolute, values["solvers"])))
        if fixed.get("timed") is False:
            values.setdefault("time_limit", SOLVER_TIME_LIMIT)
    elif values.get("solver_env"):
        raise ValueError("--solver-env needs --solver")
    if values.get("each_host") and not values.get("cluster"):
        raise ValueError("--each-host needs --cluster")
    settings = Settings(**values | fixed, source=source_from(options))
    envs = zip(settings.envs, settings.environments, strict=True)
    return replace(
        settings, envs=tuple(f"{e.label}={e.python}" if e.python else text for text, e in envs)
    )


def _absolute(solver: str) -> str:
    file, colon, function = solver.rpartition(":")
    return os.path.abspath(file) + colon + function if colon else solver


def given_words(context: Context, *left_out: str) -> list[str]:
    """The arguments that differ from their defaults, as they would be typed."""
    words = []
    for parameter in context.command.params:
        value = context.params[parameter.name or ""]
        if parameter.name in left_out or value in (None, (), [], parameter.default):
            continue
        flag = [name for name in parameter.opts[:1] if name.startswith("-")]
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, bool):
                words += flag if each else parameter.secondary_opts[:1]
            else:
                words += [*flag, str(each)]
    return words


def command_line(context: Context) -> str:
    """The command that repeats this run."""
    return shlex.join(
        ["linbench", context.info_name or "", *given_words(context, "out", "as_json")]
    )

"""From the options' values to the settings that they stand for."""

from __future__ import annotations

import os
import shlex
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from typer import Context

from linbench.cli.options import Descent
from linbench.datasets.builtin import CLASSIFICATION
from linbench.datasets.source import Source
from linbench.models.network import MLP
from linbench.models.objective import Objective
from linbench.solvers.methods import SGD, USED_BY

if TYPE_CHECKING:  # `linbench fit` starts faster without the harness
    from linbench.harness.settings import Settings


def objective_from(options: dict[str, Any]) -> Objective:
    model, activation = None, options.get("activation")
    if options.get("hidden") is not None:
        model = MLP(
            _numbers("hidden", options["hidden"], int), activation or "relu", options["seed"]
        )
    elif activation:
        raise ValueError("--activation needs --hidden")
    loss = options.get("loss") or "squared"
    if "loss" in options and options["data"] in CLASSIFICATION and not options["target"]:
        loss = options["loss"] or CLASSIFICATION[options["data"]]
    return Objective.of(model, loss, options.get("l2", 0), options.get("intercept", True))


def sgd_from(options: dict[str, Any]) -> SGD | None:
    """None if no option of SGD is given."""
    names = [field.name for field in fields(Descent)]
    given = {name: options[name] for name in names if options.get(name) is not None}
    if not given:
        return None
    if "sgd" not in (options["method"] or ["sgd"]):
        raise ValueError(f"{_flag(next(iter(given)))} applies only to --method sgd")
    for name in given.keys() & {"lr", "betas", "init"}:
        given[name] = _numbers(name, given[name], float)
    if len(given.get("lr", ())) == 1:
        (given["lr"],) = given["lr"]
    if given.get("batch_size") == 0:
        given["batch_size"] = None
    method = SGD(seed=options["seed"], **given)
    for name, rules in USED_BY.items():
        if given.get(name) and method.rule not in rules:
            choices = " or ".join(rule.name for rule in rules)
            raise ValueError(f"{_flag(name)} applies only to --optimizer {choices}")
    return method


def source_from(options: dict[str, Any], objective: Objective) -> Source | None:
    given: dict[str, Any] = {
        field.name: tuple(value) if isinstance(value, list | tuple) else value
        for field in fields(Source)
        if field.name != "name"
        and (value := options.get(field.name)) not in (None, [], (), field.default)
    }
    if options.get("data") is None:
        if needing := [name for name in given if name not in ("intercept", "seed")]:
            raise ValueError(f"{_flag(needing[0])} needs --data")
        return None
    if "target" in given:
        given["target"] = ",".join(given["target"])
    source = Source(options["data"], labels=objective.classifies, **given)
    return replace(source, name=os.path.abspath(source.name)) if source.is_file else source


def _numbers(name: str, text: str, kind: type) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{_flag(name)} takes numbers with commas between, not {text!r}") from None


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def settings_from(options: dict[str, Any], **fixed: Any) -> Settings:
    """Paths are made absolute, so that a run can be resumed from another folder."""
    from linbench.harness.settings import SOLVER_TIME_LIMIT, Settings
    from linbench.runs.compare import parse_threshold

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
    if "threshold" in values:
        if not values.get("baseline"):
            raise ValueError("--threshold needs --baseline")
        values["threshold"] = parse_threshold(values["threshold"])
    if values.get("each_host") and not values.get("cluster"):
        raise ValueError("--each-host needs --cluster")
    objective, sgd = objective_from(options), sgd_from(options)
    if sgd and not values["methods"]:
        values["methods"] = (SGD.name,)
    settings = Settings(
        **values | fixed, source=source_from(options, objective), objective=objective, sgd=sgd
    )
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

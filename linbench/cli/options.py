"""Every option that several commands share, each defined once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Command = Callable[..., None]


def _columns(help: str) -> Any:
    return Option(metavar="COLUMNS", help=f"{help} Repeat it, or use commas.")


def _count(text: str) -> int:
    """Such as 1e6."""
    if not float(text).is_integer():
        raise ValueError(f"{text} is not a whole number")
    return int(float(text))


@dataclass
class Data:
    data: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_FILE",
            help="A file; line, plane, housing, coins, diabetes, longley, rand, linnerud, "
            "breast_cancer, wine, digits or dummy_trap; or generated:rows=1e5,features=20, "
            "or correlated: with the same.",
        ),
    ] = None
    target: Annotated[list[str] | None, _columns("What to predict.")] = None
    features: Annotated[list[str] | None, _columns("Use only these columns.")] = None
    drop: Annotated[list[str] | None, _columns("Leave these columns out.")] = None
    categorical: Annotated[list[str] | None, _columns("One-hot encode these columns.")] = None
    drop_incomplete: Annotated[
        bool,
        Option("--drop-incomplete", help="Accept losing over half the rows to missing values."),
    ] = False
    degree: Annotated[int, Option(help="Add products of up to this many features.")] = 1
    test_size: Annotated[float, Option(help="Hold this share of the rows out.")] = 0.0
    resample: Annotated[
        int | None,
        Option(metavar="ROWS", parser=_count, help="Draw this many rows, with replacement."),
    ] = None


@dataclass
class Reading:
    header: Annotated[
        bool | None, Option(help="Whether the first row holds names. A row of numbers does not.")
    ] = None
    separator: Annotated[str | None, Option(help="The file's separator, if it is ambiguous.")] = (
        None
    )
    decimal: Annotated[str | None, Option(help="The file's decimal mark, if it is ambiguous.")] = (
        None
    )
    encoding: Annotated[str | None, Option(help="The file's text encoding.")] = None
    sheet: Annotated[str | None, Option(help="The workbook's sheet.")] = None


@dataclass
class Model:
    loss: Annotated[
        str | None,
        Option(
            help="squared, logistic or softmax. By default squared, or what built-in data needs."
        ),
    ] = None
    hidden: Annotated[
        str | None, Option(metavar="WIDTHS", help="Fit a network with these layers, such as 64,32.")
    ] = None
    activation: Annotated[str | None, Option(help="The network's: relu (the default) or tanh.")] = (
        None
    )
    l2: Annotated[float, Option(help="Add l2 / 2 times the squared weights to the mean loss.")] = (
        0.0
    )
    weights: Annotated[str | None, Option(metavar="COLUMN", help="The rows' weights.")] = None
    intercept: Annotated[bool, Option(help="Fit an intercept.")] = True
    seed: Annotated[int, Option(min=0, help="For held-out rows, shuffling and a network.")] = 0


@dataclass
class Descent:
    """Any of these implies --method sgd."""

    lr: Annotated[
        str | None,
        Option(metavar="RATES", help="SGD: a constant rate, or one an epoch as 0.1,0.05."),
    ] = None
    batch_size: Annotated[int | None, Option(help="SGD: 32 by default; 0 for the full batch.")] = (
        None
    )
    epochs: Annotated[int | None, Option(help="SGD: passes over the rows.")] = None
    optimizer: Annotated[
        str | None, Option(help="SGD: sgd, momentum, nesterov, adagrad, rmsprop, adam or adamw.")
    ] = None
    momentum: Annotated[float | None, Option(help="SGD: for momentum and nesterov; 0.9.")] = None
    betas: Annotated[str | None, Option(metavar="B1,B2", help="SGD: Adam's; 0.9,0.999.")] = None
    eps: Annotated[float | None, Option(help="SGD: an adaptive optimizer's epsilon.")] = None
    weight_decay: Annotated[float | None, Option(help="SGD: as in PyTorch's optimizers.")] = None
    init: Annotated[str | None, Option(metavar="VALUES", help="SGD: the starting parameters.")] = (
        None
    )
    tol: Annotated[float | None, Option(help="SGD: stop at this norm of the gradient.")] = None
    loss_tol: Annotated[float | None, Option(help="SGD: stop at this change in the loss.")] = None
    clip: Annotated[float | None, Option(help="SGD: the longest a gradient may be.")] = None
    shuffle: Annotated[bool | None, Option(help="SGD: shuffle each epoch (the default).")] = None
    standardize: Annotated[bool | None, Option(help="SGD: standardize first (the default).")] = None
    history: Annotated[bool | None, Option(help="SGD: keep each epoch's loss (the default).")] = (
        None
    )


@dataclass
class Methods:
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="closed_form, newton, or sgd, which any option of SGD implies."
        ),
    ] = None


@dataclass
class Placement:
    backend: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=(
                "One that `linbench backends` lists. Repeatable; all by default, or numpy for fit."
            ),
        ),
    ] = None
    device: Annotated[str | None, Option(help="cpu (the default) or cuda.")] = None


@dataclass
class Precision:
    dtype: Annotated[str, Option(help="float64 or float32.")] = "float64"


@dataclass
class Environments:
    env: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL=SPEC",
            help="Also run in this environment: requirements, or a Python. Repeatable.",
        ),
    ] = None


@dataclass
class Solvers:
    solver: Annotated[
        list[str] | None,
        Option(metavar="FILE:FUNCTION", help="Your own train(X, y, method). Repeatable."),
    ] = None
    solver_env: Annotated[
        str | None,
        Option(metavar="NAME", help="Run it in a backend's environment, or one given by --env."),
    ] = None


@dataclass
class Running:
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="For each call: 120, or 30 when checking a solver."),
    ] = None
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where to save: in a new subfolder if this is not empty."),
    ] = None


Json = Annotated[bool, Option("--json", help="Print JSON.")]


def takes(*groups: type) -> Callable[[Command], Command]:
    """Give a command these groups' options too. It finds their values in `context.params`."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command, eval_str=True).parameters

        @wraps(command)
        def with_options(**values: Any) -> None:
            command(**{name: values[name] for name in own})

        shared = [inspect.signature(group, eval_str=True).parameters for group in groups]
        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for group in (*shared, own)
            for parameter in group.values()
        ]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return decorate

"""`linbench fit`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from linbench.cli import options
from linbench.cli.options import Json, takes


@takes(
    options.Data,
    options.Reading,
    options.Model,
    options.Methods,
    options.Descent,
    options.Placement,
    options.Precision,
)
def fit(
    context: Context,
    style: Annotated[str, Option(help="loop, vectorized, autograd, module or tuned.")] = "tuned",
    summary: Annotated[
        bool, Option("--summary", help="Add standard errors, t, p and 95% intervals.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save fit.json here, for `predict`.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fit one model and print its parameters and scores."""
    import linbench
    from linbench.cli.fit_result import print_fit, summary_json
    from linbench.cli.settings import objective_from, source_from
    from linbench.fits.saving import to_text
    from linbench.fits.scores import describe
    from linbench.solvers.registry import DEFAULT_BACKEND

    values = context.params
    objective = objective_from(values)
    source = source_from(values, objective)
    if source is None:
        raise ValueError("fit needs --data NAME_OR_FILE")
    for name in ("backend", "method"):
        if len(values[name] or ()) > 1:
            raise ValueError(f"fit takes one --{name}; `linbench check` compares several")
    if out and (out / "fit.json").exists():
        raise ValueError(f"{out / 'fit.json'} exists; choose another --out")
    method = _method(values, objective)
    data = source.load()
    with warnings.catch_warnings():  # they are printed with the notes
        warnings.simplefilter("ignore", linbench.FitWarning)
        model = linbench.fit(
            data.X,
            data.y,
            method,
            objective.model,
            objective.loss.name,
            objective.l2,
            data.weights,
            backend=(values["backend"] or [DEFAULT_BACKEND])[0],
            style=style,
            device=values["device"] or "cpu",
            dtype=values["dtype"],
            intercept=objective.intercept,
        )
    describe(model, data)
    text = to_text(model, **summary_json(model) if summary else {})
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "fit.json").write_text(text, encoding="utf-8")
    if as_json:
        print(text, end="")
    else:
        print_fit(model, summary)


def _method(values: dict[str, Any], objective: Any) -> Any:
    from linbench.cli.settings import sgd_from
    from linbench.solvers.fitting import choose_method
    from linbench.solvers.methods import METHODS, SGD

    (name,) = values["method"] or [None]
    if name not in (None, *METHODS):
        raise ValueError(f"--method must be closed_form, newton or sgd, not {name!r}")
    method = sgd_from(values) or choose_method(METHODS[name]() if name else None, objective)
    return replace(method, seed=values["seed"]) if isinstance(method, SGD) else method

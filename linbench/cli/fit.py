"""`linbench fit`."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from linbench.cli import options as shared

SGD_OPTIONS = (
    "lr",
    "batch_size",
    "epochs",
    "optimizer",
    "tol",
    "loss_tol",
    "clip",
    "shuffle",
    "standardize",
)


def fit(
    context: Context,
    data: shared.Data = None,
    target: shared.Target = None,
    method: Annotated[
        str | None, Option(help="closed_form, or sgd, which any option of SGD implies.")
    ] = None,
    backend: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="numpy (the default), torch, jax, mxnet or numba."),
    ] = None,
    style: Annotated[str, Option(help="loop, vectorized, autograd, module or tuned.")] = "tuned",
    device: shared.Device = None,
    dtype: shared.Dtype = "float64",
    intercept: Annotated[bool, Option(help="Fit an intercept.")] = True,
    features: shared.Features = None,
    drop: shared.Drop = None,
    categorical: shared.Categorical = None,
    drop_incomplete: shared.DropIncomplete = False,
    degree: shared.Degree = 1,
    test_size: shared.TestSize = 0.0,
    seed: Annotated[int, Option(min=0, help="For the held-out rows and SGD's shuffling.")] = 0,
    lr: Annotated[float | None, Option(help="SGD: a constant rate, for half the MSE.")] = None,
    batch_size: Annotated[
        int | None, Option(help="SGD: 32 by default; 0 for the full batch.")
    ] = None,
    epochs: Annotated[int | None, Option(help="SGD: passes over the rows.")] = None,
    optimizer: Annotated[
        str | None, Option(help="SGD: sgd, momentum, adagrad, rmsprop or adam.")
    ] = None,
    tol: Annotated[float | None, Option(help="SGD: stop at this norm of the gradient.")] = None,
    loss_tol: Annotated[float | None, Option(help="SGD: stop at this change in the loss.")] = None,
    clip: Annotated[float | None, Option(help="SGD: the longest a gradient may be.")] = None,
    shuffle: Annotated[bool | None, Option(help="SGD: shuffle each epoch (the default).")] = None,
    standardize: Annotated[
        bool | None, Option(help="SGD: standardize first (the default).")
    ] = None,
    header: shared.Header = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Also save fit.json here.")] = None,
    as_json: shared.Json = False,
) -> None:
    """Fit one model and print its coefficients."""
    import linbench

    source = shared.source_from(context.params)
    if source is None:
        raise ValueError("fit needs --data NAME_OR_FILE")
    if len(backend or ()) > 1:
        raise ValueError("fit takes one --backend; `linbench check` compares several")
    if out and (out / "fit.json").exists():
        raise ValueError(f"{out / 'fit.json'} exists; choose another --out")
    chosen = _method(method, context.params)
    table = source.load()
    with warnings.catch_warnings():  # they are printed with the notes
        warnings.simplefilter("ignore", linbench.FitWarning)
        model = linbench.fit(
            table.X,
            table.y,
            chosen,
            backend=(backend or ["numpy"])[0],
            style=style,
            device=device or "cpu",
            dtype=dtype,
            intercept=intercept,
        )
    result = {
        "coef": dict(zip(table.features, model.coef.tolist(), strict=True)),
        "intercept": model.intercept,
        "rows": len(table.y),
        "incomplete_rows": table.incomplete_rows,
        "target": table.target,
        "method": chosen.name,
        "status": model.status,
        "rank": model.rank,
        "epochs": model.epochs,
        "techniques": model.techniques,
        "train": _scores(model, table.X, table.y, intercept),
        "test": table.held_out and _scores(model, *table.held_out, intercept),
        "notes": [*table.notes, *model.warnings],
    }
    text = json.dumps(result, indent=1, allow_nan=False)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "fit.json").write_text(text + "\n")
    if as_json:
        print(text)
    else:
        _print(result)


def _method(name: str | None, options: dict[str, Any]) -> Any:
    from linbench import SGD, ClosedForm

    given = {option: options[option] for option in SGD_OPTIONS if options[option] is not None}
    if name not in (None, "closed_form", "sgd"):
        raise ValueError(f"--method must be closed_form or sgd, not {name!r}")
    if name == "closed_form" and given:
        raise ValueError(f"--{next(iter(given)).replace('_', '-')} applies only to --method sgd")
    if given.get("batch_size") == 0:
        given["batch_size"] = None
    return SGD(seed=options["seed"], **given) if given or name == "sgd" else ClosedForm()


def _scores(model: Any, X: Any, y: Any, intercept: bool) -> dict[str, Any]:
    """`r2` is centred: it compares with the target's mean, so it is None for a constant target."""
    import numpy as np

    with np.errstate(all="ignore"):
        mse = np.mean((model.predict(X) - y) ** 2)
        scores = {"mse": mse, "r2": 1 - mse / np.var(y - y[0])}
        if not intercept:  # as R and statsmodels then report it
            scores["r2_uncentred"] = 1 - mse / np.mean(y**2)
    return {"rows": len(y)} | {k: float(v) if np.isfinite(v) else None for k, v in scores.items()}


def _print(result: dict[str, Any]) -> None:
    from linbench.cli.terminal import plain, print_table, results

    how = (
        f"SGD, {result['epochs']} epochs, stopped by {result['status']}"
        if result["epochs"]
        else "closed form"
    )
    if lost := result["incomplete_rows"]:
        kept = result["rows"] + (result["test"]["rows"] if result["test"] else 0)
        how += f"; {lost:,} of {lost + kept:,} rows left out for missing values"
    terms = [*result["coef"].items(), ("(intercept)", result["intercept"])]
    print_table(
        f"{result['target']} ({how})",
        ["term", "coefficient"],
        [[name, f"{value: .10g}"] for name, value in terms],
    )
    titles = {"mse": "MSE", "r2": "R squared (centred)", "r2_uncentred": "R squared (uncentred)"}
    scores = [name for name in titles if name in result["train"]]
    rows = [
        [
            label,
            f"{part['rows']:,}",
            *("-" if part[k] is None else f"{part[k]:.6g}" for k in scores),
        ]
        for label, part in (("training", result["train"]), ("held out", result["test"]))
        if part
    ]
    print_table("", ["", "rows", *(titles[name] for name in scores)], rows)
    for note in result["notes"]:
        results.print(plain(note))

"""`linbench predict`."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from linbench.cli import options
from linbench.cli.options import takes


@takes(options.Reading)
def predict(
    context: Context,
    fit: Annotated[Path, Argument(help="What `linbench fit --out` or `fit.save` wrote.")],
    data: Annotated[Path, Option(metavar="FILE", help="New rows, with the model's columns.")],
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each of a classifier's classes.")
    ] = False,
) -> None:
    """Print a CSV of predictions, a row for each of the file's. A row with a gap gets none."""
    import polars as pl

    from linbench import api
    from linbench.cli.terminal import messages, plain
    from linbench.datasets.files import reading
    from linbench.datasets.files.new_rows import read_new_rows
    from linbench.datasets.frames import FrameEncoder
    from linbench.datasets.names import counted
    from linbench.datasets.options import ReadingOptions
    from linbench.report.spreadsheet import as_text

    model = api.load_fit(fit)
    is_unnamed = model.encoder is None
    model.encoder = model.encoder or FrameEncoder(tuple(model.terms), None)
    given = {field.name: context.params[field.name] for field in fields(options.Reading)}
    rows, notes = read_new_rows(data, model.encoder, ReadingOptions(**given), is_unnamed)
    model.encoder = model.encoder.with_text_names()
    with reading(data):
        predicted = model.predict(rows)
    if model.classes is not None:
        labels = [None if label is None else str(as_text(label)) for label in predicted.tolist()]
        columns = {"prediction": pl.Series(labels, dtype=pl.String)}
    elif predicted.ndim == 1:
        columns = {"prediction": pl.Series(predicted)}
    else:
        names = [f"prediction {name}" for name in model.outputs]
        columns = dict(zip(names, map(pl.Series, predicted.T), strict=True))
    if probabilities:
        chances = model.predict_proba(rows).T
        names = [f"probability {label}" for label in model.classes]  # type: ignore[union-attr]
        columns |= dict(zip(names, map(pl.Series, chances), strict=True))
    table = pl.DataFrame(columns).fill_nan(None)
    if gaps := table[:, 0].null_count():
        notes.append(f"No prediction for {counted(gaps, 'row')}, for missing values.")
    for note in notes:
        messages.print(plain(note))
    # An empty line would be skipped by whatever reads this, and shift the rows below it.
    print(table.write_csv(null_value='""' if table.width == 1 else ""), end="")

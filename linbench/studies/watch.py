"""Experiment 11: pictures of a straight line being learnt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbench.datasets.builtin import line
from linbench.datasets.dataset import Dataset
from linbench.datasets.preparation import hold_out, spaced_rows
from linbench.report.model import Table
from linbench.solvers.methods import SGD, ClosedForm
from linbench.studies import plots
from linbench.studies.problems import least_loss, loss, strongest_feature
from linbench.studies.study import Outcome, Study, Summary, Trial, by_tag, figure

RATES = (0.03, 0.15, 0.5, 2.1)  # one standardized feature is stable below 2, whatever the data
WATCHED_RATE = 0.15
EPOCHS = 30
OUTLIER_ROWS = 20  # among many rows, the drag of one is too small to see
OUTLIER_RANGES = 1.5  # how far the outlier is moved, in ranges of the target


def _trials(data: Dataset | None) -> Iterator[Trial]:
    whole = strongest_feature(data or line())
    split = whole if whole.held_out else hold_out(whole, 0.2)
    split = replace(split, name=f"{whole.name}, training rows")
    for rate in RATES:
        yield Trial(split, SGD(rate, None, EPOCHS), {"rate": rate})
    few = replace(spaced_rows(split, OUTLIER_ROWS), name=f"{whole.name}, a few rows")
    x, y = few.X[:, 0], few.y.copy()
    against_the_slope = -1 if (x - x.mean()) @ y > 0 else 1
    y[x.argmax()] += against_the_slope * OUTLIER_RANGES * np.ptp(whole.y)
    yield Trial(few, ClosedForm(), {"outlier": False})
    yield Trial(replace(few, name=f"{whole.name}, outlier", y=y), ClosedForm(), {"outlier": True})


def _drag(clean: Outcome, dragged: Outcome) -> tuple[str, plots.Plot]:
    data, before, after = dragged.trial.data, clean.lead.parameters, dragged.lead.parameters
    outlier, ends = data.y != clean.trial.data.y, np.array([data.X.min(), data.X.max()])
    finding = (
        f"One outlier among {len(data.y)} rows drags the slope from {figure(before[0])} to "
        f"{figure(after[0])}."
    )
    return finding, plots.fits(
        "One outlier drags the line",
        replace(data, X=data.X[~outlier], y=data.y[~outlier]),
        ends,
        {"before": np.polyval(before, ends), "with the outlier": np.polyval(after, ends)},
        marked=("outlier", data.X[outlier, 0], data.y[outlier]),
    )


def _read(outcomes: list[Outcome]) -> Summary:
    descents = {rate: seeds[0] for rate, seeds in by_tag(outcomes, "rate").items()}
    watched = descents[WATCHED_RATE]
    data = watched.trial.data
    assert data.held_out
    path = np.array([[0, 0], *watched.lead.path], float)
    held_out = [loss(*data.held_out, parameters) for parameters in path]
    ends = np.array([data.X.min(), data.X.max()])
    drag, drag_chart = _drag(*outcomes[-2:])

    findings = [
        f"In {EPOCHS} epochs at rate {WATCHED_RATE}, with {data.features[0]} as the only feature, "
        f"training loss goes from {figure(watched.losses[0])} to {figure(watched.losses[-1])} and "
        f"held-out loss from {figure(held_out[0])} to {figure(held_out[-1])}.",
        drag,
    ]
    rows = [
        [str(epoch), *map(figure, (*path[epoch], watched.losses[epoch], held_out[epoch]))]
        for epoch in (0, 1, 2, 5, 10, 20, EPOCHS)
    ]
    columns = ["Epoch", "Slope", "Intercept", "Training loss", "Held-out loss"]
    by_rate = {f"{rate:g}": each.losses for rate, each in descents.items()}
    both = {"training": watched.losses, "held out": held_out}
    charts = [
        plots.loss_curves("Loss at several rates", by_rate, "rate", least_loss(data)),
        plots.loss_curves(f"Training and held-out loss at rate {WATCHED_RATE}", both),
        plots.fits(
            "The line, epoch by epoch",
            data,
            ends,
            {str(epoch): np.polyval(parameters, ends) for epoch, parameters in enumerate(path)},
            slider="epoch",
        ),
        drag_chart,
    ]
    return Summary(findings, [Table(f"Descent at rate {WATCHED_RATE}", columns, rows)], charts)


WATCH = Study(
    "Watch it learn",
    "training and held-out loss fall together as the line settles among the points, and a single "
    "outlier drags it away.",
    _trials,
    _read,
    most_rows=250,
)

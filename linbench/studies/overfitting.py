"""Experiment 8: polynomials of rising degree, judged on held-out rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbench.datasets.dataset import Dataset
from linbench.datasets.preparation import hold_out, polynomial
from linbench.report.model import Table
from linbench.solvers.methods import ClosedForm
from linbench.studies import plots
from linbench.studies.problems import loss, strongest_feature
from linbench.studies.study import Outcome, Spread, Study, Summary, Trial, by_tag, figure

SEEDS = 11
DEGREES = (1, 2, 3, 5, 7, 9, 12, 15)
HELD_OUT = 0.2
AS_GOOD = 1.05  # where the loss is flat, its very least falls on any degree by chance


def _wave(seed: int) -> Dataset:
    random = np.random.default_rng([seed, 2])
    x = random.uniform(-1, 1, 30)
    y = np.sin(np.pi * x) + 0.2 * random.standard_normal(len(x))
    return Dataset(f"wave {seed}", x[:, None], y, ("x",))


def _on_unit_interval(data: Dataset) -> Dataset:
    """With the training rows on [-1, 1], where powers stay apart and in range."""
    assert data.held_out
    middle, reach = (data.X.max() + data.X.min()) / 2, np.ptp(data.X) / 2 or 1
    return replace(
        data,
        X=(data.X - middle) / reach,
        features=(f"scaled {data.features[0]}",),
        held_out=((data.held_out[0] - middle) / reach, data.held_out[1]),
    )


def _trials(data: Dataset | None) -> Iterator[Trial]:
    chosen = data and strongest_feature(data)
    splits = [hold_out(chosen or _wave(seed), HELD_OUT, seed) for seed in range(SEEDS)]
    levels = min(len(np.unique(split.X)) for split in splits)
    if levels < 3:
        raise ValueError(
            "the overfitting study needs a feature that keeps three or more distinct values "
            f"when {HELD_OUT:.0%} of the rows are held out"
        )
    for seed, split in enumerate(map(_on_unit_interval, splits)):
        for degree in DEGREES:
            if degree < levels:
                tags = {"degree": degree, "seed": seed}
                yield Trial(polynomial(split, degree), ClosedForm(), tags)


def _losses(outcome: Outcome) -> tuple[float, float]:
    data, parameters = outcome.trial.data, np.array(outcome.lead.parameters)
    assert data.held_out
    return loss(data.X, data.y, parameters), loss(*data.held_out, parameters)


def _read(outcomes: list[Outcome]) -> Summary:
    by_degree = by_tag(outcomes, "degree")
    training, held_out = (
        {degree: Spread.of(_losses(e)[part] for e in seeds) for degree, seeds in by_degree.items()}
        for part in (0, 1)
    )
    least, last = min(each.median for each in held_out.values()), max(by_degree)
    best = min(degree for degree, each in held_out.items() if each.median <= AS_GOOD * least)
    data = outcomes[0].trial.data
    assert data.held_out
    findings = [
        f"From degree 1 to {last}, the median training loss goes from "
        f"{figure(training[1].median)} to {figure(training[last].median)}.",
        f"The median held-out loss is {figure(held_out[1].median)} for a straight line, and "
        f"{figure(held_out[last].median)} at degree {last}. Its least is {figure(least)}, and "
        f"degree {best} is the lowest that comes within {AS_GOOD - 1:.0%} of that.",
    ]
    table = Table(
        f"Loss by degree in {data.features[0]}: the median (5% to 95%) over {SEEDS} seeds",
        ["Degree", "Training", "Held out"],
        [[str(degree), str(training[degree]), str(held_out[degree])] for degree in by_degree],
    )
    x = np.linspace(-1, 1, 121)
    shapes = {}
    for degree in sorted({1, best, last}):
        *coef, intercept = by_degree[degree][0].lead.parameters
        shapes[f"degree {degree}"] = np.polyval([*coef[::-1], intercept], x)
    charts = [
        plots.curves(
            "Training and held-out loss by degree",
            "degree",
            "loss",
            {"training": training, "held out": held_out},
            top=plots.HEADROOM * held_out[1].high,
            caption=plots.BANDS,
        ),
        plots.fits(
            "The fitted curves for the first seed",
            data,
            x,
            shapes,
            marked=("held out", data.held_out[0][:, 0], data.held_out[1]),
        ),
    ]
    return Summary(findings, [table], charts)


OVERFITTING = Study(
    "Under- and overfitting",
    "polynomial features fit a curve that a line cannot. As the degree rises, training loss falls "
    "and held-out loss turns up.",
    _trials,
    _read,
)

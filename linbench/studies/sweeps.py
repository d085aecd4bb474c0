"""Experiments 3 and 4: three epochs of SGD over many seeds, with one setting swept."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from linbench.datasets.builtin import plane
from linbench.datasets.dataset import Dataset
from linbench.report.model import Table
from linbench.report.units import listing
from linbench.solvers.methods import SGD
from linbench.studies import plots
from linbench.studies.problems import curvature, least_loss, rounded, standardized
from linbench.studies.study import Outcome, Study, Summary, Trial, by_tag, figure, loss_spreads

SEEDS = 21  # so that the median, 5% and 95% each fall on a seed
EPOCHS = 3
BATCH = 10
PLANE_CURVATURE = 1 + 3 / BATCH  # of two standard normal features and the intercept
# Each tutorial's loss after epochs 1, 2 and 3, from one unseeded run.
QUOTED_RATES = {
    0.01: "1.89, 0.26, 0.03",
    0.02: "0.156, 0.0030, 1.1e-4",
    0.03: "0.027, 9.6e-5, 4.9e-5",
    0.05: "4.2e-4, 4.5e-5, 4.5e-5",
    0.1: "5.1e-5, 5.0e-5, 5.1e-5",
    0.5: "5.4e-5, 6.5e-5, 5.5e-5",
    1.0: "7.3e-5, 8.1e-5, 1.1e-4",
    1.5: "8.1e-5, 1.0e-4, 3.0e-4",
    1.8: "0.0018, 0.0011, 0.0013",
    1.9: "22.7, 8.5e9, 4.3e18",
    2.0: "3.5e10, NaN, NaN",
}
QUOTED_BATCHES: dict[float, str] = {
    10: "2.9e-4, 4.7e-5, 4.7e-5",
    20: "0.077, 4.3e-4, 4.8e-5",
    50: "0.76, 0.098, 0.013",
}
NEAR = 1.1  # times the least loss


def textbook_rate(rate: float, data: Dataset | None) -> float:
    """The rate that is to the user's data, once standardized, what `rate` is to `plane`."""
    if data is None:
        return rate
    return rounded(rate * PLANE_CURVATURE / curvature(standardized(data), BATCH), 3)


def _seeded(data: Dataset | None, tag: str, methods: dict[float, SGD]) -> Iterator[Trial]:
    """On the user's data a seed sets the order of rows; else also the data and the start."""
    for seed in range(SEEDS):
        drawn = data or replace(plane((2.1, 3.7), 1.2, seed), name=f"sweep plane {seed}")
        start = (
            None if data else np.random.default_rng([seed, 1]).standard_normal(3).round(3).tolist()
        )
        for value, method in methods.items():
            seeded = replace(method, seed=seed, standardize=bool(data), init=start)
            yield Trial(drawn, seeded, {tag: value, "seed": seed})


def _rates(data: Dataset | None) -> Iterator[Trial]:
    # The limit of stability on other data is known only roughly, so go well past it.
    plain = (0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 1, 1.5, 2, 3, 5) if data else QUOTED_RATES
    rates = [textbook_rate(rate, data) for rate in plain]
    return _seeded(data, "rate", {rate: SGD(rate, BATCH, EPOCHS) for rate in rates})


def _batches(data: Dataset | None) -> Iterator[Trial]:
    rate, sizes = textbook_rate(0.05, data), [int(size) for size in QUOTED_BATCHES]
    if data and len(data.y) < sizes[-1]:
        sizes = sorted({max(1, size * len(data.y) // sizes[-1]) for size in sizes})
    return _seeded(data, "batch size", {size: SGD(rate, size, EPOCHS) for size in sizes})


def _read(name: str, quoted: dict[float, str], outcomes: list[Outcome]) -> Summary:
    swept = by_tag(outcomes, name)
    spreads = {value: loss_spreads(seeds) for value, seeds in swept.items()}
    lost = {value: sum(each.diverged for each in seeds) for value, seeds in swept.items()}
    floor = median(least_loss(each.trial.data) for each in next(iter(swept.values())))
    epochs = [f"Epoch {epoch}" for epoch in range(1, EPOCHS + 1)]
    medians = Table(f"Median loss over {SEEDS} seeds", [name.capitalize(), *epochs, "Diverged"], [])
    ranges = Table("The spread over seeds, from 5% to 95%", medians.columns[:-1], [])
    for value, (_, *after) in spreads.items():
        figures = [figure(each.median) for each in after]
        medians.rows.append([f"{value:g}", *figures, f"{lost[value]} of {SEEDS}"])
        ranges.rows.append([f"{value:g}", *(each.interval for each in after)])
    if not outcomes[0].sgd.standardize:  # the textbook's own data
        medians.columns.append("The textbook's, after each epoch")
        for row, value in zip(medians.rows, swept, strict=True):
            row.append(quoted[value])

    last = {value: spreads[value][-1].median for value in swept}
    best, worst = min(last, key=last.__getitem__), max(last, key=last.__getitem__)
    near = [f"{value:g}" for value in swept if last[value] <= NEAR * floor]
    findings = [
        f"After {EPOCHS} epochs the median loss is lowest at {name} {best:g} "
        f"({figure(last[best])}) and highest at {worst:g} ({figure(last[worst])}).",
        f"The least possible loss is {figure(floor)} for the median seed; "
        + (f"{name} {listing(near)} came" if near else f"no {name} came")
        + f" within {NEAR - 1:.0%} of it.",
    ]
    if failures := [f"{value:g} ({seeds} of {SEEDS})" for value, seeds in lost.items() if seeds]:
        findings.append(f"Seeds diverged at {name} {listing(failures)}.")

    # Where only some seeds diverge, the band would cover every other curve.
    shown = [value for value in swept if lost[value] in (0, SEEDS)] or list(swept)
    shown = shown[:: 1 + len(shown) // 6]
    charts = [
        plots.loss_curves(
            f"Loss by epoch and {name}",
            {f"{value:g}": spreads[value] for value in shown},
            name,
            floor,
            plots.BANDS,
        ),
        plots.curves(
            f"Loss against {name}",
            name,
            "loss",
            {f"epoch {e}": {value: spreads[value][e] for value in swept} for e in (1, EPOCHS)},
            x_scale="log",
            floor=floor,
            top=plots.HEADROOM * spreads[best][0].high,
        ),
    ]
    return Summary(findings, [medians, ranges], charts)


RATES = Study(
    "Learning rate",
    "a rate of 0.01 is slow, 0.03 to 0.5 reach the noise floor of 5e-5 in three epochs, higher "
    "rates are noisy, and from 1.9 training explodes.",
    _rates,
    partial(_read, "rate", QUOTED_RATES),
)
BATCHES = Study(
    "Batch size",
    "at one rate, larger batches take fewer steps and so learn less in an epoch: after three, "
    "batches of 10, 20 and 50 leave losses of 4.7e-5, 4.8e-5 and 0.013.",
    _batches,
    partial(_read, "batch size", QUOTED_BATCHES),
)

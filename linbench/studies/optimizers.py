"""Experiment 10: each update rule at the best of a few rates, on well and badly scaled data."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbench.datasets.builtin import plane
from linbench.datasets.dataset import Dataset
from linbench.report.model import Table
from linbench.solvers.methods import SGD
from linbench.studies import plots
from linbench.studies.problems import curvature, least_loss, loss_at_zero, rounded, standardized
from linbench.studies.study import Outcome, Study, Summary, Trial, by_tag, figure, loss_spreads

SEEDS = 5
BATCH, EPOCHS = 100, 15
STRETCH = 100  # the badly scaled features' spreads run from this down to 1
# Plain steps are shares of 1 over the curvature. Adaptive ones ignore the gradient's size, so
# theirs are shares of the target's.
PLAIN_SHARES = {"sgd": (0.1, 0.3, 1), "momentum": (0.03, 0.3, 1)}
ADAPTIVE_SHARES = {
    "adagrad": (0.03, 0.1, 0.5),
    "rmsprop": (0.001, 0.003, 0.015),
    "adam": (0.003, 0.02, 0.1),
}


def _trials(data: Dataset | None) -> Iterator[Trial]:
    well = standardized(data) if data else plane()
    stretched = well.X * np.geomspace(STRETCH, 1, len(well.features))
    for scaling, X in (("well", well.X), ("badly", stretched)):
        problem = replace(well, name=f"{well.name}, {scaling} scaled", X=X)
        plain, adaptive = 1 / curvature(problem, BATCH), math.sqrt(2 * loss_at_zero(problem))
        for optimizer, shares in (PLAIN_SHARES | ADAPTIVE_SHARES).items():
            for share in shares:
                rate = rounded(share * (plain if optimizer in PLAIN_SHARES else adaptive))
                for seed in range(SEEDS):
                    method = SGD(rate, BATCH, EPOCHS, seed, standardize=False, optimizer=optimizer)
                    tags = {"scaling": scaling, "optimizer": optimizer, "rate": rate, "seed": seed}
                    yield Trial(problem, method, tags)


def _read(outcomes: list[Outcome]) -> Summary:
    summary, rows = Summary([]), []
    for scaling, scaled in by_tag(outcomes, "scaling").items():
        floor, best = least_loss(scaled[0].trial.data), {}
        for optimizer, runs in by_tag(scaled, "optimizer").items():
            spreads = {rate: loss_spreads(seeds) for rate, seeds in by_tag(runs, "rate").items()}
            rate, best[optimizer] = min(spreads.items(), key=lambda each: each[1][-1].median)
            tried = ", ".join(map(figure, spreads))
            rows.append(
                [f"{scaling} scaled", optimizer, tried, figure(rate), str(best[optimizer][-1])]
            )
        order = sorted(best, key=lambda optimizer: best[optimizer][-1].median)
        losses = ", ".join(f"{name} {figure(best[name][-1].median)}" for name in order)
        summary.findings.append(
            f"On {scaling} scaled data the median losses after {EPOCHS} epochs are: {losses}. "
            f"The least possible is {figure(floor)}."
        )
        title = f"Each optimizer at its best rate: {scaling} scaled data"
        caption = {
            "well": plots.BANDS,
            "badly": f"The same data, with its features stretched by up to {STRETCH} times.",
        }
        summary.plots.append(plots.loss_curves(title, best, floor=floor, caption=caption[scaling]))
    title = f"Loss after {EPOCHS} epochs: the median (5% to 95%) over {SEEDS} seeds"
    columns = ["Data", "Optimizer", "Rates tried", "Best rate", "Loss"]
    summary.tables.append(Table(title, columns, rows))
    return summary


OPTIMIZERS = Study(
    "Optimizers",
    "plain SGD is enough on well scaled data. On badly scaled data it stalls, and rules that adapt "
    "each parameter's step do not.",
    _trials,
    _read,
)

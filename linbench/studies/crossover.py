"""Experiment 9: the closed form's time against that of SGD, as features are added."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple, replace

import numpy as np

from linbench.datasets.builtin import generate
from linbench.datasets.dataset import Dataset
from linbench.datasets.preparation import spaced_rows
from linbench.harness.record import Record
from linbench.reference.problem import Problem
from linbench.reference.replay import replay
from linbench.report.model import Table
from linbench.report.names import framework
from linbench.report.ranking import against, time_of
from linbench.report.units import count, format_seconds, format_shape
from linbench.solvers.methods import SGD, ClosedForm
from linbench.studies import plots
from linbench.studies.problems import close_enough, curvature, rounded, standardized
from linbench.studies.study import Outcome, Spread, Study, Summary, Trial, by_tag, having

ROWS = 4096
WIDTHS = (4, 16, 64, 256, 768)
BATCH = 256
EXCESS = 0.05  # how far above the least loss still counts as the same
MOST_EPOCHS = 64
ROUNDS = 6  # the fewest that give a 95% interval

Pair = tuple[Record, Record]  # the closed form and SGD, on one backend and data set


def _fewest_epochs(data: Dataset, standardize: bool) -> tuple[SGD, bool]:
    """The SGD that gets close enough soonest among a few rates, and whether any did."""
    goal = close_enough(data, EXCESS)
    unit = 1 / curvature(standardized(data) if standardize else data, BATCH)
    rates = [rounded(share * unit) for share in (1, 0.3, 0.1)]
    for epochs in (4, 16, MOST_EPOCHS):
        methods = [
            SGD(rate, BATCH, epochs, standardize=standardize, history=False) for rate in rates
        ]
        runs = {method: replay(Problem(data.X, data.y), method).losses for method in methods}
        reached = [
            replace(method, epochs=int(np.argmax(losses <= goal)) + 1)
            for method, losses in runs.items()
            if (losses <= goal).any()
        ]
        if reached:
            return min(reached, key=lambda method: method.epochs or 0), True
    return min(runs, key=lambda method: np.nan_to_num(runs[method][-1], nan=np.inf)), False


def _first_features(data: Dataset, width: int) -> Dataset:
    name = f"{data.name}, {count(width, 'feature')}"
    return replace(
        data, name=name, X=data.X[:, :width], features=data.features[:width], held_out=None
    )


def _races(problems: list[Dataset], standardize: bool) -> Iterator[Trial]:
    for data in problems:
        method, reached = _fewest_epochs(data, standardize)
        tags = {"features": len(data.features)}
        yield Trial(data, ClosedForm(), tags, rounds=ROUNDS)
        yield Trial(data, method, tags | {"reached": reached}, rounds=ROUNDS * reached)
    narrow = [data for data in problems if len(data.features) <= 64]
    wide = spaced_rows(narrow[-1], max(2, len(narrow[-1].features) // 2))
    if len(wide.y) < len(wide.features):
        yield Trial(
            replace(wide, name=f"{wide.name}, {len(wide.y)} rows"), ClosedForm(), {"wide": True}
        )


def _trials(data: Dataset | None) -> Iterator[Trial]:
    if data is None:
        # Noise in step with the signal keeps R squared near 0.8 at every width.
        return _races([generate(ROWS, p, noise=round(p**0.5 / 2)) for p in WIDTHS], False)
    features = len(data.features)
    widths = [width for width in (1, *WIDTHS) if width < features] + [features]
    return _races([_first_features(data, width) for width in widths], True)


def _pairs(solved: Outcome, descended: Outcome) -> list[Pair]:
    return [
        (closed, sgd)
        for closed, sgd in zip(solved.records, descended.records, strict=False)
        if closed.seconds and sgd.seconds and (closed.series, closed.host) == (sgd.series, sgd.host)
    ]


def _turning_point(pairs: list[Pair]) -> str:
    """The width from which SGD is clearly sooner at every width tried."""
    wins = 0
    for closed, sgd in reversed(pairs):
        if not time_of(sgd).below(time_of(closed)):
            break
        wins += 1
    closed, sgd = pairs[-1]
    start = f"from {count(pairs[-wins][0].features, 'feature')}" if wins else "at no width"
    return f"{framework(sgd)} {start} ({against(sgd, closed)} at {sgd.features:,})"


def _read(outcomes: list[Outcome]) -> Summary:
    races = by_tag(outcomes, "features")
    pairs = [pair for solved, descended in races.values() for pair in _pairs(solved, descended)]
    names = dict.fromkeys(framework(closed) for closed, _ in pairs)
    by_series = {name: [pair for pair in pairs if framework(pair[0]) == name] for name in names}
    goal = f"within {EXCESS:.0%} of the closed form's loss"
    findings = []
    if pairs:
        turns = "; ".join(map(_turning_point, by_series.values()))
        findings.append(f"Where SGD, run until it is {goal}, is clearly the sooner: {turns}.")
        findings.append("SGD's rate and epochs were searched for beforehand, which is not timed.")
    if missed := [f"{each['features']:,}" for each in having(outcomes, reached=False)]:
        findings.append(
            f"With {', '.join(missed)} features, no rate tried came {goal} in {MOST_EPOCHS} epochs."
        )
    for wide in having(outcomes, wide=True):
        findings.append(
            f"On {format_shape(*wide.trial.data.X.shape)} values X'X is singular: the closed form "
            f"finds rank {wide.lead.rank} and gives the solution of least norm."
        )
    columns = ["Framework", "Data", "Closed form", "SGD", "Rate", "Epochs", "SGD is"]
    rows = [
        [series, format_shape(sgd.rows, sgd.features)]
        + [format_seconds(closed.seconds), format_seconds(sgd.seconds)]
        + [f"{sgd.settings['lr']:g}", str(sgd.epochs), against(sgd, closed)]
        for series, own in by_series.items()
        for closed, sgd in own
    ]
    ratios = {
        series: {
            sgd.features: Spread(*astuple(time_of(closed).over(time_of(sgd))))
            for closed, sgd in own
        }
        for series, own in by_series.items()
    }
    chart = plots.curves(
        "The closed form's time over that of SGD",
        "features",
        "times as long as SGD",
        ratios,
        x_scale="log",
        legend="backend",
        floor=1,
        caption="Above the dashed line SGD is sooner. Bands span the two times' 95% intervals.",
    )
    return Summary(
        findings or ["No framework was timed with both methods."],
        [Table(f"Time to come {goal}", columns, rows)],
        [chart] if pairs else [],
    )


CROSSOVER = Study(
    "Where the closed form stops paying",
    "the closed form's cost grows with the square and cube of the feature count, and X'X is "
    "singular with more features than rows, so past some width SGD reaches its loss sooner.",
    _trials,
    _read,
    most_rows=ROWS,
)

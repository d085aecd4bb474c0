"""Experiments 1 and 2: what it costs to write the same computation in another style."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from linbench.datasets.builtin import generate, plane
from linbench.datasets.dataset import Dataset
from linbench.harness.cases import ROUNDS
from linbench.report import names
from linbench.report.cases import grouped
from linbench.report.model import Table
from linbench.report.ranking import against
from linbench.report.units import MISSING, format_interval, format_seconds
from linbench.solvers.methods import SGD
from linbench.studies.plots import style_times
from linbench.studies.study import Outcome, Study, Summary, Trial
from linbench.studies.sweeps import textbook_rate
from linbench.workers.work import VectorAdd

BASELINE = "vectorized"


def _additions(data: Dataset | None) -> Iterator[Trial]:
    data = data or generate(rows=1000, features=1)
    yield Trial(data, VectorAdd(), {}, ("loop", BASELINE), ROUNDS)


def _trainings(data: Dataset | None) -> Iterator[Trial]:
    rate = textbook_rate(0.03, data)
    method = SGD(rate, batch_size=10, epochs=3, standardize=bool(data), history=False)
    yield Trial(data or plane(), method, {}, (BASELINE, "autograd", "module", "tuned"), ROUNDS)


def _read(work: str, priced: dict[str, str], remark: str, outcomes: list[Outcome]) -> Summary:
    (outcome,) = outcomes
    timed = [record for record in outcome.records if record.seconds]
    baselines = {record.series: record for record in timed if record.style == BASELINE}
    prices = {
        record.key: against(record, baselines[record.series])
        for record in timed
        if record.series in baselines and record.style != BASELINE
    }
    by_style = grouped([record for record in timed if record.key in prices], lambda r: r.style)
    findings = [
        f"{name} against vectorized code: "
        + ", ".join(f"{names.framework(record)} {prices[record.key]}" for record in by_style[style])
        + "."
        for style, name in priced.items()
        if style in by_style
    ]
    rows = [
        [
            names.framework(record),
            names.style(record),
            format_seconds(record.seconds) if record.seconds else record.verdict,
            format_interval(record.low, record.high),
            prices.get(record.key, MISSING),
        ]
        for record in outcome.records
    ]
    title = work.format(f"{len(outcome.trial.data.y):,}")
    return Summary(
        findings or ["No framework was timed in both of the styles that this study compares."],
        [Table(title, ["Framework", "Style", "Time", "95% interval", "Against vectorized"], rows)],
        [style_times(title, remark)] if timed else [],
    )


LOOP = Study(
    "Loop against vectorized",
    "adding two vectors of 1,000 elements one element at a time is 200 times slower than adding "
    "them at once (0.163 s against 0.99 ms in MXNet, "
    "where the clock stopped before the sum existed).",
    _additions,
    partial(
        _read,
        "Adding two vectors of {} elements",
        {"loop": "A Python loop"},
        "The clock stops only when the sum exists.",
    ),
    most_rows=1000,
)
CONVENIENCE = Study(
    "The price of convenience",
    "autograd doubles the time of training in MXNet (0.196 s against 0.096 s by hand).",
    _trainings,
    partial(
        _read,
        "3 epochs over {} rows in batches of 10",
        {"autograd": "Autograd", "module": "The high-level API"},
        "JAX compiles its autograd and optax steps, and runs its vectorized code call by call.",
    ),
    most_rows=1000,
)

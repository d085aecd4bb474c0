"""Experiments 5 and 6: full-batch descent, and the limit that the data's scale sets on its rate."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbench.datasets.builtin import line
from linbench.datasets.dataset import Dataset
from linbench.report.model import Table
from linbench.report.names import framework
from linbench.report.units import MISSING, format_digits, listing
from linbench.solvers.methods import SGD, ClosedForm
from linbench.studies.plots import loss_curves
from linbench.studies.problems import curvature, least_loss, loss_at_zero, rounded, standardized
from linbench.studies.study import Outcome, Study, Summary, Trial, figure

LINE_RATES = (0.02, 0.058, 0.06, 0.2, 1.0)  # the textbook's, and one each side of the limit
SCALE_EPOCHS = 300
WIDE_RANGE = 10_000
MOST_COLUMNS = 4


def rate_limit(data: Dataset, standardize: bool = False) -> float:
    return 2 / curvature(standardized(data) if standardize else data)


def ending(outcome: Outcome) -> str:
    if outcome.diverged:
        return f"diverges by epoch {outcome.lead.epochs:,}"
    return f"ends at a loss of {figure(outcome.losses[-1])}"


def _descents(data: Dataset | None) -> Iterator[Trial]:
    stretch = rate_limit(data, standardize=True) / rate_limit(line()) if data else 1
    problem = data or line()
    yield Trial(problem, ClosedForm(), {"method": "closed form"})
    for rate in (rounded(rate * stretch, 3) for rate in LINE_RATES):
        yield Trial(problem, SGD(rate, None, 1000, standardize=bool(data)), {"rate": rate})


def _read_descents(outcomes: list[Outcome]) -> Summary:
    solved, *descents = outcomes
    data, first = solved.trial.data, descents[0]
    limit, floor = rate_limit(data, first.sgd.standardize), least_loss(data)
    stable = [f"{each['rate']:g}" for each in descents if not each.diverged]
    unstable = [f"{each['rate']:g}" for each in descents if each.diverged]
    findings = [
        f"After 1,000 epochs at rate {first['rate']:g} the loss is {first.losses[-1]:.6g}; "
        f"the closed form's is {floor:.6g}.",
        f"2 over the largest eigenvalue of X'X/n is {limit:.3g}. Stable rates: "
        f"{listing(stable) or 'none'}. Diverging rates: {listing(unstable) or 'none'}.",
    ]
    names = [*data.features[:MOST_COLUMNS], "intercept"]
    rows = [
        [label, framework(record)]
        + [f"{value:.9g}" for value in _shown(record.parameters, len(names))]
        + [MISSING] * (0 if record.parameters else len(names))
        + [format_digits(record.digits)]
        for label, outcome in (("closed form", solved), (f"rate {first['rate']:g}", first))
        for record in outcome.records
    ]
    by_rate = [[f"{e['rate']:g}", f"{e['rate'] / limit:.3g}", ending(e)] for e in descents]
    return Summary(
        findings,
        [
            Table("The parameters", ["Method", "Framework", *names, "Correct digits"], rows),
            Table("Each rate", ["Rate", "Rate / limit", "Outcome"], by_rate),
        ],
        [
            loss_curves(
                "Descent on each side of the limit",
                {f"{each['rate']:g}": each.losses for each in descents},
                "rate",
                floor,
            )
        ],
    )


def _shown(parameters: list[float], count: int) -> list[float]:
    return parameters[: count - 1] + parameters[-1:]


def _spanning(data: Dataset, top: float) -> Dataset:
    spans = np.ptp(data.X, axis=0)
    X = (data.X - data.X.min(axis=0)) / np.where(spans > 0, spans, 1) * top
    return replace(data, name=f"{data.name} on [0, {top:g}]", X=X, held_out=None)


def _scales(data: Dataset | None) -> Iterator[Trial]:
    narrow, wide = (_spanning(data or line(), top) for top in (1, WIDE_RANGE))
    limit = min(rate_limit(narrow), rate_limit(wide, standardize=True))
    rate = rounded(limit / 2) if data else 0.2
    plain = SGD(rate, None, SCALE_EPOCHS, standardize=False)
    # A clipped step then moves the predictions by no more than the size of the target.
    clip = rounded(math.sqrt(loss_at_zero(wide) / curvature(wide)) / rate, 1)
    yield Trial(narrow, plain, {"case": "[0, 1]"})
    yield Trial(wide, plain, {"case": f"[0, {WIDE_RANGE}]"})
    yield Trial(wide, replace(plain, standardize=True), {"case": "standardized"})
    yield Trial(wide, replace(plain, clip=clip), {"case": "clipped"})


def _read_scales(outcomes: list[Outcome]) -> Summary:
    narrow, wide, cured, clipped = outcomes
    floor = least_loss(narrow.trial.data)
    findings = [
        f"At rate {narrow.sgd.lr:g}, descent with features on [0, 1] {ending(narrow)}, where the "
        f"least is {figure(floor)}. On [0, {WIDE_RANGE}] it {ending(wide)}.",
        f"Standardized, it {ending(cured)}. With the gradient's norm clipped to "
        f"{clipped.sgd.clip:g} it {ending(clipped)}, and its highest is "
        f"{figure(max(clipped.losses))}.",
    ]
    rows = [
        [each["case"], figure(rate_limit(each.trial.data, each.sgd.standardize)), ending(each)]
        for each in outcomes
    ]
    return Summary(
        findings,
        [
            Table(
                f"{SCALE_EPOCHS} epochs at rate {narrow.sgd.lr:g}",
                ["Case", "Rate limit", "Outcome"],
                rows,
            )
        ],
        [
            loss_curves(
                "One rate on two scales",
                {each["case"]: each.losses for each in outcomes},
                floor=floor,
                caption=f"The standardized and the clipped runs are on [0, {WIDE_RANGE}].",
            )
        ],
    )


DESCENT = Study(
    "Descent meets the closed form",
    "1,000 epochs at rate 0.02 give slope 2.03199884 and intercept 4.62502942, close to the closed "
    "form's 2.02758653 and 4.65437429. Rates above 0.0584 diverge.",
    _descents,
    _read_descents,
)
SCALE = Study(
    "Scale",
    "with x on [0, 1] a rate of 0.2 converges, and on [0, 10000] it explodes. Standardizing cures "
    "that, and clipping the gradient's norm contains it.",
    _scales,
    _read_scales,
)

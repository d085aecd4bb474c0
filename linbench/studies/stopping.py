"""Experiment 7: the three stopping rules, and rates that crawl or overshoot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbench.datasets.dataset import Dataset
from linbench.report.model import Table
from linbench.report.units import MISSING, count
from linbench.solvers.methods import SGD
from linbench.studies.descent import ending, rate_limit
from linbench.studies.plots import loss_curves
from linbench.studies.problems import least_loss, loss_at_zero, rounded, standardized
from linbench.studies.study import Outcome, Study, Summary, Trial, figure

FIRST_STEPS = 3


def _trials(data: Dataset | None) -> Iterator[Trial]:
    if data:
        gradient = np.append(data.y @ standardized(data).X, data.y.sum()) / len(data.y)
        unit = rate_limit(data, standardize=True) / 2
        plain = SGD(rounded(0.4 * unit), None, 300)
        tol, loss_tol = rounded(np.linalg.norm(gradient) / 200), rounded(loss_at_zero(data) / 1e4)
    else:
        unit, tol, loss_tol = 1, 0.005, 0.005
        plain = SGD(0.4, None, 30, standardize=False, init=[10])
    methods = {
        "tol": replace(plain, tol=tol),
        "loss_tol": replace(plain, loss_tol=loss_tol),
        "last epoch": plain,
        "crawling": replace(plain, lr=rounded(0.04 * unit), tol=tol),
        "overshooting": replace(plain, lr=rounded(2.2 * unit), tol=tol),
    }
    problem = data or Dataset("parabola", np.ones((1, 1)), np.zeros(1), ("x",))
    for case, method in methods.items():
        yield Trial(problem, method, {"case": case}, intercept=bool(data))


def _rule(method: SGD) -> str:
    if method.tol is not None:
        return f"tol={method.tol:g}"
    return "no tolerance" if method.loss_tol is None else f"loss_tol={method.loss_tol:g}"


def _stop(outcome: Outcome) -> str:
    if outcome.diverged:
        return ending(outcome)
    steps = count(outcome.lead.epochs or 0, "step")
    return f"runs all {steps}" if outcome.lead.status == "epochs" else f"stops after {steps}"


def _first_values(outcome: Outcome) -> str:
    values = [(outcome.sgd.init or [0])[0], *(row[0] for row in outcome.lead.path[:FIRST_STEPS])]
    return ", ".join(MISSING if value is None else f"{value:.4g}" for value in values)


def _read(outcomes: list[Outcome]) -> Summary:
    *rules, crawling, overshooting = outcomes
    data = rules[0].trial.data
    findings = [
        f"At rate {rules[0].sgd.lr:g} the first coefficient goes {_first_values(rules[2])}.",
        f"Descent {'; '.join(f'{_stop(each)} with {_rule(each.sgd)}' for each in rules)}.",
        *(
            f"Rate {each.sgd.lr:g} goes {_first_values(each)}, and {_stop(each)}."
            for each in (crawling, overshooting)
        ),
    ]
    columns = ["Run", "Rate", "Rule", "First coefficient", "Outcome", "Last loss"]
    rows = [
        [e["case"], f"{e.sgd.lr:g}", _rule(e.sgd), _first_values(e), _stop(e), figure(e.losses[-1])]
        for e in outcomes
    ]
    floor = least_loss(data) if rules[0].trial.intercept else None
    # The three rules follow one path, so the longest is drawn first and the others over it.
    paths = sorted(rules, key=lambda each: -len(each.losses))
    lines = {each["case"]: each.losses for each in (*paths, crawling, overshooting)}
    caption = "The three rules share a rate, and so a path. A large dot marks where each stopped."
    return Summary(
        findings,
        [Table("Where each run stopped", columns, rows)],
        [loss_curves("Stopping rules", lines, floor=floor, caption=caption) | {"ends": True}],
    )


STOPPING = Study(
    "Stopping",
    "on a parabola, rate 0.4 goes 10, 6, 3.6, 2.16 and meets tol=0.005 after 15 steps. Rate 0.04 "
    "crawls, and any rate above 2 overshoots further each step.",
    _trials,
    _read,
)

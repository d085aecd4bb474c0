"""Which groups a run or a check is made of."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from linbench.datasets.builtin import (
    BUILT_IN,
    CLASSIFICATION,
    REGRESSION,
    generate,
    linnerud,
    plane,
)
from linbench.datasets.dataset import Dataset
from linbench.datasets.preparation import spaced_rows
from linbench.datasets.source import Source, generated
from linbench.harness.cases import ROUNDS, Contender, Group
from linbench.harness.gpu_races import gpu_races
from linbench.harness.races import races, table_race
from linbench.harness.rivals import peers_of
from linbench.harness.settings import Settings
from linbench.models.network import MLP
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.models.parameters import flatten
from linbench.solvers.methods import METHODS, SGD, WITH_MOMENTUM, ClosedForm, Method, Newton
from linbench.solvers.registry import DTYPES, FASTEST_ON_A_CPU, registration
from linbench.workers.work import VectorAdd, Work

HARD_SETS = (
    generated(rows=400, features=6, condition=1e6),
    generated(rows=400, features=6, rank=4),
)
SIZES = {"default": (10**3, 10**4, 10**5), "full": (10**3, 10**4, 10**5, 10**6)}
LEAST_ROUNDS = 6  # that give a median a 95% interval
GPU_SETS = (Source("diabetes"), Source("longley"), HARD_SETS[1])  # JAX compiles anew for each
GPU_SIZES = (10**3, 10**4, 10**5, 10**6, 10**7)


def plan(settings: Settings, data: Dataset | None = None) -> list[Group]:
    """The groups for these settings. `data` is `settings.source`, loaded."""
    groups = list(_groups(settings, data))
    if settings.profile == "gpu":
        groups = _in_both_dtypes(groups)
    if settings.profile == "default" and settings.is_whole_suite:  # to end within three minutes
        groups = [replace(g, rounds=LEAST_ROUNDS) if g.rounds == ROUNDS else g for g in groups]
    wanted = settings.methods or (*METHODS, VectorAdd.name)
    return [
        with_rounds(group, settings)
        for group in groups
        if group.method.name in wanted and group.contenders
    ]


def _in_both_dtypes(groups: list[Group]) -> list[Group]:
    """A table's groups follow each other, so that it is made and factored once."""
    both = []
    for _, same_data in groupby(groups, lambda group: group.data):
        run = list(same_data)
        both += [replace(group, dtype=dtype) for dtype in DTYPES for group in run]
    # An eager loop takes seconds, and nobody trains in float64 on a GPU.
    return [g for g in both if (g.suite, g.method.name, g.dtype) != ("race", SGD.name, "float64")]


def with_rounds(group: Group, settings: Settings) -> Group:
    if settings.timed and group.rounds:
        return replace(group, rounds=settings.rounds or group.rounds)
    if group.suite == "ladder":  # its other styles are there only to be timed beside the loop
        group = replace(group, contenders=tuple(c for c in group.contenders if c.style == "loop"))
    return replace(group, rounds=0)


def _groups(settings: Settings, own_data: Dataset | None) -> Iterator[Group]:
    series, dtype, objective = settings.series, settings.dtype, settings.objective
    sets = [own_data] if own_data else _built_in_sets(objective, settings.profile)
    checks = [group for data in sets for group in _checks(settings, data, objective, series)]
    is_standard = not own_data and not settings.sgd and objective == LEAST_SQUARES
    if is_standard:
        checks += _other_objectives(settings)
    yield from (
        (replace(group, rounds=0) for group in checks) if settings.profile == "gpu" else checks
    )
    if own_data and settings.timed and settings.profile == "full" and settings.device == "cpu":
        yield from table_race(settings, own_data)
    if not is_standard:
        return
    if settings.device == "cpu":
        yield from ladders(generate(rows=1000, features=1), VectorAdd(), objective, series, dtype)
    if not settings.timed:
        return
    # On a GPU run the CPU races too, so that the report can say from what size the GPU wins.
    on_cpu = map(Contender, FASTEST_ON_A_CPU)
    sized = (*series, *on_cpu) if settings.device == "cuda" else tuple(series)
    for rows in GPU_SIZES if settings.profile == "gpu" else SIZES[settings.profile]:
        kind = "correlated" if settings.profile == "gpu" else "generated"
        source = generated(kind, rows=rows, features=20)
        yield Group("sizes", source, ClosedForm(), sized, dtype, rounds=9)
        if rows <= 10**6:
            sgd = SGD(lr=0.01, epochs=1, standardize=kind == "correlated", history=False)
            yield Group("sizes", source, sgd, sized, dtype, rounds=9)
    yield from gpu_races(settings) if settings.device == "cuda" else races(settings)


def _built_in_sets(objective: Objective, profile: str) -> list[Dataset]:
    if not objective.classifies:
        sources = GPU_SETS if profile == "gpu" else (*map(Source, REGRESSION), *HARD_SETS)
        return [source.load() for source in sources]
    sets = [BUILT_IN[name]() for name in CLASSIFICATION]
    return [data for data in sets if objective.loss.name != "logistic" or len(data.classes) == 2]


def _checks(
    settings: Settings, data: Dataset, objective: Objective, series: Sequence[Contender]
) -> Iterator[Group]:
    """Every style on the data: `loop` on the rows that it can afford, the rest on all of them."""
    methods: list[Method] = [settings.sgd or checking_sgd(data, objective=objective)]
    if objective.is_least_squares:
        methods.insert(0, ClosedForm())
    is_plain = objective == LEAST_SQUARES and data.weights is None and data.y.ndim == 1
    for method in methods:
        contenders = [c for each in series for c in styles_of(each, method) if c.style != "loop"]
        if settings.timed and is_plain and isinstance(method, ClosedForm):
            contenders += peers_of(series)
        yield Group("agreement", data, method, tuple(contenders), settings.dtype, objective)
        yield from ladders(data, method, objective, series, settings.dtype)
    if Newton.name in settings.methods:  # which has one style, and so no ladder
        yield Group("agreement", data, Newton(), tuple(series), settings.dtype, objective)


def _other_objectives(settings: Settings) -> Iterator[Group]:
    """Networks, then the other linear models, for which a default run has no time."""
    is_short = settings.timed and settings.profile == "default"
    series = [s for s in settings.series if registration(s.backend).networks or not is_short]
    small, wide = Objective(MLP((4,))), Objective.of(MLP((32,)), "softmax")
    data = plane()
    yield from ladders(data, checking_sgd(data, objective=small), small, series, settings.dtype)
    yield next(_checks(settings, spaced_rows(BUILT_IN["digits"](), 600), wide, series))
    if is_short:
        return
    weighted = replace(linnerud(), name="linnerud, weighted", weights=1.0 + np.arange(20) % 3)
    for data, objective in (
        (weighted, Objective(l2=0.1)),
        (BUILT_IN["breast_cancer"](), Objective.of(loss="logistic")),
        (BUILT_IN["wine"](), Objective.of(loss="softmax", l2=0.01)),
    ):
        yield from _checks(settings, data, objective, settings.series)


def styles_of(contender: Contender, method: Work) -> list[Contender]:
    styles = registration(contender.backend).styles_for(method.name)
    return [
        replace(contender, style=style)
        for style in styles
        if method.name != VectorAdd.name or style != "tuned"
    ]


def ladders(
    data: Dataset, method: Work, objective: Objective, series: Sequence[Contender], dtype: str
) -> Iterator[Group]:
    """Each backend's `loop` beside its other styles, on the rows that its budget allows."""
    by_rows: dict[int, list[Contender]] = defaultdict(list)
    for each in series:
        entry = registration(each.backend)
        if "loop" in entry.styles and each.device == "cpu":
            rows = affordable_rows(data, method, objective, entry.loop_budget)
            size = f"{data.X.shape[1]} features" if objective.is_linear else "this network"
            skip = f"a loop over {size} would take too long on any number of rows"
            by_rows[rows] += (
                styles_of(each, method) if rows else [replace(each, style="loop", skip=skip)]
            )
    for rows, contenders in by_rows.items():
        subset = spaced_rows(data, rows) if rows else data
        yield Group("ladder", subset, method, tuple(contenders), dtype, objective)


def affordable_rows(data: Dataset, method: Work, objective: Objective, budget: int) -> int:
    """Rows that a loop gets through in `budget` scalar operations; 0 if too few to be a fit."""
    rows, width = len(data.y), data.X.shape[1] + 1
    if isinstance(method, VectorAdd):
        return rows
    if isinstance(method, SGD):
        # A subset gets the most epochs. A fit that plans its own seldom takes over this many.
        epochs = 300 if method.seeks_optimum else method.epoch_count(min(rows, 4))
        outputs = len(data.classes) if objective.loss.name == "softmax" else data.y[0].size
        parameters = flatten(objective.model.init(width - 1, outputs)).size
        per_row, least = (5 * parameters + 2) * epochs, min(rows, max(4, len(data.classes)))
    else:
        width += data.y[0].size - 1
        per_row, least = width * (width + 4), min(rows, width + 1)
    return 0 if least * per_row > 50 * budget else min(rows, max(least, budget // per_row))


def checking_sgd(
    data: Dataset, method: SGD | None = None, objective: Objective = LEAST_SQUARES
) -> SGD:
    """SGD with a constant rate and few epochs, filling in what `method` leaves open.

    By default the last batch is short, and the fit stops well before the optimum, where
    every rate would give the same answer.
    """
    rows, features = data.X.shape
    if method is None:
        size = max(min(32, rows // 3), rows // 200, 2)
        method = SGD(batch_size=next(b for b in range(size, size + rows + 2) if rows % b))
    curvature = features + 1 if method.standardize else float((data.X**2).sum()) / rows + 1
    if data.weights is not None:
        curvature *= max(1, data.weights.max() / data.weights.mean() / method.rows_per_batch(rows))
    if objective.l2:
        variances = data.X.var(axis=0)
        curvature += objective.l2 / variances[variances > 0].min(initial=1)
    if not objective.is_linear and not objective.classifies:
        curvature *= max(1, math.sqrt(np.mean(data.y**2)))  # its weights grow with the target
    steps = math.ceil(rows / method.rows_per_batch(rows))
    rate = min(0.5, 2 * (features + 1) / steps) / curvature
    rate /= 10 if method.rule in WITH_MOMENTUM else 1
    return replace(method, lr=method.lr or float(f"{rate:.1g}"), epochs=method.epochs or 2)

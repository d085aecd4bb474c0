"""Which groups a run or a check is made of."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from linbench.datasets.builtin import BUILT_IN, generate
from linbench.datasets.dataset import Dataset
from linbench.datasets.preparation import spaced_rows
from linbench.datasets.source import Source, generated
from linbench.harness.cases import Contender, Group
from linbench.harness.races import gpu_races, peers_of, races
from linbench.harness.settings import METHODS, Settings
from linbench.solvers.methods import SGD, ClosedForm, Method, VectorAdd, Work
from linbench.solvers.registry import DTYPES, registration

HARD_SETS = (
    generated(rows=400, features=6, condition=1e6),
    generated(rows=400, features=6, rank=4),
)
SIZES = {"default": (10**3, 10**4, 10**5), "full": (10**3, 10**4, 10**5, 10**6)}
GPU_SIZES = (10**3, 10**4, 10**5, 10**6, 10**7)


def plan(settings: Settings, data: Dataset | None = None) -> list[Group]:
    """The groups for these settings. `data` is `settings.source`, loaded."""
    sets = [data] if data else [s.load() for s in (*map(Source, BUILT_IN), *HARD_SETS)]
    if settings.profile == "gpu":
        groups = [
            g
            for dtype in DTYPES
            for g in _groups(replace(settings, dtype=dtype), sets, data is None)
        ]
    else:
        groups = list(_groups(settings, sets, data is None))
    wanted = settings.methods or (*METHODS, VectorAdd.name)
    return [
        with_rounds(group, settings)
        for group in groups
        if group.method.name in wanted and group.contenders
    ]


def with_rounds(group: Group, settings: Settings) -> Group:
    if settings.timed and group.rounds:
        return replace(group, rounds=settings.rounds or group.rounds)
    if group.suite == "ladder":  # its other styles are there only to be timed beside the loop
        group = replace(group, contenders=tuple(c for c in group.contenders if c.style == "loop"))
    return replace(group, rounds=0)


def _groups(settings: Settings, sets: Sequence[Dataset], built_in: bool) -> Iterator[Group]:
    series, dtype = settings.series, settings.dtype
    for data in sets:
        for method in (ClosedForm(), checking_sgd(data)):
            peers = peers_of(series) if settings.timed and isinstance(method, ClosedForm) else ()
            groups = check_groups(data, method, series, dtype, peers)
            yield from (
                (replace(g, rounds=0) for g in groups) if settings.profile == "gpu" else groups
            )
    if not built_in:
        return
    if settings.device == "cpu":
        yield from ladders(generate(rows=1000, features=1), VectorAdd(), series, dtype)
    if not settings.timed:
        return
    # On a GPU run the CPU races too, so that the report can say from what size the GPU wins.
    on_cpu = [Contender("numpy"), *(replace(each, device="cpu") for each in series)]
    sized = (*series, *on_cpu) if settings.device == "cuda" else tuple(series)
    for rows in GPU_SIZES if settings.profile == "gpu" else SIZES[settings.profile]:
        source = generated(rows=rows, features=20)
        yield Group("sizes", source, ClosedForm(), sized, dtype, rounds=9)
        if rows <= 10**6:
            sgd = SGD(lr=0.01, epochs=1, standardize=False, history=False)
            yield Group("sizes", source, sgd, sized, dtype, rounds=9)
    yield from gpu_races(settings) if settings.device == "cuda" else races(settings)


def check_groups(
    data: Dataset,
    method: Method,
    series: Sequence[Contender],
    dtype: str,
    others: Sequence[Contender] = (),
    intercept: bool = True,
) -> list[Group]:
    """Every style on the data: `loop` on the rows it can afford, the rest on all of them."""
    contenders = [c for each in series for c in styles_of(each, method) if c.style != "loop"]
    groups = [Group("agreement", data, method, (*contenders, *others), dtype)]
    groups += ladders(data, method, series, dtype)
    return [replace(group, intercept=intercept) for group in groups]


def styles_of(contender: Contender, method: Work) -> list[Contender]:
    styles = registration(contender.backend).styles_for(method.name)
    return [
        replace(contender, style=style)
        for style in styles
        if method.name != VectorAdd.name or style != "tuned"
    ]


def ladders(
    data: Dataset, method: Work, series: Sequence[Contender], dtype: str
) -> Iterator[Group]:
    """Each backend's `loop` beside its other styles, on the rows that its budget allows."""
    by_rows: dict[int, list[Contender]] = defaultdict(list)
    for each in series:
        entry = registration(each.backend)
        if "loop" in entry.styles and each.device == "cpu":
            rows = affordable_rows(data, method, entry.loop_budget)
            skip = (
                f"a loop over {data.X.shape[1]} features would take too long on any number of rows"
            )
            by_rows[rows] += (
                styles_of(each, method) if rows else [replace(each, style="loop", skip=skip)]
            )
    for rows, contenders in by_rows.items():
        subset = spaced_rows(data, rows) if rows else data
        yield Group("ladder", subset, method, tuple(contenders), dtype)


def affordable_rows(data: Dataset, method: Work, budget: int) -> int:
    """Rows that a loop gets through in `budget` scalar operations; 0 if too few to be a fit."""
    rows, width = len(data.y), data.X.shape[1] + 1
    if isinstance(method, VectorAdd):
        return rows
    if isinstance(method, SGD):
        # A subset gets the most epochs. A fit that plans its own seldom takes over this many.
        epochs = 300 if method.seeks_optimum else method.epoch_count(min(rows, 4))
        per_row, least = (5 * width + 2) * epochs, min(rows, 4)
    else:
        per_row, least = width * (width + 4), min(rows, width + 1)
    return 0 if least * per_row > 50 * budget else min(rows, max(least, budget // per_row))


def checking_sgd(data: Dataset, method: SGD | None = None) -> SGD:
    """SGD with a constant rate and few epochs, filling in what `method` leaves open.

    By default the last batch is short, and the fit stops well before the optimum, where
    every rate would give the same answer.
    """
    rows, features = data.X.shape
    if method is None:
        size = max(min(32, rows // 3), rows // 200, 2)
        method = SGD(batch_size=next(b for b in range(size, size + rows + 2) if rows % b))
    trace = features + 1 if method.standardize else float((data.X**2).sum()) / rows + 1
    steps = math.ceil(rows / method.rows_per_batch(rows))
    rate = (
        min(0.5, 2 * (features + 1) / steps) / trace / (10 if method.optimizer == "momentum" else 1)
    )
    return replace(method, lr=method.lr or float(f"{rate:.1g}"), epochs=method.epochs or 2)

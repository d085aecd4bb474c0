"""What a study's charts show, as plain JSON. report/study_charts.py draws it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from linbench.datasets.dataset import Dataset
from linbench.datasets.preparation import spaced_rows
from linbench.studies.study import Spread

Plot = dict[str, Any]
Curve = Mapping[Any, float | Spread]  # by x

LINEAR_EPOCHS = 60  # a longer run has a logarithmic axis
WHOLE_EPOCHS = 300  # a longer run is drawn from a sample of its epochs
MOST_POINTS = 200
HEADROOM = 100  # how far above the starting loss a diverging curve is followed
BANDS = "Lines are medians over seeds, and bands run from 5% to 95%."


def curves(
    title: str,
    x: str,
    y: str,
    lines: Mapping[str, Curve],
    *,
    x_scale: str = "linear",
    legend: str = "",
    floor: float | None = None,
    top: float | None = None,
    caption: str = "",
) -> Plot:
    """Lines on a logarithmic y axis, which ends at `top`. A dashed rule marks `floor`."""

    def figures(value: float | Spread) -> list[float | None]:
        values = [value.median, value.low, value.high] if isinstance(value, Spread) else [value]
        return _short(values)

    return {
        "kind": "curves",
        "title": title,
        "caption": caption,
        "x": x,
        "y": y,
        "x_scale": x_scale,
        "legend": legend,
        "floor": floor,
        "top": top,
        "lines": [
            {"label": label, "points": [[at, *figures(value)] for at, value in curve.items()]}
            for label, curve in lines.items()
        ],
    }


def loss_curves(
    title: str,
    losses: Mapping[str, Sequence[float | Spread]],
    legend: str = "",
    floor: float | None = None,
    caption: str = "",
) -> Plot:
    """Losses from epoch 0, with `floor` as the least possible."""
    starts = [each[0].high if isinstance(each[0], Spread) else each[0] for each in losses.values()]
    long = max(map(len, losses.values())) > LINEAR_EPOCHS + 1

    def thinned(values: Sequence[float | Spread]) -> Curve:
        if len(values) <= WHOLE_EPOCHS + 1:
            return dict(enumerate(values))
        epochs = np.geomspace(1, len(values) - 1, LINEAR_EPOCHS).round().astype(int).tolist()
        return {epoch: values[epoch] for epoch in (0, *epochs)}

    return curves(
        title,
        "epoch",
        "loss",
        {label: thinned(values) for label, values in losses.items()},
        x_scale="symlog" if long else "linear",
        legend=legend,
        floor=floor,
        top=HEADROOM * max(starts),
        caption=f"{caption} {'The dashed line is the least possible loss.' * bool(floor)}".strip(),
    )


def fits(
    title: str,
    data: Dataset,
    x: Iterable[float],
    lines: Mapping[str, Iterable[float]],
    *,
    slider: str = "",
    marked: tuple[str, Iterable[float], Iterable[float]] | None = None,
    caption: str = "",
) -> Plot:
    """Predictions at `x` over the rows, and over `marked` ones: a label, their x and their y.

    With a `slider`, which names what it counts from 0, one line is picked out at a time.
    """
    shown = spaced_rows(data, MOST_POINTS)
    dots = [("training rows", shown.X[:, 0], shown.y), *filter(None, [marked])]
    return {
        "kind": "fits",
        "title": title,
        "caption": caption,
        "x": data.features[0],
        "y": data.target,
        "slider": slider,
        "dots": [
            {"label": label, "x": _short(xs, 12)[:MOST_POINTS], "y": _short(ys, 12)[:MOST_POINTS]}
            for label, xs, ys in dots
        ],
        "at": _short(x, 12),
        "lines": [{"label": label, "y": _short(ys, 9)} for label, ys in lines.items()],
    }


def style_times(title: str, remark: str) -> Plot:
    """The time of each backend and style, which is drawn from the study's cases."""
    return {"kind": "styles", "title": title, "caption": f"Medians and 95% intervals. {remark}"}


def _short(values: Iterable[float], figures: int = 4) -> list[float | None]:
    return [float(f"{value:.{figures}g}") if math.isfinite(value) else None for value in values]

"""Pieces of Vega-Lite that every chart shares, so that a backend looks the same throughout."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from linbench.report.model import Spec
from linbench.solvers.registry import BUILT_IN

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00")
BACKEND_COLOURS = dict(zip(BUILT_IN, PALETTE, strict=False))
OTHER_COLOUR = "#6B7280"  # peers and users' solvers
INK = "#1F2933"
SHAPES = ("circle", "triangle-up", "square", "diamond", "cross")
POINT = {"type": "point", "filled": True, "size": 65, "opacity": 1}

_TIME_LABEL = (
    "datum.value >= 0.9999 ? format(datum.value, ',.3~r') + ' s'"
    " : format(datum.value, '.3~s') + 's'"
)


def backend_colour(series: str) -> str:
    """The colour of a `Record.series`: 'jax@old' and 'jax cuda' have that of 'jax'."""
    return BACKEND_COLOURS.get(re.split("[@ ]", series)[0], OTHER_COLOUR)


def series_order(series: Iterable[str]) -> list[str]:
    """The distinct names: the backends in their usual order, then the rest."""
    colours = [*BACKEND_COLOURS.values(), OTHER_COLOUR]
    return sorted(set(series), key=lambda name: (colours.index(backend_colour(name)), name))


def series_colour(series: Iterable[str], field: str = "series") -> Spec:
    """A `color` encoding for a field that holds `Record.series`."""
    names = series_order(series)
    scale = {"domain": names, "range": [backend_colour(name) for name in names]}
    return {"field": field, "type": "nominal", "title": None, "scale": scale}


def variant(name: str, series: Iterable[str]) -> int:
    """0 for the first series of a colour; 1, 2, ... for its other environments and devices."""
    alike = [s for s in series_order(series) if backend_colour(s) == backend_colour(name)]
    return alike.index(name)


def series_marks(series: Iterable[str]) -> Spec:
    """`color` and `shape` encodings for `POINT`: shapes tell apart the series of one colour."""
    colour = series_colour(series)
    names = colour["scale"]["domain"]
    shapes = [SHAPES[variant(name, names) % len(SHAPES)] for name in names]
    return {"color": colour, "shape": {**colour, "scale": {"domain": names, "range": shapes}}}


def ordered_colour(field: str, title: str, values: Sequence[Any]) -> Spec:
    """A `color` encoding for a swept setting, in colours that no backend has."""
    scale = {"domain": list(values), "scheme": {"name": "viridis", "extent": [0, 0.9]}}
    return {"field": field, "type": "ordinal", "title": title, "scale": scale}


def linear_axis(field: str, title: str) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": False}}


def log_axis(field: str, title: str, values: Iterable[float], labels: str = "~g") -> Spec:
    """An `x` or `y` encoding that spans the positive `values`, with at most seven ticks."""
    positive = [value for value in values if value > 0] or [1.0]
    low, high = min(positive) / 1.3, max(positive) * 1.3
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for steps in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7)):
        ticks = [float(f"{step}e{power}") for power in powers for step in steps]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) >= 3:
            break
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": {"type": "log", "domain": [low, high], "nice": False},
        "axis": {"values": ticks[:: len(ticks) // 7 + 1], "format": labels},
    }


def time_axis(field: str, title: str, seconds: Iterable[float]) -> Spec:
    """A logarithmic axis whose ticks read 10µs, 1ms, 1 s."""
    encoding = log_axis(field, title, seconds)
    encoding["axis"]["labelExpr"] = _TIME_LABEL
    return encoding


def interval(channel: str, axis: Spec) -> Spec:
    """A layer of rules from each datum's `low` to its `high`, along "x" or "y"."""
    ends = {channel: {**axis, "field": "low"}, f"{channel}2": {"field": "high"}}
    return {"mark": "rule", "encoding": ends}


def tooltip(*fields: str) -> list[Spec]:
    """Shows the fields as they are, so format numbers with `units` first."""
    return [{"field": field, "type": "nominal"} for field in fields]

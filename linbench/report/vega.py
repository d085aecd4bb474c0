"""Pieces of Vega-Lite that every chart shares, so that a framework looks the same throughout."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from linbench.harness.record import Record
from linbench.report import names
from linbench.report.model import Spec
from linbench.report.units import format_digits, format_interval, format_seconds
from linbench.solvers.registry import STYLES

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00")
OTHER_COLOUR = "#6B7280"  # other libraries, and users' solvers
INK = "#1F2933"
SHAPES = ("circle", "triangle-up", "square", "diamond", "cross")
POINT = {"type": "point", "filled": True, "size": 65, "opacity": 1}
TIMING_TOOLTIP = ("solver", "data", "time", "95% interval", "digits")

_TIME_LABEL = (
    "datum.value >= 0.9999 ? format(datum.value, ',.3~r') + ' s'"
    " : replace(format(datum.value, '.3~s'), regexp('(.)$'), ' $1s')"
)


def framework_marks(frameworks: Iterable[str], field: str = "framework") -> Spec:
    """`color` and `shape` encodings. A framework's other environments differ only in shape."""
    domain = sorted(set(frameworks), key=names.framework_place)
    colours = [(*PALETTE, OTHER_COLOUR)[names.framework_place(name)[0]] for name in domain]
    shapes = [SHAPES[colours[:i].count(colour) % len(SHAPES)] for i, colour in enumerate(colours)]
    encoding = {"field": field, "type": "nominal", "title": None}
    return {
        "color": encoding | {"scale": {"domain": domain, "range": colours}},
        "shape": encoding | {"scale": {"domain": domain, "range": shapes}},
    }


def timing_point(record: Record) -> Spec:
    """A timed record as a chart's datum."""
    return {
        "framework": names.framework(record),
        "style": names.style(record),
        "rows": record.rows,
        "value": record.seconds,
        "low": record.low or record.seconds,
        "high": record.high or record.seconds,
        "solver": names.solver(record),
        "data": names.data(record),
        "time": format_seconds(record.seconds),
        "95% interval": format_interval(record.low, record.high),
        "digits": format_digits(record.digits),
    }


def framework_lines(points: list[Spec], x: Spec, y: Spec, tips: Sequence[str] = ()) -> Spec:
    """A line for each framework through `timing_point`s, with their intervals."""
    marks = framework_marks(point["framework"] for point in points)
    tooltips = tooltip(*tips, *TIMING_TOOLTIP)
    return {
        "data": {"values": points},
        "encoding": {"x": x, "color": marks["color"]},
        "layer": [
            {"mark": "line", "encoding": {"y": y}},
            interval("y", y),
            {"mark": POINT, "encoding": {"y": y, **marks, "tooltip": tooltips}},
        ],
    }


def style_points(points: list[Spec], y: Spec, tips: Sequence[str] = ()) -> Spec:
    """The frameworks side by side in each style. A line would pass through styles they lack."""
    order = [names.STYLES.get(style, style) for style in STYLES]
    x = {"field": "style", "type": "ordinal", "title": None, "sort": order}
    spec = framework_lines(points, x | {"axis": {"labelAngle": 0, "labelOverlap": False}}, y, tips)
    frameworks = spec["encoding"]["color"]["scale"]["domain"]
    spec["encoding"]["xOffset"] = {"field": "framework", "sort": frameworks}
    spec["encoding"]["x"]["scale"] = {"paddingInner": 0.5}
    return spec | {"layer": spec["layer"][1:]}


def extent(points: list[Spec]) -> list[float]:
    return [point[end] for point in points for end in ("low", "high")]


def ordered_colour(field: str, title: str, values: Sequence[Any]) -> Spec:
    """A `color` encoding for a swept setting, in colours that no backend has."""
    scale = {"domain": list(values), "scheme": {"name": "plasma", "extent": [0, 0.85]}}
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
    """A logarithmic axis whose ticks read 10 µs, 1 ms, 1 s."""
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

"""Charts as finished specifications for a browser, and as SVG and PNG files."""

from __future__ import annotations

import math
import re
import textwrap
from typing import Any

import vl_convert

from linbench.report.model import Chart, Spec, slug
from linbench.report.vega import INK

HEIGHT = 300
HALF_WIDTH, FULL_WIDTH = 410, 820  # of pictures: GitHub shows two halves side by side
THEME: Spec = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "mark": {"aria": False},  # a description on every point would double a picture's size
    "view": {"stroke": None},
    "axis": {
        "labelColor": INK,
        "labelFontSize": 11,
        "labelLimit": 170,
        "titleColor": INK,
        "titleFontWeight": "normal",
        "titleFontSize": 12,
        "gridColor": "#E9ECEF",
        "domainColor": "#B8C0C8",
        "tickColor": "#B8C0C8",
    },
    "legend": {
        "orient": "top",
        "labelFontSize": 12,
        "titleFontWeight": "normal",
        "layout": {"direction": "vertical", "margin": 4, "offset": 8},
    },
    "title": {"anchor": "start", "fontSize": 13, "color": INK},
}


def _portable(value: Any, is_title: bool = False) -> Any:
    """JSON has no NaN, and SVG no control characters.

    Vega-Lite pastes titles into expressions and escapes only their quotes, so a backslash in a
    column's name would end the string there. A look-alike takes its place.
    """
    if isinstance(value, dict):
        return {key: _portable(item, key == "title") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(item, is_title) for item in value]
    if isinstance(value, str):
        text = re.sub(r"[\x00-\x1f\u2028\u2029]", " ", value)
        return text.replace("\\", "\N{SET MINUS}") if is_title else text
    return None if isinstance(value, float) and not math.isfinite(value) else value


def themed(chart: Chart) -> Spec:
    """Sized as a whole, axes and legend included. Whoever draws it sets the width."""
    config = dict(THEME)
    for name, own in chart.spec.get("config", {}).items():
        config[name] = {**THEME.get(name, {}), **own} if isinstance(own, dict) else own
    fixed = {"autosize": {"type": "fit", "contains": "padding"}, "background": "white"}
    spec: Spec = _portable({"height": HEIGHT, **chart.spec, **fixed, "config": config})
    return spec


def file_stem(number: int, chart: Chart) -> str:
    return f"{number:02d}-{slug(chart.title)}".rstrip("-")


def to_svg(chart: Chart) -> str:
    """With its title, since a picture may be shown on its own."""
    spec = themed(chart)
    spec["width"] = HALF_WIDTH if chart.half else FULL_WIDTH
    spec["title"] = textwrap.wrap(_portable(chart.title), spec["width"] // 7)
    spec["config"]["legend"].setdefault("columns", 5 if chart.half else 8)
    if isinstance(spec["height"], int):
        spec["height"] += 20 * len(spec["title"])
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def to_png(svg: str) -> bytes:
    return vl_convert.svg_to_png(svg, scale=2)

"""The studies' sections, drawn from the summaries that were saved with the run."""

from __future__ import annotations

import math
from typing import Any

from linbench.harness.record import Record
from linbench.report import vega
from linbench.report.model import Chart, Section, Spec, Table
from linbench.report.units import format_number
from linbench.runs.run import Run

Plot = dict[str, Any]

# Paul Tol's muted colours: safe for colour-blind readers, and none is a backend's.
LABEL_COLOURS = ("#332288", "#999933", "#882255", "#44AA99", "#88CCEE")
DOTTED_UP_TO = 16  # points on a line
NUMBER_LABEL = (
    "datum.value > 5e-4 && datum.value < 5e4 ? format(datum.value, ',~r')"
    " : replace(format(datum.value, '~e'), '+', '')"
)
DEEPEST = 1e-30  # how far below its top a logarithmic axis reaches


def study_sections(run: Run) -> list[Section]:
    studies = run.info.studies
    sections = []
    for name, summary in studies.items():
        records = [record for record in run.records if record.suite == f"study:{name}"]
        plots = summary.get("plots", [])
        charts = [
            Chart(plot["title"], _spec(plot, records), plot["caption"], half=len(plots) > 1)
            for plot in plots
        ]
        tables = [Table(**table) for table in summary["tables"]]
        title = f"Study: {summary['title']}"
        sections.append(Section(title, list(summary["findings"]), charts, tables))
    return sections


def _spec(plot: Plot, records: list[Record]) -> Spec:
    if plot["kind"] == "styles":
        return _styles([record for record in records if record.seconds])
    return _curves(plot) if plot["kind"] == "curves" else _fits(plot)


def _styles(records: list[Record]) -> Spec:
    points = [vega.timing_point(record) for record in records]
    y = vega.time_axis("value", "time", vega.extent(points))
    return vega.style_points(points, y)


def _colour(labels: list[str], legend: str = "") -> Spec:
    if legend == "backend":
        return dict(vega.framework_marks(labels, "line")["color"])
    if legend:
        return vega.ordered_colour("line", legend, labels) | {"legend": {"titleOrient": "left"}}
    scale = {"domain": labels, "range": list(LABEL_COLOURS)}
    return {"field": "line", "type": "nominal", "title": None, "scale": scale}


def _x_axis(plot: Plot, values: list[float]) -> Spec:
    if plot["x_scale"] == "log":
        return vega.log_axis("x", plot["x"], values)
    scale = {"type": plot["x_scale"], "nice": False, "domain": [min(values), max(values)]}
    axis: Spec = {"tickMinStep": 1, "format": ",d"}
    if plot["x_scale"] == "symlog":
        axis["values"] = [0, *(10**power for power in range(int(math.log10(max(values))) + 1))]
    elif len(set(values)) < 10:
        axis["values"] = sorted(set(values))
    return vega.linear_axis("x", plot["x"]) | {"scale": scale, "axis": axis}


def _curves(plot: Plot) -> Spec:
    """A value above the axis, or one that overflowed, makes its line leave through the top."""
    known = [
        math.inf if value is None else value
        for line in plot["lines"]
        for _, *values in line["points"]
        for value in values
    ]
    top = min(max(known), plot["top"] or math.inf) or 1.0  # a perfect fit has only zeros
    lowest = top * DEEPEST
    bottom = min(value for value in (*known, plot["floor"] or top, top) if value > lowest)
    y = vega.log_axis("y", plot["y"], [bottom, top, plot["floor"] or top])
    y["axis"]["labelExpr"] = NUMBER_LABEL

    def placed(value: float | None) -> float:
        return min(max(math.inf if value is None else value, bottom), top * 1e6)

    def text(value: float | None) -> str:
        return "overflow" if value is None else format_number(value)

    points: list[Spec] = [
        {"line": line["label"], "x": x, "y": placed(value), "value": text(value)}
        | {"last": x == line["points"][-1][0]}
        | (
            {"low": placed(ends[0]), "high": placed(ends[1]), "range": " to ".join(map(text, ends))}
            if ends
            else {}
        )
        for line in plot["lines"]
        for x, value, *ends in line["points"]
    ]
    banded = any("range" in point for point in points)
    tips = [
        {"field": "line", "title": plot["legend"] or "line"},
        {"field": "x", "title": plot["x"]},
        {"field": "value", "title": plot["y"]},
        *vega.tooltip("range") * banded,
    ]
    shared = {
        "x": _x_axis(plot, [point["x"] for point in points]),
        "y": y,
        "color": _colour([line["label"] for line in plot["lines"]], plot["legend"]),
    }
    dotted = max(len(line["points"]) for line in plot["lines"]) <= DOTTED_UP_TO
    dot = vega.POINT | {"size": 28, "opacity": int(dotted)}
    on_chart = {"filter": {"field": "y", "lte": top}}
    layers: list[Spec] = [
        {"mark": {"type": "line", "clip": True}, "encoding": shared},
        {"mark": dot, "transform": [on_chart], "encoding": shared | {"tooltip": tips}},
    ]
    if banded:
        band = shared | {"y": y | {"field": "low"}, "y2": {"field": "high"}}
        mark = {"type": "area", "fillOpacity": 0.15, "clip": True}
        layers.insert(0, {"mark": mark, "encoding": band | {"color": _solid(shared["color"])}})
    if plot.get("ends"):
        last = [on_chart, {"filter": {"field": "last", "equal": True}}]
        layers.append({"mark": vega.POINT, "transform": last, "encoding": shared})
    if (plot["floor"] or 0) > lowest:
        rule = {"type": "rule", "strokeDash": [4, 4], "color": vega.OTHER_COLOUR}
        layers.append(
            {"data": {"values": [{"y": plot["floor"]}]}, "mark": rule, "encoding": {"y": y}}
        )
    return {"data": {"values": points}, "layer": layers}


def _solid(colour: Spec) -> Spec:
    """The legend would else be as pale as the bands."""
    symbols = {"symbolOpacity": 1, "symbolType": "circle"}
    return colour | {"legend": colour.get("legend", {}) | symbols}


def _fits(plot: Plot) -> Spec:
    dots = [
        {"rows": group["label"], "x": x, "y": y}
        for group in plot["dots"]
        for x, y in zip(group["x"], group["y"], strict=True)
    ]
    points = [
        {"line": line["label"], "step": step, "x": x, "y": y}
        for step, line in enumerate(plot["lines"])
        for x, y in zip(plot["at"], line["y"], strict=True)
    ]
    # A curve may swing far from the rows and is then cut off; a line on its way to them is not.
    heights = [each["y"] for each in (dots + points if plot["slider"] else dots)]
    margin = (max(heights) - min(heights)) / 8
    scale = {"domain": [min(heights) - margin, max(heights) + margin], "nice": False}
    x, y = vega.linear_axis("x", plot["x"]), vega.linear_axis("y", plot["y"])
    axes = {
        "x": x | {"scale": {"zero": False, "nice": False, "padding": 8}},
        "y": y | {"scale": scale},
    }
    kinds = [group["label"] for group in plot["dots"]]
    kind = {"field": "rows", "type": "nominal", "title": None}
    kind |= {"legend": None} if len(kinds) == 1 else {}
    scatter = {
        "data": {"values": dots},
        "mark": vega.POINT | {"size": 40},
        "encoding": axes
        | {
            "color": kind | {"scale": {"domain": kinds, "range": ["#9AA5B1", vega.INK]}},
            "shape": kind | {"scale": {"domain": kinds, "range": ["circle", "cross"]}},
            "tooltip": [{"field": name, "type": "quantitative"} for name in "xy"],
        },
    }
    mark = {"type": "line", "clip": True}
    apart = {"scale": {"color": "independent", "shape": "independent"}}
    spec: Spec = {"data": {"values": points}, "resolve": apart}
    if not plot["slider"]:
        colour = _colour([line["label"] for line in plot["lines"]])
        return spec | {"layer": [scatter, {"mark": mark, "encoding": axes | {"color": colour}}]}
    last = len(plot["lines"]) - 1
    slider = {"input": "range", "min": 0, "max": last, "step": 1, "name": plot["slider"]}
    trail = mark | {"color": LABEL_COLOURS[0], "strokeWidth": 1, "opacity": 0.2}
    return spec | {
        "params": [{"name": "shown", "value": last, "bind": slider}],
        "layer": [
            scatter,
            {
                "mark": trail,
                "transform": [{"filter": "datum.step < shown"}],
                "encoding": axes | {"detail": {"field": "step"}},
            },
            {
                "mark": trail | {"strokeWidth": 3, "opacity": 1},
                "transform": [{"filter": "datum.step == shown"}],
                "encoding": axes,
            },
        ],
    }

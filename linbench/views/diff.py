"""A diff as a short page: the verdict, both loss curves, and the error by step and layer."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from linbench.ports.diff_result import Diff
from linbench.report import vega
from linbench.report.model import Chart, Page, Section, Spec
from linbench.report.render import to_html
from linbench.report.units import format_number
from linbench.runs.store import claim_folder

PAGE, DATA = "diff.html", "diff.json"
TONES = {"agree": "good", "disagree": "bad", "inconclusive": "partial"}
LEAST_ERROR, MOST_TENSORS = 1e-7, 60


def save_diff(diff: Diff, out: Path) -> Path:
    """In `out`, or in a new folder inside it if it holds anything. Returns the page."""
    folder = claim_folder(out, DATA)
    (folder / DATA).write_text(json.dumps(diff.to_json(), indent=1) + "\n", encoding="utf-8")
    (folder / PAGE).write_text(to_html(diff_page(diff)), encoding="utf-8")
    return folder / PAGE


def diff_charts(diff: Diff) -> list[Chart]:
    return [_losses(diff), _errors(diff)] if len(diff.curves.steps) else []


def diff_page(diff: Diff) -> Page:
    charts = diff_charts(diff)
    return Page(
        title="linbench diff",
        lead=f"{diff.new} against {diff.old}, step by step.",
        verdict=diff.headline,
        tone=TONES[diff.verdict],
        summary=Section("", diff.details),
        sections=[Section("Step by step", charts=charts)] if charts else [],
    )


def _losses(diff: Diff) -> Chart:
    curves, names = diff.curves, [diff.old, diff.new]
    points = [
        {"step": int(step), "loss": float(loss), "value": format_number(loss), "script": name}
        for step, losses in zip(curves.steps, curves.losses, strict=True)
        for name, loss in zip(names, losses, strict=True)
        if np.isfinite(loss)
    ]
    by_script = {"field": "script", "type": "nominal", "title": None}
    lines = {
        "data": {"values": points},
        "mark": {"type": "line", "point": len(curves.steps) <= 40},
        "encoding": {
            "x": _step_axis(),
            "y": vega.linear_axis("loss", "the batch's loss"),
            "color": by_script | {"scale": {"domain": names, "range": list(vega.PALETTE[:2])}},
            "strokeDash": by_script | {"scale": {"domain": names, "range": [[1, 0], [6, 4]]}},
            "tooltip": vega.tooltip("script", "step", "value"),
        },
    }
    layers: list[Spec] = [lines]
    caption = "Each script's own loss, so a constant factor between them may be no difference."
    if diff.step:
        rule = {"type": "rule", "color": vega.OTHER_COLOUR, "strokeDash": [2, 3]}
        layers.append(
            {
                "data": {"values": [{"step": diff.step}]},
                "mark": rule,
                "encoding": {"x": _step_axis()},
            }
        )
        caption += f" From step {diff.step:,}, at the dotted line, each runs on its own."
    return Chart("Both losses", {"layer": layers}, caption)


def _errors(diff: Diff) -> Chart:
    curves = diff.curves
    errors = np.nan_to_num(curves.errors, nan=2, posinf=2)
    shown = np.sort(np.argsort(-errors.max(axis=0), kind="stable")[:MOST_TENSORS])
    names = [f"{tensor + 1}. {curves.tensors[tensor]}" for tensor in shown]
    ends = np.append(curves.steps[1:], curves.steps[-1] + 1)
    cells = [
        {
            "step": int(step),
            "start": step - 0.5,
            "end": end - 0.5,
            "parameter": name,
            "colour": max(float(error), LEAST_ERROR),
            "error": format_number(error),
        }
        for step, end, row in zip(curves.steps.tolist(), ends.tolist(), errors, strict=True)
        for name, error in zip(names, row[shown], strict=True)
    ]
    scale = {"type": "log", "domain": [LEAST_ERROR, 1], "clamp": True, "scheme": "yelloworangered"}
    legend = {"format": "~e", "values": [1e-6, 1e-4, 1e-2, 1], "titleOrient": "left"}
    spec = {
        "data": {"values": cells},
        "height": 110 + 20 * len(names),
        "mark": "rect",
        "encoding": {
            "x": _step_axis() | {"field": "start"},
            "x2": {"field": "end"},
            "y": {"field": "parameter", "type": "nominal", "title": None, "sort": names},
            "color": {
                "field": "colour",
                "type": "quantitative",
                "title": "error",
                "scale": scale,
                "legend": legend,
            },
            "tooltip": vega.tooltip("parameter", "step", "error"),
        },
    }
    caption = (
        "The distance between the two scripts' steps, over the longer one's length. "
        "In float32, rounding alone gives up to about 1e-4, and more where a step is tiny."
    )
    return Chart("The error of each step, by layer", spec, caption)


def _step_axis() -> Spec:
    axis = vega.linear_axis("step", "step")
    return axis | {"axis": {"tickMinStep": 1}, "scale": {"zero": False, "nice": False}}

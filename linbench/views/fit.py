"""A fit's table and charts."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.fits.described import Described
from linbench.fits.summary import summary_rows, why_no_summary
from linbench.report import vega
from linbench.report.model import Chart, Section, Spec, Table
from linbench.report.units import format_number
from linbench.solvers.inputs import as_features, as_numbers, to_host

MOST_TERMS, MOST_POINTS = 40, 1000


def fit_section(fit: Described) -> Section:
    columns, rows = fit.parameter_table()
    notes = list(fit.warnings)
    if len(rows) > MOST_TERMS:
        notes.append(f"The first {MOST_TERMS} of {len(rows):,} terms; fit.coef has them all.")
    cells = [[cell.strip() for cell in row] for row in rows[:MOST_TERMS]]
    return Section(fit.title, notes, tables=[Table("", columns, cells)])


def fit_charts(fit: Described, X: Any, y: Any) -> list[Chart]:
    if (X is None) != (y is None):
        raise ValueError("give both X and y, or neither")
    if X is not None:
        charts = _against_data(fit, X, y)
    else:
        charts = [_coefficients(fit)] if len(fit.layers) == 1 else []
    if len(fit.losses):
        charts.append(_losses(fit))
    if not charts:
        raise ValueError("this network kept no history to plot; pass X and y")
    return charts


def _coefficients(fit: Described) -> Chart:
    weight = fit.layers[0][0]
    shown = [fit.terms[j] for j in np.sort(np.argsort(-abs(weight).max(axis=0))[:MOST_TERMS])]
    has_intervals = not why_no_summary(fit)
    points = (
        summary_rows(fit)
        if has_intervals
        else [
            {"target": target, "term": term, "coef": value}
            for target, values in zip(fit.outputs, weight.tolist(), strict=True)
            for term, value in zip(fit.terms, values, strict=True)
        ]
    )
    x = {"field": "coef", "type": "quantitative", "title": "coefficient, in the data's units"}
    encoding: Spec = {"y": {"field": "term", "type": "nominal", "title": None, "sort": shown}}
    encoding["color"] = {"value": vega.PALETTE[0]}
    if len(weight) > 1:
        encoding["color"] = {"field": "target", "type": "nominal", "title": None}
        encoding["yOffset"] = {"field": "target"}
    layers = [{"mark": vega.POINT, "encoding": {"x": x}}]
    spec = {
        "data": {"values": [point for point in points if point["term"] in shown]},
        "height": 70 + 22 * len(shown),
        "encoding": encoding,
        "layer": layers + [vega.interval("x", x)] if has_intervals else layers,
    }
    which = "The largest coefficients" if len(shown) < len(fit.terms) else "Coefficients"
    return Chart(f"{which}{', with 95% intervals' if has_intervals else ''}", spec, half=True)


def _losses(fit: Described) -> Chart:
    epochs = _spaced(len(fit.losses))
    y = vega.log_axis("loss", "objective", fit.losses.tolist())
    points = [{"epoch": int(at) + 1, "loss": float(fit.losses[at])} for at in epochs]
    spec = {
        "data": {"values": [point for point in points if point["loss"] > 0]},
        "mark": {"type": "line", "color": vega.PALETTE[0], "point": len(points) <= 16},
        "encoding": {"x": vega.linear_axis("epoch", "epoch"), "y": y},
    }
    return Chart("The loss after each epoch", spec, half=True)


def _against_data(fit: Described, X: Any, y: Any) -> list[Chart]:
    predicted = fit.predict(X)
    if len(y) != len(predicted):
        raise ValueError(f"X has {len(predicted):,} rows, but y has {len(y):,}")
    if fit.classes is not None:
        return [_confusions(to_host(y).ravel(), predicted)]
    rows = _spaced(len(predicted))
    predicted = predicted.reshape(len(predicted), -1)[rows]
    actual = as_numbers(y, np.dtype(float), "y").reshape(len(y), -1)[rows]
    encoder = fit.encoder
    columns = fit.terms if encoder is None else list(map(str, encoder.columns))
    is_curve = len(columns) == 1 and not (
        encoder and encoder.encoding and encoder.encoding.categories
    )
    charts = []
    for name, ours, theirs in zip(fit.outputs, predicted.T, actual.T, strict=True):
        if is_curve:
            column = X[list(encoder.columns)] if encoder and hasattr(X, "columns") else X
            x = as_features(to_host(column), np.dtype(float))[rows, 0]
            charts.append(_scatter(f"The fit of {name}", x, theirs, ours, (columns[0], name)))
        else:
            titles = f"predicted {name}", name
            charts.append(_scatter(f"{name} against its prediction", ours, theirs, ours, titles))
    return charts


def _scatter(title: str, x: Host, actual: Host, fitted: Host, axes: tuple[str, str]) -> Chart:
    points = [
        dict(zip(("x", "y", "fitted"), row, strict=True))
        for row in np.column_stack([x, actual, fitted]).tolist()
    ]
    y = vega.linear_axis("y", axes[1])
    dots = vega.POINT | {"size": 25, "opacity": 0.5, "color": vega.OTHER_COLOUR}
    spec = {
        "data": {"values": points},
        "encoding": {"x": vega.linear_axis("x", axes[0])},
        "layer": [
            {"mark": dots, "encoding": {"y": y}},
            {
                "mark": {"type": "line", "color": vega.PALETTE[1]},
                "encoding": {"y": y | {"field": "fitted"}},
            },
        ],
    }
    return Chart(title, spec, half=True)


def _confusions(actual: Host, predicted: Host) -> Chart:
    pairs, counts = np.unique(
        np.column_stack([actual.astype(str), predicted.astype(str)]), axis=0, return_counts=True
    )
    cells = [
        {"actual": str(label), "predicted": str(guess), "rows": int(count)}
        for (label, guess), count in zip(pairs, counts, strict=True)
    ]
    shade = {
        "field": "rows",
        "type": "quantitative",
        "legend": None,
        "scale": {"range": ["#EAF3FA", "#6BAED6"]},
    }
    spec = {
        "data": {"values": cells},
        "encoding": {
            "x": {"field": "predicted", "type": "nominal"},
            "y": {"field": "actual", "type": "nominal"},
        },
        "layer": [
            {"mark": "rect", "encoding": {"color": shade}},
            {"mark": "text", "encoding": {"text": {"field": "rows"}}},
        ],
    }
    share = format_number(100 * float(np.mean(actual.astype(str) == predicted.astype(str))))
    return Chart(f"Rows by class and prediction: {share}% are right", spec, half=True)


def _spaced(count: int) -> Host:
    return np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int)

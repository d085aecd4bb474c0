"""From `loop` to `tuned`: what each way of writing the same computation costs."""

from __future__ import annotations

from linbench.harness.record import Record
from linbench.report import cases
from linbench.report.model import Chart, Section, Table
from linbench.report.ranking import against, comparable, ranked, ratio_range, time_of
from linbench.report.units import count, format_ratio, format_seconds, listing
from linbench.report.vega import POINT, interval, log_axis, series_marks, tooltip
from linbench.runs.run import Run
from linbench.solvers.registry import STYLES

Rungs = dict[str, Record]  # one backend's styles in one group

PRICES = {
    "loop": "A Python loop",
    "autograd": "Autograd",
    "module": "The high-level API",
    "tuned": "Tuned code",
}


def _ladders(records: list[Record]) -> list[Rungs]:
    return [
        {record.style: record for record in same}
        for group in comparable(cases.by_method(cases.in_order(records)))
        for same in cases.grouped(group, lambda r: r.series).values()
    ]


def _largest(ladders: list[Rungs], style: str) -> list[Record]:
    """Each backend's case of that style on the most data, by method, dtype and host."""
    tops = cases.grouped(
        (rungs[style] for rungs in ladders if style in rungs),
        lambda r: (cases.method_name(r), r.dtype, r.host, r.series),
    )
    # Ties go to the same data set for every backend.
    return [max(same, key=lambda r: (r.rows, r.features, r.dataset)) for same in tops.values()]


def _rungs_of(record: Record, ladders: list[Rungs]) -> Rungs:
    return next(rungs for rungs in ladders if rungs.get(record.style) is record)


def ladder_findings(run: Run) -> list[str]:
    """Each style's price against vectorized code: on a linear model, then on a network."""
    namer = cases.Namer(run.records)
    ladders = [rungs for rungs in _ladders(run.records) if "vectorized" in rungs]
    networks = [rungs for rungs in ladders if cases.network(rungs["vectorized"])]
    linear = [rungs for rungs in ladders if not cases.network(rungs["vectorized"])]
    return [
        sentence
        for same_model in (linear, networks)
        for style in PRICES
        if (sentence := _price(style, same_model, namer))
    ]


def _price(style: str, ladders: list[Rungs], namer: cases.Namer) -> str | None:
    """For SGD, where the run has it."""
    panels = cases.grouped(_largest(ladders, style), namer.method).values()
    panel = max(panels, key=lambda p: (p[0].method == "sgd", len(p)), default=[])
    prices = [
        f"{record.series} {against(record, _rungs_of(record, ladders)['vectorized'])}"
        for record in cases.in_order(panel)
    ]
    if not prices:
        return None
    return (
        f"{PRICES[style]} against vectorized code ({namer.method(panel[0])}): {', '.join(prices)}."
    )


def composed_steps_findings(run: Run) -> list[str]:
    composed = [r for r in ranked(run.records) if "composed steps" in r.techniques]
    uses = [
        f"{series} (up to {count(max(record.features for record in same), 'feature')})"
        for series, same in cases.grouped(cases.in_order(composed), lambda r: r.series).items()
    ]
    if not uses:
        return []
    return [
        f"Composed steps, which hold only for linear models: used by tuned SGD on {listing(uses)}."
    ]


def ladder_section(run: Run) -> Section:
    namer = cases.Namer(run.records)
    section = Section("From a Python loop to tuned code")
    ladders = [rungs for rungs in _ladders(run.records) if "loop" in rungs and len(rungs) > 1]
    if not ladders:
        return section
    section.paragraphs.append(
        "The same computation written in each style. A loop runs on as many rows as its backend "
        "can afford, and that backend's other styles on the same rows, so compare along a line "
        "and not between lines. Vectorized is plain array code with a hand-derived gradient, and "
        "module the framework's own layer and optimizer. JAX compiles its autograd and module "
        "steps, but not its vectorized code."
    )
    panels = cases.grouped(_largest(ladders, "loop"), namer.method)
    for title, loops in panels.items():
        if loops[0].method != "vector_add" or len(panels) == 1:
            section.charts.append(_chart(title, [_rungs_of(loop, ladders) for loop in loops]))
    shown = [_rungs_of(loop, ladders) for loops in panels.values() for loop in loops]
    section.tables = [
        _table("The times behind the charts, and vector addition", shown, namer),
    ]
    return section


def _chart(title: str, ladders: list[Rungs]) -> Chart:
    points, ratios = [], []
    for rungs in ladders:
        for style, record in rungs.items():
            ratio = time_of(rungs["loop"]).over(time_of(record))
            known = style != "loop" and bool(ratio.low)
            low, high = (ratio.low, ratio.high) if known else (ratio.value, ratio.value)
            gain = format_ratio(ratio.value) + (f" ({ratio_range(ratio)})" if known else "")
            extra = {"style": style, "ratio": ratio.value, "low": low, "high": high}
            points.append({**cases.timing_point(record), **extra, "speed-up": gain})
            ratios += [low, high]
    y = log_axis("ratio", "times as fast as the loop", ratios, ",~r")
    styles = [style for style in STYLES if any(style in rungs for rungs in ladders)]
    marks = series_marks(rungs["loop"].series for rungs in ladders)
    spec = {
        "data": {"values": points},
        "encoding": {
            "x": {
                "field": "style",
                "type": "ordinal",
                "title": None,
                "scale": {"domain": styles, "padding": 0.3},
                "sort": styles,
                "axis": {"labelAngle": 0},
            },
            "color": marks["color"],
        },
        "layer": [
            {"mark": "line", "encoding": {"y": y}},
            interval("y", y),
            {
                "mark": POINT,
                "encoding": {
                    "y": y,
                    **marks,
                    "tooltip": tooltip("speed-up", *cases.TIMING_TOOLTIP),
                },
            },
        ],
    }
    return Chart(f"{cases.capitalized(title)}: speed-up over the loop", spec, half=True)


def _table(title: str, ladders: list[Rungs], namer: cases.Namer) -> Table:
    styles = [style for style in STYLES if any(style in rungs for rungs in ladders)]
    rows = [
        [
            namer.work(rungs["loop"]),
            rungs["loop"].series,
            f"{rungs['loop'].rows:,}",
            *(format_seconds(rungs[s].seconds if s in rungs else None) for s in styles),
        ]
        for rungs in ladders
    ]
    return Table(title, ["Work", "Backend", "Rows", *styles], rows, folded=True)

"""What is fastest for which size."""

from __future__ import annotations

from linbench.harness.record import Record
from linbench.report import cases
from linbench.report.model import Chart, Section, Table
from linbench.report.ranking import Podium, against, comparable, median, ranked
from linbench.report.units import MISSING, count, format_ratio, format_seconds, listing
from linbench.report.vega import (
    POINT,
    interval,
    log_axis,
    series_marks,
    series_order,
    time_axis,
    tooltip,
    variant,
)
from linbench.runs.run import Run


def contenders(records: list[Record]) -> list[Record]:
    """The `sizes` suite or, in a run on the user's data, the tuned solvers on that data."""
    best = [r for r in ranked(records) if r.style in ("tuned", "user") and r.method != "vector_add"]
    sized = {record.host for record in best if record.suite == "sizes"}
    return [r for r in best if r.suite == ("sizes" if r.host in sized else "agreement")]


def podiums(records: list[Record]) -> list[list[Podium]]:
    """For each method, dtype and host, a podium a size, smallest first."""
    panels = cases.grouped(
        cases.by_method(contenders(records)), lambda r: (cases.method_name(r), r.dtype, r.host)
    )
    return [
        sorted(map(Podium.of, comparable(panel)), key=lambda podium: cases.size(podium.best))
        for panel in panels.values()
    ]


def size_findings(run: Run) -> list[str]:
    namer = cases.Namer(run.records)
    sentences = []
    for panel in podiums(cases.in_main_dtype(contenders(run.records))):
        contested = [podium for podium in panel if len(podium.leaders + podium.behind) > 1]
        spans = _spans(contested)
        if spans:
            told = "; ".join(_span(span, namer) for span in spans)
            sentences.append(f"Fastest {namer.method(panel[0].best)}: {told}.")
    return sentences


def environment_findings(run: Run) -> list[str]:
    """Each `--env` against the same backend in the default one, at the largest size."""
    namer = cases.Namer(run.records)
    told: dict[str, list[str]] = {}
    for panel in podiums(cases.in_main_dtype(contenders(run.records))):
        group = cases.in_order(panel[-1].leaders + panel[-1].behind)
        for same in cases.grouped(group, lambda r: (r.backend, r.device)).values():
            first, *others = sorted(same, key=lambda r: r.env)
            for other in others:
                work = cases.joined(namer.method(other), namer.data(other))
                pair = f"{other.series} against {first.series}"
                told.setdefault(pair, []).append(f"{against(other, first)} ({work})")
    return [f"{pair}: {'; '.join(outcomes)}." for pair, outcomes in told.items()]


def _leaders(*span: Podium) -> list[str]:
    """The series that lead at every one of these sizes."""
    return series_order(set.intersection(*({r.series for r in podium.leaders} for podium in span)))


def _spans(panel: list[Podium]) -> list[list[Podium]]:
    """Consecutive sizes that have one winner, or ties that the same series are in."""
    spans: list[list[Podium]] = []
    for podium in panel:
        last = spans[-1] if spans else []
        if last and (_leaders(*last) == _leaders(podium) or len(_leaders(*last, podium)) > 1):
            last.append(podium)
        else:
            spans.append([podium])
    return spans


def _span(span: list[Podium], namer: cases.Namer) -> str:
    first, last = namer.data(span[0].best), namer.data(span[-1].best)
    where = f"at {first}" if first == last else f"from {first} to {last}"
    tied = _leaders(*span)
    if len(tied) > 1:
        others = any(len(podium.leaders) > len(tied) for podium in span)
        return f"a tie of {listing(tied)} {where}" + ", at some sizes with others" * others
    margins = sorted(podium.margin for podium in span if podium.margin)
    ends = dict.fromkeys(map(format_ratio, (margins[0], margins[-1])))
    return f"{span[0].best.series} {where}, by {' to '.join(ends)}"


def sizes_section(run: Run) -> Section:
    namer = cases.Namer(run.records)
    section = Section("What is fastest for which size")
    records = contenders(run.records)
    if not records:
        return section
    section.paragraphs.append(
        "Steady-state time of each backend's tuned solver. Sizes are rows × features. "
        "A tie means that the 95% intervals overlap."
    )
    sized = cases.by_method(record for record in records if record.suite == "sizes")
    for work in cases.grouped(sized, _curve).values():
        for panel in cases.grouped(work, lambda r: r.host).values():
            if len({record.rows for record in panel}) > 1:
                section.charts.append(_time_against_size(panel, work, namer))
    section.tables = [_winners(run.records, namer), _machines(records)]
    return section


def _curve(record: Record) -> tuple[object, ...]:
    return record.method, record.dtype, record.features, cases.schedule(record), record.from_host


def _time_against_size(panel: list[Record], all_hosts: list[Record], namer: cases.Namer) -> Chart:
    """Every host's panel has the same axes, so that they can be read side by side."""
    times = [t for r in all_hosts for t in (r.low, r.seconds, r.high) if t]
    y = time_axis("seconds", "time of a fit", times)
    series = {record.series for record in panel}
    marks = series_marks(series)
    points = [
        {**cases.timing_point(r), "rows": r.rows, "variant": variant(r.series, series)}
        for r in panel
    ]
    dashes = {"field": "variant", "type": "ordinal", "legend": None}
    spec = {
        "data": {"values": points},
        "encoding": {
            "x": log_axis("rows", "rows", (r.rows for r in all_hosts), "~s"),
            "color": marks["color"],
        },
        "layer": [
            {"mark": "line", "encoding": {"y": y, "strokeDash": dashes}},
            interval("y", y),
            {
                "mark": POINT,
                "encoding": {"y": y, **marks, "tooltip": tooltip(*cases.TIMING_TOOLTIP)},
            },
        ],
    }
    first = panel[0]
    title = cases.joined(
        namer.method(first),
        count(first.features, "feature"),
        cases.schedule(first),
        "from NumPy arrays" * first.from_host,
    )
    return Chart(cases.capitalized(title), spec, half=True)


def _winners(records: list[Record], namer: cases.Namer) -> Table:
    rows = [
        [
            cases.joined(namer.method(podium.best), namer.data(podium.best)),
            "tie: " * (len(podium.leaders) > 1) + listing(_leaders(podium)),
            format_seconds(podium.best.seconds),
            podium.behind[0].series if podium.behind else MISSING,
            format_ratio(podium.margin),
        ]
        for panel in podiums(records)
        for podium in panel
    ]
    return Table("The fastest at each size", ["Work", "Fastest", "Time", "Next", "Margin"], rows)


def _machines(records: list[Record]) -> Table:
    """Times only: machines were not timed in the same rounds, so none is called the winner."""
    same_case = cases.grouped(cases.by_method(cases.in_order(records)), lambda r: r.key)
    shared = [same for same in same_case.values() if len({r.host for r in same}) > 1]
    hosts = list(dict.fromkeys(record.host for same in shared for record in same))
    rows = []
    for same in shared:
        times = {record.host: median(record) for record in same}
        work = cases.joined(cases.method_name(same[0]), same[0].dtype, cases.shape(same[0]))
        rows.append([work, same[0].series, *(format_seconds(times.get(host)) for host in hosts)])
    return Table("The same cases on each machine", ["Work", "Backend", *hosts], rows)

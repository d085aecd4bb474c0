"""Speed against digits, with the peers, and which peers were wrong."""

from __future__ import annotations

from linbench.harness.record import Record
from linbench.report import cases
from linbench.report.model import Chart, Section, Table
from linbench.report.ranking import median
from linbench.report.units import count, format_digits, format_seconds, listing
from linbench.report.vega import INK, series_colour, time_axis, tooltip
from linbench.runs.run import Run

MOST_CHARTS = 4


def _peers(run: Run) -> list[Record]:
    return [record for record in cases.outside_studies(run.records) if record.style == "peer"]


def peer_findings(run: Run) -> list[str]:
    wrong = cases.grouped((r for r in _peers(run) if r.verdict == "disagree"), lambda r: r.series)
    namer = cases.Namer(run.records)
    worst = sorted(
        (min(same, key=lambda r: r.digits or 0) for same in wrong.values()),
        key=lambda r: r.digits or 0,
    )
    told = [
        f"{r.series} with {format_digits(r.digits or 0)} digits on {namer.data(r)}" for r in worst
    ]
    if told:
        return [f"Wrong peers: {listing(told, most=3)}."]
    return []


def peers_section(run: Run) -> Section:
    peers = _peers(run)
    section = Section("Speed against digits")
    namer = cases.Namer(run.records)
    scored = [r for r in cases.outside_studies(run.records) if r.seconds and r.digits is not None]
    fields = [
        group
        for group in cases.grouped(cases.by_method(scored), lambda r: (r.group, r.host)).values()
        if any(record.style == "peer" for record in group)
    ]
    # The largest fields of each kind: by method, and by whether a peer was wrong.
    kinds = {
        (group[0].method, group[0].host, any(r.verdict == "disagree" for r in group)): group
        for group in sorted(fields, key=lambda group: (len(group), cases.size(group[0])))
    }
    chosen = [group for group in fields if any(group is kept for kept in kinds.values())]
    section.charts = [_speed_and_digits(group, namer) for group in chosen[:MOST_CHARTS]]
    if section.charts:
        section.paragraphs.append(
            "Further left is faster, and each point is labelled with its correct digits. "
            "Peers are grey. A cross marks an answer that did not agree with the reference."
        )
    others = [record for record in peers if record.verdict != "agree"]
    rows = [
        [
            r.series,
            namer.work(r),
            r.verdict,
            format_digits(r.digits),
            format_seconds(r.seconds),
            r.reason,
        ]
        for r in others
    ]
    title = f"{count(len(others), 'case')} where a peer did not agree"
    section.tables = [Table(title, ["Peer", "Work", "Verdict", "Digits", "Time", "Reason"], rows)]
    return section


def _speed_and_digits(group: list[Record], namer: cases.Namer) -> Chart:
    """A row a solver: on a scatter plot the right answers would all crowd at 15 digits."""
    group = sorted(group, key=median)
    points = [
        {
            **cases.timing_point(record),
            "verdict": record.verdict,
            "label": f"{format_digits(record.digits)} digits",
            "shape": "circle" if record.verdict == "agree" else "M-1,-1L1,1M1,-1L-1,1",
        }
        for record in group
    ]
    times = [t for record in group for t in (record.low, record.seconds, record.high) if t]
    room_for_labels = max(times) * max(max(times) / min(times), 4) ** 0.55
    x = time_axis("seconds", "time of a fit", [*times, room_for_labels])
    colour = {**series_colour(record.series for record in group), "legend": None}
    solvers = {"domain": [cases.solver_name(record) for record in group]}
    spec = {
        "data": {"values": points},
        "height": 22 * len(group) + 50,
        "encoding": {
            "y": {"field": "solver", "type": "nominal", "title": None, "scale": solvers},
            "tooltip": tooltip(*cases.TIMING_TOOLTIP, "verdict"),
        },
        "layer": [
            {
                "mark": "rule",
                "encoding": {"x": {**x, "field": "low"}, "x2": {"field": "high"}, "color": colour},
            },
            {
                "mark": {"type": "point", "size": 60, "opacity": 1},
                "encoding": {
                    "x": x,
                    "color": colour,
                    "fill": colour,
                    "shape": {"field": "shape", "type": "nominal", "scale": None},
                },
            },
            {
                "mark": {"type": "text", "align": "left", "dx": 8, "color": INK},
                "encoding": {"x": {**x, "field": "high"}, "text": {"field": "label"}},
            },
        ],
    }
    return Chart(cases.capitalized(namer.work(group[0])), spec, half=True)

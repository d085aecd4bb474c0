"""Speed against digits, with the peers, and which peers were wrong."""

from __future__ import annotations

from linbench.harness.record import Record
from linbench.report import cases
from linbench.report.model import Chart, Section, Table
from linbench.report.ranking import median
from linbench.report.units import count, format_digits, format_seconds, listing
from linbench.report.vega import INK, interval, series_colour, time_axis, tooltip
from linbench.runs.run import Run

BEST_STYLES = ("tuned", "user", "peer")


def _peers(run: Run) -> list[Record]:
    return [record for record in cases.outside_studies(run.records) if record.is_peer]


def peer_findings(run: Run) -> list[str]:
    wrong = sorted((r for r in _peers(run) if r.verdict == "disagree"), key=lambda r: r.digits or 0)
    if not wrong:
        return []
    namer = cases.Namer(run.records)
    # Each peer is told once, under the data that it got most wrong.
    worst = [same[0] for same in cases.grouped(wrong, lambda r: r.series).values()]
    told = []
    for data, same in cases.grouped(worst, namer.data).items():
        span = dict.fromkeys(format_digits(r.digits or 0) for r in (same[0], same[-1]))
        told.append(f"{listing([r.series for r in same])} ({' to '.join(span)} digits on {data})")
    return [f"Wrong peers: {'; '.join(told)}."]


def _telling_fields(run: Run) -> list[list[Record]]:
    """For each method and host, the largest work with peers, and the one that most got wrong."""
    scored = [
        r
        for r in cases.outside_studies(run.records)
        if r.seconds and r.digits is not None and (r.suite == "race" or r.style in BEST_STYLES)
    ]
    groups = cases.grouped(cases.by_method(scored), lambda r: (r.group, r.host)).values()
    fields = [group for group in groups if any(record.is_peer for record in group)]
    fields = [field for field in fields if len(field) > 2] or fields  # a pair is only a ratio

    def wrong(field: list[Record]) -> int:
        return sum(record.verdict == "disagree" for record in field)

    chosen = []
    for kind in dict.fromkeys((field[0].method, field[0].host) for field in fields):
        same = [field for field in fields if (field[0].method, field[0].host) == kind]
        largest = max(same, key=lambda field: (field[0].rows, len(field)))
        hardest = max(same, key=wrong)
        chosen += [largest, hardest] if wrong(hardest) > wrong(largest) else [largest]
    return chosen


def peers_section(run: Run) -> Section:
    peers = _peers(run)
    section = Section("Speed against digits")
    namer = cases.Namer(run.records)
    section.charts = [_speed_and_digits(field, namer) for field in _telling_fields(run)]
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
    columns = ["Peer", "Work", "Verdict", "Digits", "Time", "Reason"]
    section.tables = [Table(title, columns, rows, folded=True)]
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
    room_for_labels = max(times) * max(max(times) / min(times), 4) ** 0.5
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
            {"encoding": {"color": colour}, "layer": [interval("x", x)]},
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

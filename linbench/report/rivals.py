"""linbench's solvers against what a user would call instead: speed and digits, losses included."""

from __future__ import annotations

from linbench.harness.record import Record
from linbench.report import cases, names, vega
from linbench.report.model import Chart, Cited, Section, Table
from linbench.report.ranking import against, median
from linbench.report.units import MISSING, format_digits, format_seconds

ABOUT = (
    "linbench's tuned solver in each framework, against the fastest other routine that gave "
    "a usable answer: one that agrees with the reference, or whose loss is within a millionth of "
    "the least, though its parameters are wrong. Correct digits are in brackets. Not every routine "
    "ran on every table: a routine's link lists those that did. scikit-learn's SGD estimators for "
    "linear models step a row at a time, whatever the batch."
)
CROSS = "M-1,-1L1,1M1,-1L-1,1"


def fastest_usable(records: list[Record]) -> Record | None:
    return min((r for r in records if r.seconds and r.is_usable), key=median, default=None)


def rivals_section(records: list[Record]) -> Section:
    task = names.Tasks(records)
    entrants = [r for r in cases.outside_studies(records) if r.style in ("tuned", "user", "peer")]
    groups = cases.grouped(cases.in_order(entrants), lambda r: (r.group, r.host)).values()
    fields = [group for group in groups if any(r.is_peer and r.seconds for r in group)]
    if not fields:
        return Section("")
    frameworks = cases.frameworks(r for field in fields for r in cases.without_peers(field))
    columns = ["Model", "Data (rows × features)", "Fastest other routine", *frameworks]
    large = [field for field in fields if field[0].suite == "race"]
    parts = {
        "Data chosen to test speed": large,
        "Data chosen to test agreement": [f for f in fields if f not in large],
    }
    tables = [
        Table(title, columns, [row for field in part if (row := _row(field, frameworks, task))])
        for title, part in parts.items()
    ]
    charts = [_chart(field, task) for field in _telling(fields)]
    tables.append(_wrong(entrants))
    return Section("How does it compare with other libraries?", [ABOUT], charts, tables)


def _row(field: list[Record], frameworks: list[str], task: names.Tasks) -> list[str]:
    rival = fastest_usable([record for record in field if record.is_peer])
    if rival is None:
        return []
    cells = {
        names.framework(r): Cited(f"{against(r, rival)} ({format_digits(r.digits)})", [r, rival])
        if r.seconds and r.verdict == "agree"
        else Cited(r.verdict, [r])
        for r in cases.without_peers(field)
    }
    theirs = (
        f"{names.framework(rival)}, {format_seconds(rival.seconds)} ({format_digits(rival.digits)})"
    )
    theirs += ", wrong parameters" if rival.verdict == "disagree" else ""
    data = names.joined(names.data(rival), names.schedule(rival))
    return [task(rival), data, Cited(theirs, field), *(cells.get(f, MISSING) for f in frameworks)]


def _wrong(records: list[Record]) -> Table:
    """Each routine once, with the data that it got most wrong."""
    wrong = sorted(
        (r for r in records if r.is_peer and r.verdict == "disagree"), key=lambda r: r.digits or 0
    )
    rows = [
        [name, names.data(same[0]), Cited(format_digits(same[0].digits or 0), same)]
        for name, same in cases.grouped(wrong, names.framework).items()
    ]
    title = "Routines that lost more digits than the problem explains"
    return Table(title, ["Routine", "At worst, on", "Correct digits"], rows)


def _telling(fields: list[list[Record]]) -> list[list[Record]]:
    """For each method and host, the largest work, and the one that most routines got wrong."""

    def wrong(field: list[Record]) -> int:
        return sum(record.verdict == "disagree" for record in field)

    fields = [field for field in fields if len(field) > 2] or fields  # a pair is only a ratio
    chosen = []
    for kind in dict.fromkeys((field[0].method, field[0].host) for field in fields):
        same = [field for field in fields if (field[0].method, field[0].host) == kind]
        largest, hardest = max(same, key=lambda f: (f[0].rows, len(f))), max(same, key=wrong)
        chosen += [largest, hardest] if wrong(hardest) > wrong(largest) else [largest]
    return chosen


def _chart(field: list[Record], task: names.Tasks) -> Chart:
    """A row a solver: on a scatter plot the right answers would all crowd at 15 digits."""
    timed = sorted((record for record in field if record.seconds), key=median)
    points = [
        vega.timing_point(r)
        | {
            "label": f"{format_digits(r.digits)} digits",
            "shape": "circle" if r.verdict == "agree" else CROSS,
        }
        for r in timed
    ]
    times = vega.extent(points)
    room_for_labels = max(times) * max(max(times) / min(times), 4) ** 0.5
    x = vega.time_axis("value", "time of a fit", [*times, room_for_labels])
    colour = vega.framework_marks(map(names.framework, timed))["color"] | {"legend": None}
    shape = {"field": "shape", "type": "nominal", "scale": None}
    spec = {
        "data": {"values": points},
        "height": 22 * len(timed) + 50,
        "encoding": {
            "y": {"field": "framework", "type": "nominal", "title": None, "sort": None},
            "tooltip": vega.tooltip(*vega.TIMING_TOOLTIP),
        },
        "layer": [
            {"encoding": {"color": colour}, "layer": [vega.interval("x", x)]},
            {
                "mark": {"type": "point", "size": 60, "opacity": 1},
                "encoding": {"x": x, "color": colour, "fill": colour, "shape": shape},
            },
            {
                "mark": {"type": "text", "align": "left", "dx": 8, "color": vega.INK},
                "encoding": {"x": x | {"field": "high"}, "text": {"field": "label"}},
            },
        ],
    }
    caption = "Other libraries are grey. A cross did not agree with the reference."
    return Chart(f"{task(timed[0])}, on {names.data(timed[0])}", spec, caption, half=True)

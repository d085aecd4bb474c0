"""The agreement matrix, and every case that did not simply agree."""

from __future__ import annotations

import math
from collections import Counter

from linbench.harness.record import Record
from linbench.report import cases
from linbench.report.model import Chart, Section, Table
from linbench.report.units import format_digits, format_number, listing
from linbench.report.vega import INK, tooltip
from linbench.runs.run import Run

WORST_FIRST = ("disagree", "failed", "inconclusive", "diverged", "unavailable", "agree")
SYMBOLS = {"disagree": "×", "failed": "!", "inconclusive": "?", "diverged": "∞", "unavailable": "–"}
FILLS = {"disagree": "#B42318", "failed": "#B42318", "inconclusive": "#FBE3A1"}
NEUTRAL_FILL = "#E5E7EB"
MOST_COLUMNS = 12  # more would not fit a phone


def agreement_section(run: Run) -> Section:
    ours = cases.without_peers(run.records)
    fits = [r for r in cases.outside_studies(ours) if r.method != "vector_add"]
    shown = [r for r in fits if r.suite in ("agreement", "ladder")] or fits
    panels = cases.grouped(
        cases.by_method(shown), lambda r: (cases.method_name(r), r.dtype)
    ).values()
    section = Section("Agreement", charts=[c for panel in panels for c in _matrices(panel)])
    if section.charts:
        section.paragraphs.append(
            "Correct digits of the fitted parameters, against a reference that shares no code with "
            "the solvers. float64 holds about 16 digits and float32 about 7. A cell that stands "
            "for several cases shows the worst."
        )
    section.tables = [_exceptions(ours), _notes(run.records)]
    return section


def _matrices(panel: list[Record]) -> list[Chart]:
    datasets = list(dict.fromkeys(map(cases.short_data_name, panel)))
    pages = [datasets[i : i + MOST_COLUMNS] for i in range(0, len(datasets), MOST_COLUMNS)]
    return [_matrix([r for r in panel if cases.short_data_name(r) in page], page) for page in pages]


def _matrix(panel: list[Record], datasets: list[str]) -> Chart:
    cells = cases.grouped(
        cases.in_order(panel), lambda r: (cases.solver_name(r), cases.short_data_name(r))
    )
    worst = [
        min(cell, key=lambda r: (WORST_FIRST.index(r.verdict), r.digits or 0))
        for cell in cells.values()
    ]
    solvers = list(dict.fromkeys(solver for solver, _ in cells))
    shade = {"domain": [0, 16], "range": ["#F7FAFC", "#A9CBE3"]}
    fill = {"field": "shade", "type": "quantitative", "scale": shade, "legend": None}
    spec = {
        "data": {"values": [_cell(record) for record in worst]},
        "height": 18 * len(solvers) + 80,
        "encoding": {
            "x": {
                "field": "data",
                "type": "nominal",
                "title": None,
                "scale": {"domain": datasets},
                "axis": {"orient": "top", "labelAngle": -50, "labelLimit": 90},
            },
            "y": {
                "field": "solver",
                "type": "nominal",
                "title": None,
                "scale": {"domain": solvers},
            },
            "tooltip": tooltip("solver", "data", "size", "verdict", "digits", "allowed", "host"),
        },
        "layer": [
            {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"color": fill}},
            {
                "transform": [{"filter": {"not": {"field": "verdict", "equal": "agree"}}}],
                "mark": {"type": "rect", "stroke": "white"},
                "encoding": {"color": {"field": "fill", "type": "nominal", "scale": None}},
            },
            {
                "mark": {"type": "text", "fontSize": 11},
                "encoding": {
                    "text": {"field": "text"},
                    "color": {"field": "ink", "type": "nominal", "scale": None},
                },
            },
        ],
        "resolve": {"scale": {"color": "independent"}},
        "config": {"axis": {"domain": False, "ticks": False, "labelPadding": 5}},
    }
    present = {record.verdict for record in worst}
    key = ", ".join(f"{sign} {verdict}" for verdict, sign in SYMBOLS.items() if verdict in present)
    title = f"{cases.capitalized(cases.method_name(panel[0]))}, {panel[0].dtype}: correct digits"
    return Chart(title, spec, f"Key: {key}." if key else "", half=True)


def _cell(record: Record) -> dict[str, object]:
    return {
        "solver": cases.solver_name(record),
        "data": cases.short_data_name(record),
        "size": cases.shape(record),
        "verdict": record.verdict,
        "digits": format_digits(record.digits),
        "allowed": f"relative error {format_number(record.tolerance)}",
        "host": record.host,
        "shade": record.digits or 0,
        "text": SYMBOLS.get(record.verdict, str(math.floor(record.digits or 0))),
        "fill": FILLS.get(record.verdict, NEUTRAL_FILL),
        "ink": "white" if record.is_problem else INK,
    }


def _distinct(names: list[str]) -> str:
    return listing(list(dict.fromkeys(names)), most=3)


def _exceptions(records: list[Record]) -> Table:
    """A row for each reason, so that a missing framework takes one line and not a hundred."""
    namer = cases.Namer(records)
    others = [record for record in records if record.verdict != "agree"]
    others.sort(key=lambda r: WORST_FIRST.index(r.verdict))

    def cause(r: Record) -> tuple[str, str]:
        expected = r.verdict == "diverged"  # the reason gives only the epoch
        return r.verdict, "The reference diverges too." if expected else r.reason

    rows = [
        [
            _distinct([cases.solver_name(r) for r in cases.in_order(same)]),
            verdict,
            f"{len(same):,}",
            _distinct([f"{namer.data(r)} ({namer.method(r)})" for r in same]),
            reason if len(reason) <= 400 else f"{reason[:150]} … {reason[-250:]}",
        ]
        for (verdict, reason), same in cases.grouped(others, cause).items()
    ]
    tally = Counter(record.verdict for record in others)
    title = f"Other verdicts: {', '.join(f'{n:,} {verdict}' for verdict, n in tally.items())}"
    serious = any(r.is_problem or r.verdict == "unavailable" for r in others)
    return Table(title, ["Solver", "Verdict", "Cases", "Data", "Reason"], rows, folded=not serious)


def _notes(records: list[Record]) -> Table:
    noted = cases.grouped(cases.in_order(r for r in records if r.note), lambda r: r.note)
    rows = [
        [_distinct([cases.solver_name(r) for r in same]), f"{len(same):,}", note]
        for note, same in noted.items()
    ]
    return Table("Declared differences from the shared rules", ["Solver", "Cases", "Note"], rows)

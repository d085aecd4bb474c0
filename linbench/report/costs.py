"""Where the time goes: import, transfer, compilation and steady state, and memory."""

from __future__ import annotations

import math
from typing import Any

from linbench.harness.record import Record
from linbench.report import cases
from linbench.report.model import Chart, Section, Table
from linbench.report.ranking import comparable, median, ranked, time_of
from linbench.report.sizes import podiums
from linbench.report.units import (
    count,
    format_bytes,
    format_digits,
    format_interval,
    format_seconds,
)
from linbench.report.vega import POINT, series_marks, series_order, time_axis, tooltip
from linbench.runs.run import Run, Worker
from linbench.solvers.registry import BUILT_IN, DEFAULT_BACKEND, registration

PHASES = ("import", "transfer", "compile", "steady")
COMPILING_BACKENDS = [name for name, entry in BUILT_IN.items() if entry.compiles]


def _largest_groups(run: Run) -> list[list[Record]]:
    return [cases.in_order(panel[-1].leaders + panel[-1].behind) for panel in podiums(run.records)]


def compile_seconds(record: Record, records: list[Record]) -> float:
    """The most that a first call of this solver cost beyond its slowest steady call.

    Numba compiles once in a process, so the case that paid may be another than `record`.
    """

    def solver(r: Record) -> tuple[str, ...]:
        return r.host, r.series, r.style, cases.method_name(r), r.dtype

    same = [r for r in ranked(records) if solver(r) == solver(record)]
    return max(0.0, *((r.first_seconds or 0) - max([median(r), *r.samples]) for r in same))


def compile_findings(run: Run) -> list[str]:
    """For SGD where the run has it, on the most data where a solver met its baseline."""
    namer = cases.Namer(run.records)
    pairs = [
        (record, baseline)
        for group in comparable(cases.in_order(cases.in_main_dtype(ranked(run.records))))
        for record in group
        if record.backend in COMPILING_BACKENDS and record.style == "tuned" and record.first_seconds
        if (baseline := _uncompiled(record, group))
    ]
    pairs.sort(key=lambda pair: (cases.method_name(pair[0]) == "SGD", cases.size(pair[0])))
    if not pairs:
        return []
    work = namer.method(pairs[-1][0])
    largest = {pair[0].series: pair for pair in pairs if namer.method(pair[0]) == work}
    told = [_payoff(*largest[series], run) for series in series_order(largest)]
    return [f"Compilation ({work}): {'; '.join(told)}."]


def _uncompiled(record: Record, group: list[Record]) -> Record | None:
    """Its own backend's vectorized code or, if that has none, tuned NumPy."""
    has_own = "vectorized" in registration(record.backend).styles
    wanted = (record.series, "vectorized") if has_own else (DEFAULT_BACKEND, "tuned")
    return next((r for r in group if (r.series, r.style) == wanted), None)


def _payoff(record: Record, baseline: Record, run: Run) -> str:
    cost = compile_seconds(record, run.records)
    outcome = "shows no gain"
    if time_of(record).below(time_of(baseline)):
        fits = max(1, math.ceil(cost / (median(baseline) - median(record))))
        outcome = f"pays off after {count(fits, 'fit')}"
    return (
        f"{record.series}'s {format_seconds(cost)} {outcome} "
        f"against {cases.solver_name(baseline)} at {cases.shape(record)}"
    )


def costs_section(run: Run) -> Section:
    namer = cases.Namer(run.records)
    section = Section("Where the time goes")
    section.charts = [_phases(group, run, namer) for group in _largest_groups(run)]
    if section.charts:
        section.paragraphs.append(
            "Import is paid once in a process and transfer once for a data set. Compile is the "
            "most that a solver's first call cost beyond a steady one at any size, which is only "
            "warming up where nothing is compiled. "
            "Steady is the time of every later fit."
        )
    timed = [r for r in cases.outside_studies(run.records) if r.seconds]
    large = [r for r in timed if r.suite in ("sizes", "race")] or timed
    section.tables = [_details(large, namer)]
    return section


def _import_seconds(record: Record, workers: list[Worker]) -> float | None:
    own = (record.host, record.backend, record.env, record.device)
    matches = (
        w for w in workers if (w["host"], w["backend"], w.get("env", ""), w["device"]) == own
    )
    return next((worker.get("import_seconds") for worker in matches), None)


def _phases(group: list[Record], run: Run, namer: cases.Namer) -> Chart:
    points: list[dict[str, Any]] = []
    for record in group:
        imported = _import_seconds(record, run.info.workers)
        compiled = compile_seconds(record, run.records)
        times = (imported, record.transfer_seconds, compiled, record.seconds)
        points += [
            {"series": record.series, "phase": phase, "seconds": t, "time": format_seconds(t)}
            for phase, t in zip(PHASES, times, strict=True)
            if t
        ]
    series = series_order(record.series for record in group)
    phases = [phase for phase in PHASES if any(point["phase"] == phase for point in points)]
    spec = {
        "data": {"values": points},
        "mark": POINT,
        "encoding": {
            "x": time_axis("seconds", "time", (point["seconds"] for point in points)),
            "y": {
                "field": "phase",
                "type": "nominal",
                "title": None,
                "scale": {"domain": phases, "padding": 0},
                "axis": {"grid": True, "tickBand": "extent"},
            },
            "yOffset": {
                "field": "series",
                "type": "nominal",
                "scale": {"domain": series, "paddingOuter": 1},
            },
            **series_marks(series),
            "tooltip": tooltip("series", "phase", "time"),
        },
    }
    return Chart(cases.capitalized(namer.work(group[0])), spec, half=True)


def _details(records: list[Record], namer: cases.Namer) -> Table:
    columns = ["Work", "Solver", "Steady", "95% interval", "First call", "Memory", "Digits"]
    on_gpu = any(record.device_peak_bytes for record in records)
    groups = cases.grouped(cases.by_method(records), lambda r: (r.group, r.host)).values()
    rows = [
        [
            namer.work(r),
            cases.solver_name(r),
            format_seconds(r.seconds),
            format_interval(r.low, r.high),
            format_seconds(r.first_seconds),
            format_bytes(r.peak_bytes),
            format_digits(r.digits),
            *[format_bytes(r.device_peak_bytes)] * on_gpu,
            r.verdict,
            ", ".join(r.techniques),
        ]
        for group in groups
        for r in sorted(group, key=median)
    ]
    columns += [*["GPU memory"] * on_gpu, "Verdict", "Techniques"]
    return Table("Times, peak memory and techniques by case", columns, rows, folded=True)

"""What each way of writing the same computation costs, against vectorized code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from linbench.harness.record import Record
from linbench.report import cases, names, vega
from linbench.report.model import Chart, Cited, Section, Table
from linbench.report.ranking import against, comparable, ranked, time_of
from linbench.report.units import MISSING

TITLE = "What each way of writing it costs, against vectorized code in the same framework"
STYLES = ("loop", "autograd", "module", "tuned")
ABOUT = (
    "Vectorized code is plain array expressions with a hand-derived gradient. The high-level API "
    "is the framework's own layers and optimizers. A loop runs on only as many rows as its "
    "framework can afford."
)
COMPILED = "JAX's autograd and high-level API can beat its vectorized code, as they are compiled."


@dataclass(frozen=True)
class Price:
    styled: Record
    vectorized: Record


def prices(records: list[Record]) -> dict[str, list[Price]]:
    """By task: each framework's price of each style, on one data set for them all."""
    task, found = names.Tasks(records), defaultdict(list)
    for group in comparable(cases.in_order(records)):
        plain = {r.series: r for r in group if r.style == "vectorized"}
        for r in group:
            if r.style in STYLES and r.series in plain:
                found[task(r), r.style, r.dataset].append(Price(r, plain[r.series]))
    chosen: dict[tuple[str, str], list[Price]] = {}
    for (name, style, _), same in found.items():
        by_rows = sorted(same, key=lambda price: price.styled.rows)
        largest = list({price.styled.series: price for price in by_rows}.values())
        chosen[name, style] = max(chosen.get((name, style), largest), largest, key=_weight)
    by_task: dict[str, list[Price]] = defaultdict(list)
    for (name, _), same in chosen.items():
        by_task[name] += same
    return by_task


def _weight(found: list[Price]) -> tuple[int, int]:
    return len(found), min(price.styled.rows for price in found)


def styles_table(records: list[Record]) -> Table:
    """For the first screen: SGD where the run has it, on the first model and on a network."""
    by_task = prices(cases.in_main_dtype(records))
    leads = {name: found[0].styled for name, found in by_task.items()}
    chosen = [name for name, r in leads.items() if r.method == "sgd"] or list(by_task)
    networks = [name for name in chosen if "model" in leads[name].settings]
    shown = {name: by_task[name] for name in (*chosen[:1], *networks[:1])}
    return _table(shown, ("loop", "autograd", "module"))


def styles_section(records: list[Record]) -> Section:
    if any(record.suite == "study:loop" for record in records):  # which has the vectors' sum
        records = [record for record in records if record.method != "vector_add"]
    by_task = prices(records)
    if not by_task:
        return Section("")
    charts = [
        _chart(name, found) for name, found in by_task.items() if found[0].styled.method == "sgd"
    ]
    table = _table(by_task, STYLES)
    title = "What do loops, autograd and high-level APIs cost?"
    return Section(title, [ABOUT, *compiled_note(records)], charts, [table])


def compiled_note(records: list[Record]) -> list[str]:
    styles = {record.style for record in ranked(records) if record.backend == "jax"}
    return [COMPILED] if {"vectorized", "autograd"} <= styles else []


def _table(by_task: dict[str, list[Price]], styles: Sequence[str]) -> Table:
    frameworks = cases.frameworks(price.styled for found in by_task.values() for price in found)
    rows = []
    for task, found in by_task.items():
        for style in styles:
            own = [price for price in found if price.styled.style == style]
            cells = {
                names.framework(p.styled): Cited(
                    against(p.styled, p.vectorized), [p.styled, p.vectorized]
                )
                for p in own
            }
            if own:
                data = _data([price.styled for price in own])
                rows.append(
                    [
                        task,
                        names.STYLES.get(style, style),
                        data,
                        *(cells.get(f, MISSING) for f in frameworks),
                    ]
                )
    return Table(TITLE, ["Model", "Written with", "Data (rows × features)", *frameworks], rows)


def _data(records: list[Record]) -> str:
    """Loops share a data set, but not a row count."""
    least, most = (pick(records, key=lambda r: r.rows) for pick in (min, max))
    cut = f"cut to as few as {least.rows:,} rows" if least.rows < most.rows else ""
    return names.joined(names.data(most), cut)


def _chart(task: str, found: list[Price]) -> Chart:
    points = {}
    for price in found:
        ratio = time_of(price.styled).over(time_of(price.vectorized))
        low, high = (ratio.low, ratio.high) if ratio.low else (ratio.value, ratio.value)
        figures = {"value": ratio.value, "low": low, "high": high}
        told = {"against vectorized": against(price.styled, price.vectorized)}
        points[price.styled.key] = vega.timing_point(price.styled) | figures | told
        unit = dict.fromkeys(figures, 1) | {"against vectorized": "the same"}
        points[price.styled.series] = vega.timing_point(price.vectorized) | unit
    values = list(points.values())
    y = vega.log_axis("value", "times as long as vectorized", vega.extent(values), ",~r")
    spec = vega.style_points(values, y, ["against vectorized"])
    return Chart(f"{task}: the cost of each style", spec, "The table names the data.", half=True)

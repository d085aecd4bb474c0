"""Which framework is fastest, by model and size."""

from __future__ import annotations

from linbench.harness.record import Record
from linbench.report import cases, names, vega
from linbench.report.model import Chart, Cited, Section, Table
from linbench.report.ranking import Podium, against, comparable, has_interval, ranked
from linbench.report.units import MISSING, count, format_ratio, format_seconds, listing

COLUMNS = ["Model", "Data (rows × features)", "Fastest", "Time", "Next"]
USUAL_SUITES = ("sizes", "agreement")  # the others count only where a run has neither
ABOUT = (
    "Each framework's tuned code, the fastest way we know to write the fit in it, once it is "
    "imported and compiled. Frameworks tie where their 95% intervals overlap."
)
MERGED_STEPS = (
    "For linear regression, tuned SGD may merge several steps into one matrix product. No other "
    "model allows that, so a neural network's times say more about training in general."
)


def contests(records: list[Record]) -> list[list[list[Record]]]:
    """For each model, method, dtype and host: the tuned cases at each size, smallest first.

    A model that was not timed at several sizes has the one data set on which most took part.
    """
    tuned = [r for r in cases.in_order(ranked(records)) if r.style in ("tuned", "user")]
    hosts = {r.host for r in tuned if r.suite in USUAL_SUITES}
    tuned = [r for r in tuned if r.suite in USUAL_SUITES or r.host not in hosts]
    found = []
    for panel in cases.grouped(
        tuned, lambda r: (names.model(r), r.method, r.dtype, r.host)
    ).values():
        sized = comparable(r for r in panel if r.suite == "sizes")
        best = max(comparable(panel), key=lambda group: (len(group), cases.size(group[0])))
        found.append(sorted(sized, key=lambda group: cases.size(group[0])) or [best])
    return found


def fastest_table(records: list[Record]) -> Table:
    """For the first screen: only the smallest and the largest size."""
    task = names.Tasks(records)
    ends = [sizes[:: max(1, len(sizes) - 1)] for sizes in contests(cases.in_main_dtype(records))]
    groups = [group for sizes in ends for group in sizes]
    rows = [_row(group, task) for group in groups]
    if any(len(group) > 1 for group in groups):
        return Table("The fastest framework, each with its best code", COLUMNS, rows)
    return Table("The time of a fit", [*COLUMNS[:2], "Framework", "Time"], [r[:4] for r in rows])


def fastest_section(records: list[Record]) -> Section:
    task, panels = names.Tasks(records), contests(records)
    if not panels:
        return Section("")
    merges = any("composed steps" in r.techniques for r in cases.outside_studies(records))
    paragraphs = [ABOUT, MERGED_STEPS] if merges else [ABOUT]
    rows = [_row(group, task) for sizes in panels for group in sizes]
    return Section(
        "Which framework is fastest?",
        paragraphs,
        [_chart(sizes, panels, task) for sizes in panels if len(sizes) > 1],
        [Table("The fastest at every size", COLUMNS, rows)],
    )


def _row(group: list[Record], task: names.Tasks) -> list[str]:
    podium, following = Podium.of(group), MISSING
    leaders = cases.frameworks(podium.leaders)
    if podium.behind:
        following = f"{names.framework(podium.behind[0])}, {format_ratio(podium.margin)} slower"
    winner = leaders[0] if len(leaders) == 1 else f"tie: {listing(leaders)}"
    if len(leaders) > 1 and not all(map(has_interval, podium.leaders)):
        winner = f"perhaps {names.framework(podium.best)}: too few rounds"
    return [
        task(podium.best),
        names.joined(names.data(podium.best), names.schedule(podium.best)),
        Cited(winner, group),
        Cited(format_seconds(podium.best.seconds), [podium.best]),
        Cited(following, [podium.best, *podium.behind[:1]]) if podium.behind else following,
    ]


def environment_findings(records: list[Record]) -> list[str]:
    """Each `--env` against the same framework in the first one, at the largest size."""
    task, sentences = names.Tasks(records), list[str]()
    for *_, group in contests(cases.in_main_dtype(records)):
        for same in cases.grouped(group, lambda r: (r.backend, r.device)).values():
            first, *others = sorted(same, key=lambda r: r.env)
            for other in others:
                pair = f"{names.framework(other)} against {names.framework(first)}"
                text = f"{task(other)}, on {names.data(other)}: {pair}, {against(other, first)}."
                sentences.append(Cited(text, [first, other]))
    return sentences


def _chart(sizes: list[list[Record]], panels: list[list[list[Record]]], task: names.Tasks) -> Chart:
    """Every host's chart of a task has the same axes, so that they can be read side by side."""
    first = sizes[0][0]
    alike = [r for panel in panels for group in panel for r in group if r.suite == "sizes"]
    alike = [r for r in alike if (r.method, r.dtype) == (first.method, first.dtype)]
    x = vega.log_axis("rows", "rows", (r.rows for r in alike), "~s")
    y = vega.time_axis("value", "time of a fit", vega.extent(list(map(vega.timing_point, alike))))
    points = [vega.timing_point(record) for group in sizes for record in group]
    title = names.joined(task(first), count(first.features, "feature"), names.schedule(first))
    return Chart(title, vega.framework_lines(points, x, y), half=True)

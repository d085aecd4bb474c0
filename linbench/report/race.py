"""linbench.fit against its speed targets, with the hardware's limit beside them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from statistics import geometric_mean

from linbench.harness.record import Record
from linbench.report import cases
from linbench.report.model import OPEN_ROWS, Section, Table
from linbench.report.ranking import Estimate, median, ranked, ratio_range, time_of
from linbench.report.units import (
    MISSING,
    count,
    format_bytes,
    format_digits,
    format_flops,
    format_ratio,
    format_seconds,
)
from linbench.runs.run import Limits, Run

ITEM_BYTES = {"float64": 8, "float32": 4}
OUTCOMES = ("missed", "too close to call", "not measured", "met")


@dataclass(frozen=True)
class Race:
    ours: Record
    against: str
    target: float
    rival: Record | None  # the fastest of the rivals with a usable answer
    floor: float | None = None  # where the rival is the hardware's limit
    mean_target: float | None = None  # for the geometric mean of all such races

    @property
    def speed_up(self) -> Estimate | None:
        if not ranked([self.ours]):
            return None
        if self.floor:
            return Estimate(self.floor, self.floor, self.floor).over(time_of(self.ours))
        return time_of(self.rival).over(time_of(self.ours)) if self.rival else None

    @property
    def outcome(self) -> str:
        if self.speed_up is None:
            return "not measured"
        if self.speed_up.low >= self.target:
            return "met"
        return "missed" if self.speed_up.high < self.target else "too close to call"


def races(run: Run) -> list[Race]:
    found = []
    entrants = cases.by_method(record for record in run.records if record.suite == "race")
    for group in cases.grouped(entrants, lambda r: (r.group, r.host)).values():
        usable = [record for record in group if record.seconds and record.is_usable]
        for ours in cases.in_order(group):
            for target in ours.tags.get("targets", []):
                rivals = [r for r in usable if f"{r.backend}/{r.style}" in target["rivals"]]
                # An environment's solver races that environment's rivals, if it has any.
                rivals = [r for r in rivals if r.env == ours.env] or rivals
                rival = min(rivals, key=median, default=None)
                floor = floor_seconds(ours, run.info.limits) if target.get("limit") else None
                aims = target["against"], target["ratio"]
                found.append(Race(ours, *aims, rival, floor, target.get("mean")))
    return found


def floor_seconds(record: Record, limits: list[Limits]) -> float | None:
    """The time to read the data or to do the arithmetic, whichever is longer.

    The closed form reads once and forms half of X'X. An SGD epoch reads once and makes two
    matrix-vector products.
    """
    place = (record.host, record.device, record.dtype)
    limit = next((m for m in limits if (m["host"], m["device"], m["dtype"]) == place), None)
    if limit is None:
        return None
    columns = record.features + 1
    if "model" in record.settings:  # a row meets each weight of the first layer twice, at least
        passes, flops_a_value = record.epochs or 1, 4 * record.settings["model"]["hidden"][0]
    elif record.method == "sgd":
        passes, flops_a_value = record.epochs or 1, 4
    else:
        columns += record.settings.get("targets", 1) - 1
        passes, flops_a_value = 1, columns / (2 if "mixed precision" in record.techniques else 1)
    seconds_a_value: float = max(
        ITEM_BYTES[record.dtype] / limit["bytes_per_second"],
        flops_a_value / limit["flops_per_second"],
    )
    return passes * record.rows * columns * seconds_a_value


def race_findings(run: Run) -> list[str]:
    found = races(run)
    if not any(race.speed_up for race in found):
        return []
    outcomes = [race.outcome for race in found]
    rest = [f"{outcomes.count(o)} {o}" for o in OUTCOMES if o != "met" and o in outcomes]
    tally = cases.joined(f"{outcomes.count('met')} of {len(found)} met", *rest)
    namer = cases.Namer(run.records)
    wins = [
        (race.ours, race.rival, race.speed_up.value)
        for race in found
        if race.rival and race.rival.is_peer and race.speed_up and race.speed_up.low > 1
    ]
    examples = {}  # the first of each method, not the most flattering
    for ours, rival, ratio in reversed(wins):
        examples[ours.method] = (
            f" linbench.fit on {ours.series} is {format_ratio(ratio)} as fast as {rival.series}"
            f" ({namer.method(ours)}, {namer.data(ours)})."
        )
    return [f"Speed targets: {tally}.{''.join(reversed(examples.values()))}"]


def race_section(run: Run) -> Section:
    found = races(run)
    section = Section("Against what you would call instead")
    if not found:
        return section
    limits = run.info.limits
    section.paragraphs.append(
        "How many times as fast our tuned solver is as the fastest rival with a usable answer: "
        "one that agrees with the reference, or a closed form whose loss is within a millionth "
        "of the least, with coefficients of the right size. "
        "A target counts as met or missed only if the whole interval is on one side of it."
    )
    if limits:
        several = len({limit["host"] for limit in limits}) > 1
        measured = "; ".join(
            f"{format_bytes(limit['bytes_per_second'])}/s and "
            f"{format_flops(limit['flops_per_second'])} "
            f"({cases.joined(limit['host'] * several, limit['device'], limit['dtype'])})"
            for limit in limits
        )
        section.paragraphs.append(
            "The limit is the time to read the data or to do the arithmetic, whichever is longer, "
            f"at the measured memory bandwidth and matrix rate: {measured}."
        )
    section.paragraphs += _geometric_means(found)
    namer = cases.Namer(run.records)
    columns = ["Work", "Speed-up", "Target", "Result", "Against", "Interval"]
    columns += ["Ours", "Digits", "Rival", "Its time", "Its digits", "Limit"]
    short = [race for race in found if race.outcome != "met"]
    met = [race for race in found if race.outcome == "met"]
    parts = {count(len(found), "target"): found}
    if len(found) > OPEN_ROWS:  # a long table is folded, and must not hide a miss
        parts = {f"{len(short)} not shown to be met": short, f"{len(met)} met": met}
    section.tables = [
        Table(title, columns, [_row(race, limits, namer) for race in part])
        for title, part in parts.items()
    ]
    return section


def _geometric_means(found: list[Race]) -> list[str]:
    ratios = defaultdict(list)
    for race in found:
        if race.mean_target and race.speed_up:
            ratios[race.ours.series, race.against, race.mean_target].append(race.speed_up.value)
    return [
        f"Over {count(len(values), 'table')}, {series} is {format_ratio(geometric_mean(values))} "
        f"as fast as {against} in the geometric mean; the target is {format_ratio(target)}."
        for (series, against, target), values in ratios.items()
    ]


def _row(race: Race, limits: list[Limits], namer: cases.Namer) -> list[str]:
    speed_up = race.speed_up
    return [
        f"{race.ours.series} {namer.work(race.ours)}",
        format_ratio(speed_up.value) if speed_up else MISSING,
        format_ratio(race.target),
        race.outcome,
        race.against,
        ratio_range(speed_up) if speed_up else MISSING,
        format_seconds(race.ours.seconds),
        format_digits(race.ours.digits),
        cases.solver_name(race.rival) if race.rival else MISSING,
        format_seconds(race.rival.seconds if race.rival else None),
        format_digits(race.rival.digits if race.rival else None),
        format_seconds(floor_seconds(race.ours, limits)),
    ]

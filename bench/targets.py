"""The project's speed targets, judged on a run: `python -m linbench.bench.targets RUN`."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from linbench.harness.record import Record
from linbench.report import cases, names
from linbench.report.ranking import Estimate, ranked, time_of
from linbench.report.rivals import fastest_usable
from linbench.report.units import MISSING, format_ratio, format_seconds
from linbench.runs.run import Limits, Run
from linbench.runs.store import open_run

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
    entrants = cases.in_order(record for record in run.records if record.suite == "race")
    for group in cases.grouped(entrants, lambda r: (r.group, r.host)).values():
        for ours in group:
            for target in ours.tags.get("targets", []):
                rivals = [r for r in group if f"{r.backend}/{r.style}" in target["rivals"]]
                # An environment's solver races that environment's rivals, if it has any.
                own = fastest_usable([r for r in rivals if r.env == ours.env])
                rival = own or fastest_usable(rivals)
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


def target_lines(run: Run) -> list[str]:
    """A line for each target, the missed ones first; then any geometric means, and the tally."""
    found = sorted(races(run), key=lambda race: OUTCOMES.index(race.outcome))
    task, lines, means = names.Tasks(run.records), [], defaultdict(list)
    for race in found:
        ours, ratio = race.ours, race.speed_up
        speed = (
            f"{format_ratio(ratio.value)} ({ratio.low:.3g} to {ratio.high:.3g})"
            if ratio
            else MISSING
        )
        limit = format_seconds(floor_seconds(ours, run.info.limits))
        lines.append(
            f"{race.outcome}: {names.framework(ours)} is {speed} {race.against}, for a target of "
            f"{format_ratio(race.target)}. {task(ours)}, "
            f"{names.joined(names.data(ours), names.schedule(ours))}: "
            f"{format_seconds(ours.seconds)}, where the hardware's limit is {limit}"
        )
        if race.mean_target and ratio:
            means[names.framework(ours), race.against, race.mean_target].append(ratio.value)
    lines += [
        f"{name} is {format_ratio(geometric_mean(ratios))} {against} in the geometric mean of "
        f"{len(ratios)} tables, for a target of {format_ratio(target)}"
        for (name, against, target), ratios in means.items()
    ]
    tally = Counter(race.outcome for race in found)
    return [*lines, ", ".join(f"{n} {outcome}" for outcome, n in tally.items())] if found else []


if __name__ == "__main__":
    print(*target_lines(open_run(Path(sys.argv[1]))), sep="\n")

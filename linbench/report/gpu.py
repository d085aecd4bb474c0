"""From what size a GPU beats the CPU of the same machine."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from linbench.harness.record import Record
from linbench.harness.timing import median_interval
from linbench.report import cases, names
from linbench.report.fastest import contests
from linbench.report.model import Cited, Section, Table
from linbench.report.ranking import FEWEST_SAMPLES, Estimate, median, time_of
from linbench.report.units import MISSING, format_ratio, format_seconds


@dataclass(frozen=True)
class Duel:
    """The fastest GPU case and the fastest CPU case of one piece of work."""

    gpu: Record
    cpu: Record

    def speed_up(self, with_transfer: bool) -> Estimate | None:
        gpu = time_of(self.gpu)
        if with_transfer:
            if len(self.gpu.transfer_samples) < FEWEST_SAMPLES:
                return None
            rounds = zip(self.gpu.samples, self.gpu.transfer_samples, strict=False)
            gpu = Estimate(*median_interval([fit + transfer for fit, transfer in rounds]))
        return time_of(self.cpu).over(gpu)


def _duels(records: list[Record]) -> list[list[Duel]]:
    """For each method, dtype and host, a duel a size, smallest first."""
    panels = []
    for sizes in contests([record for record in records if not record.from_host]):
        by_device = [cases.grouped(group, lambda r: r.device) for group in sizes]
        both = [each for each in by_device if {"cuda", "cpu"} <= each.keys()]
        panels.append([Duel(min(e["cuda"], key=median), min(e["cpu"], key=median)) for e in both])
    return [duels for duels in panels if duels]


def _threshold(duels: list[Duel], with_transfer: bool) -> str:
    """The smallest size from which the GPU clearly wins at every larger one."""
    ratios = [(duel, ratio) for duel in duels if (ratio := duel.speed_up(with_transfer))]
    if not ratios:
        return "was not measured"
    won = list(takewhile(lambda pair: pair[1].low > 1, reversed(ratios)))
    if not won:
        return f"has no clear win at the largest size, {names.data(ratios[-1][0].gpu)}"
    return f"wins from {names.data(won[-1][0].gpu)}"


def gpu_findings(records: list[Record]) -> list[str]:
    task, sentences = names.Tasks(records), list[str]()
    for duels in _duels(cases.in_main_dtype(records)):
        without, including = _threshold(duels, False), _threshold(duels, True)
        told = (
            f"it {without}, with or without transfer"
            if without == including
            else f"with the data on the device it {without}; with transfer it {including}"
        )
        timed = [record for duel in duels for record in (duel.gpu, duel.cpu)]
        sentences.append(Cited(f"{task(duels[0].gpu)}, on the GPU: {told}.", timed))
    return sentences


def _outcome(speed_up: Estimate | None) -> str:
    if speed_up is None:
        return MISSING
    if speed_up.low > 1:
        return f"{format_ratio(speed_up.value)} faster"
    return f"{format_ratio(1 / speed_up.value)} slower" if speed_up.high < 1 else "tie"


def gpu_section(records: list[Record]) -> Section:
    task = names.Tasks(records)
    rows = [
        [
            f"{task(duel.gpu)}, on {names.data(duel.gpu)}",
            f"{format_seconds(duel.cpu.seconds)}, {names.framework(duel.cpu)}",
            f"{format_seconds(duel.gpu.seconds)}, {names.framework(duel.gpu)}",
            format_seconds(duel.gpu.transfer_seconds),
            _outcome(duel.speed_up(False)),
            _outcome(duel.speed_up(True)),
        ]
        for duels in _duels(records)
        for duel in duels
    ]
    if not rows:
        return Section("GPU against CPU")
    columns = ["Model", "CPU", "GPU", "Transfer", "GPU, data on it", "GPU, with transfer"]
    about = (
        "The fastest GPU solver against the fastest CPU solver of the same machine. "
        "With transfer, each round's fit counts with a copy to the card made in that round."
    )
    return Section("GPU against CPU", [about], tables=[Table("At each size", columns, rows)])

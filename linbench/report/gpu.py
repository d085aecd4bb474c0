"""From what size a GPU beats the CPU of the same machine."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from linbench.harness.record import Record
from linbench.harness.timing import median_interval
from linbench.report import cases
from linbench.report.model import Section, Table
from linbench.report.ranking import FEWEST_SAMPLES, Estimate, comparable, median, time_of
from linbench.report.sizes import contenders
from linbench.report.units import MISSING, format_ratio, format_seconds
from linbench.runs.run import Run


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
    on_device = cases.by_method(r for r in contenders(records) if not r.from_host)
    panels = []
    for panel in cases.grouped(
        on_device, lambda r: (cases.method_name(r), r.dtype, r.host)
    ).values():
        duels = []
        for group in comparable(panel):
            devices = cases.grouped(group, lambda r: r.device)
            if {"cuda", "cpu"} <= devices.keys():
                duels.append(
                    Duel(min(devices["cuda"], key=median), min(devices["cpu"], key=median))
                )
        if duels:
            panels.append(sorted(duels, key=lambda duel: cases.size(duel.gpu)))
    return panels


def _threshold(duels: list[Duel], with_transfer: bool) -> str:
    """The smallest size from which the GPU clearly wins at every larger one."""
    ratios = [(duel, ratio) for duel in duels if (ratio := duel.speed_up(with_transfer))]
    if not ratios:
        return "was not measured"
    won = list(takewhile(lambda pair: pair[1].low > 1, reversed(ratios)))
    if not won:
        return f"has no clear win at the largest size, {cases.shape(ratios[-1][0].gpu)}"
    return f"wins from {cases.shape(won[-1][0].gpu)}"


def gpu_findings(run: Run) -> list[str]:
    namer = cases.Namer(run.records)
    sentences = []
    if any(worker.get("simulated") for worker in run.info.workers):
        sentences.append("The GPU was simulated on a CPU, so this run has no GPU figures.")
    for duels in _duels(cases.in_main_dtype(contenders(run.records))):
        without, including = _threshold(duels, False), _threshold(duels, True)
        told = (
            f"it {without}, with or without transfer"
            if without == including
            else f"with the data on the device it {without}; with transfer it {including}"
        )
        sentences.append(f"GPU, {namer.method(duels[0].gpu)}: {told}.")
    return sentences


def _outcome(speed_up: Estimate | None) -> str:
    if speed_up is None:
        return MISSING
    if speed_up.low > 1:
        return f"{format_ratio(speed_up.value)} faster"
    return f"{format_ratio(1 / speed_up.value)} slower" if speed_up.high < 1 else "tie"


def gpu_section(run: Run) -> Section:
    namer = cases.Namer(run.records)
    rows = [
        [
            namer.work(duel.gpu),
            f"{format_seconds(duel.cpu.seconds)} ({duel.cpu.series})",
            f"{format_seconds(duel.gpu.seconds)} ({duel.gpu.series})",
            format_seconds(duel.gpu.transfer_seconds),
            _outcome(duel.speed_up(False)),
            _outcome(duel.speed_up(True)),
        ]
        for duels in _duels(run.records)
        for duel in duels
    ]
    if not rows:
        return Section("GPU against CPU")
    columns = ["Work", "CPU", "GPU", "Transfer", "GPU, data on it", "GPU, with transfer"]
    about = (
        "The fastest GPU solver against the fastest CPU solver of the same machine. "
        "With transfer, each round's fit counts with a copy to the card made in that round."
    )
    return Section("GPU against CPU", [about], tables=[Table("At each size", columns, rows)])

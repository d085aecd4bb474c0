"""What was run and whether it agrees, with every case accounted for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from linbench.harness.record import Record
from linbench.report import cases, names
from linbench.report.model import Cited
from linbench.report.units import count, listing
from linbench.runs.run import Run

NOT_JUDGED = {
    "diverged": "diverged as they should, at too high a learning rate",
    "inconclusive": "could not be judged at this precision",
    "unavailable": "could not run",
}


def verdict_line(records: Iterable[Record]) -> str:
    """Other libraries do not count: a wrong one is a finding, not a failure."""
    ours = cases.without_peers(records)
    by_verdict = cases.grouped(ours, lambda record: record.verdict)
    agreed = by_verdict.get("agree", [])
    faults = [
        f"{count(len(same), 'case')} {words} ({listing(cases.frameworks(same))})"
        for verdict, words in (("disagree", "disagreed with the reference"), ("failed", "failed"))
        if (same := by_verdict.get(verdict))
    ]
    if faults:
        line = f"{' and '.join(faults)}; {len(agreed):,} agreed."
    elif agreed:
        frameworks = cases.frameworks(agreed)
        verb = "agree" if len(frameworks) > 1 else "agrees"
        line = (
            f"{listing(frameworks)} {verb} with an independent reference in "
            f"{count(len(agreed), 'case')}."
        )
    else:
        line = "No case was shown to agree with the reference."
    for verdict, words in NOT_JUDGED.items():
        if same := by_verdict.get(verdict):
            which = f" ({listing(cases.frameworks(same))})" if verdict == "unavailable" else ""
            line += f" Another {len(same):,} {words}{which}."
    return Cited(line, ours)


def other_libraries_line(records: Iterable[Record]) -> list[str]:
    theirs = [record for record in records if record.is_peer]
    wrong = sum(record.verdict == "disagree" for record in theirs)
    text = (
        f"The remaining {count(len(theirs), 'case')} ran other libraries' routines, for comparison"
    )
    text += f"; {wrong:,} of those did not match the reference." if wrong else "."
    return [Cited(text, theirs)] if theirs else []


def lead(runs: Sequence[Run], merged: Run) -> str:
    fits = cases.in_order(cases.without_peers(merged.records))
    fits = [record for record in fits if record.method != "vector_add"] or fits
    models = [
        f"a {m}" if m == "neural network" else m for m in dict.fromkeys(map(names.model, fits))
    ]
    machines = [
        f"{machine.get('cpu') or host}, {count(machine.get('cores') or 1, 'core')}"
        for host, machine in merged.info.machines.items()
    ]
    cards = [worker["card"] for worker in merged.info.workers if worker.get("card")]
    timed = sum(bool(record.seconds) for record in merged.records)
    what = f"{listing(models) or 'nothing'}, in {count(len(merged.records), 'case')}"
    what = names.capitalized(f"{what} of one solver on one problem; {timed:,} timed.")
    dates = sorted({run.info.created[:10] for run in runs if run.info.created})
    where = names.joined(listing(list(dict.fromkeys(machines + cards)), most=3), listing(dates))
    return f"{what} Run on {where}." if where else what


def notices(runs: Sequence[Run]) -> list[str]:
    found = []
    for number, run in enumerate(runs, 1):
        if not run.info.complete:
            planned = run.info.planned
            found.append(
                f"{f'Run {number}' if len(runs) > 1 else 'This run'} is incomplete: "
                f"{len(run.records):,} of {count(planned, 'case') if planned else 'its cases'} "
                "finished. Continue it with linbench run --resume FOLDER."
            )
    if any(worker.get("simulated") for run in runs for worker in run.info.workers):
        found.append("The GPU was simulated on a CPU, so this run has no GPU figures.")
    return found


def tone(runs: Sequence[Run]) -> str:
    """'good', 'bad' or 'partial': the colour of the verdict."""
    ours = cases.without_peers(record for run in runs for record in run.records)
    if any(record.is_problem for record in ours):
        return "bad"
    verdicts = {record.verdict for record in ours}
    whole = "agree" in verdicts and "unavailable" not in verdicts and not notices(runs)
    return "good" if whole else "partial"

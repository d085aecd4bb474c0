"""The one line that says whether the backends agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from linbench.harness.record import Record
from linbench.report.cases import without_peers
from linbench.report.units import count, listing
from linbench.report.vega import series_order
from linbench.runs.run import Run

NOT_JUDGED = {
    "diverged": "diverged as the reference does",
    "inconclusive": "inconclusive at this precision",
    "unavailable": "unavailable",
}


def verdict_line(records: Iterable[Record]) -> str:
    """Peers do not count: a wrong one is a finding, not a failure."""
    ours = without_peers(records)
    tally = Counter(record.verdict for record in ours)

    def names(verdict: str) -> str:
        return listing(series_order(r.series for r in ours if r.verdict == verdict))

    wrong, failed, agreed = tally["disagree"], tally["failed"], tally["agree"]
    if wrong or failed:
        faults = [
            f"{count(wrong, 'case')} disagreed with the reference ({names('disagree')})"
            * (wrong > 0),
            f"{count(failed, 'case')} failed ({names('failed')})" * (failed > 0),
        ]
        line = f"{' and '.join(filter(None, faults))}; {agreed:,} agreed."
    elif agreed:
        verb = "agree" if " and " in names("agree") else "agrees"
        line = f"{names('agree')} {verb} with the reference in {count(agreed, 'case')}"
        line += "; none disagrees."
    else:
        line = "No case was shown to agree with the reference."
    rest = [
        f"{tally[verdict]:,} {words}" + f" ({names(verdict)})" * (verdict == "unavailable")
        for verdict, words in NOT_JUDGED.items()
        if tally[verdict]
    ]
    return f"{line} Not counted: {', '.join(rest)}." if rest else line


def incomplete_notices(runs: Sequence[Run]) -> list[str]:
    notices = []
    for number, run in enumerate(runs, 1):
        if not run.info.complete:
            planned = run.info.planned
            notices.append(
                f"{f'Run {number}' if len(runs) > 1 else 'This run'} is incomplete: "
                f"{len(run.records):,} of {count(planned, 'case') if planned else 'its cases'} "
                "finished. Continue it with linbench run --resume FOLDER."
            )
    return notices


def tone(runs: Sequence[Run]) -> str:
    """'good', 'bad' or 'partial': the colour of the verdict."""
    ours = without_peers(record for run in runs for record in run.records)
    if any(record.is_problem for record in ours):
        return "bad"
    verdicts = {record.verdict for record in ours}
    whole = "agree" in verdicts and "unavailable" not in verdicts and not incomplete_notices(runs)
    return "good" if whole else "partial"

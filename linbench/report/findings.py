"""What a run shows, in plain sentences. The report and the command line both print them."""

from __future__ import annotations

from collections.abc import Sequence

from linbench.report.costs import compile_findings
from linbench.report.gpu import gpu_findings
from linbench.report.ladder import composed_steps_findings, ladder_findings
from linbench.report.merge import merge_runs
from linbench.report.peers import peer_findings
from linbench.report.race import race_findings
from linbench.report.sizes import environment_findings, size_findings
from linbench.report.verdict import incomplete_notices, verdict_line
from linbench.runs.run import Run

__all__ = ["findings", "verdict_line"]

TOPICS = (
    size_findings,
    environment_findings,
    gpu_findings,
    race_findings,
    peer_findings,
    ladder_findings,
    compile_findings,
    composed_steps_findings,
)


def findings(runs: Sequence[Run]) -> list[str]:
    """Most important first. The verdict is not among them: see `verdict_line`."""
    run = merge_runs(runs)
    return incomplete_notices(runs) + [sentence for topic in TOPICS for sentence in topic(run)]

"""Several runs as one, without ever letting cases of different runs be compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from linbench.runs.run import Info, Run


def merge_runs(runs: Sequence[Run]) -> Run:
    """Only cases of one host are compared, so a host in several runs gets a name in each."""
    runs_on = Counter(host for run in runs for host in {record.host for record in run.records})
    merged = Run(Info(), [])
    for number, run in enumerate(runs, 1):
        names = {host: f"{host} (run {number})" for host, n in runs_on.items() if n > 1}
        merged.records += [replace(r, host=names.get(r.host, r.host)) for r in run.records]
        info = deepcopy(run.info)
        for worker in info.workers:
            worker["host"] = names.get(worker["host"], worker["host"])
        for limits in info.limits:
            limits["host"] = names.get(limits["host"], limits["host"])
        merged.info.machines |= {names.get(host, host): m for host, m in info.machines.items()}
        merged.info.workers += info.workers
        merged.info.limits += info.limits
    return merged

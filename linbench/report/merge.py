"""Several runs as one, without ever letting cases of different runs be compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from linbench.runs.run import Run


def merge_runs(runs: Sequence[Run]) -> Run:
    """Only cases of one host are compared, so a host in several runs gets a name in each."""
    runs_on = Counter(host for run in runs for host in {record.host for record in run.records})
    merged = Run({"machines": {}, "workers": [], "limits": []}, [])
    for number, run in enumerate(runs, 1):
        names = {host: f"{host} (run {number})" for host, n in runs_on.items() if n > 1}
        merged.records += [replace(r, host=names.get(r.host, r.host)) for r in run.records]
        machines: dict[str, Any] = run.info.get("machines", {})
        merged.info["machines"] |= {names.get(host, host): m for host, m in machines.items()}
        for part in ("workers", "limits"):
            merged.info[part] += [
                {**entry, "host": names.get(entry["host"], entry["host"])}
                for entry in run.info.get(part, [])
            ]
    return merged

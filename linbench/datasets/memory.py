"""Refuse work that cannot fit in memory, before allocating for it."""

from __future__ import annotations

from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def require_memory(needed_bytes: int, what: str) -> None:
    free = free_bytes()
    if needed_bytes > free:
        raise ValueError(
            f"{what} needs about {_size(needed_bytes)} of memory, but only {_size(free)} is free"
        )


def free_bytes() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    # In a container psutil reports the host's memory. File cache is given back on demand.
    try:
        limit = int((CGROUP / "memory.max").read_text())
        usage = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())
        return max(0, min(free, limit - int(usage["anon"]) - int(usage["shmem"])))
    except (OSError, ValueError, KeyError):  # no control group, or no limit
        return free


def _size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.0f} PB"

"""Time and memory, as measured inside a worker."""

from __future__ import annotations

import gc
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SAMPLE_SECONDS = 0.004  # quick calls are repeated for this long, and averaged
WARM_UP_BELOW = 0.01
_settled_at = 0.0  # the other threads' processor time when last looked at


def sample(call: Callable[[], Any], warm_up: bool) -> float:
    """Seconds for one call."""
    if warm_up:  # the caches went cold while other workers ran
        call()
    gc.disable()  # a collection would charge this call for the garbage of others
    try:
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < SAMPLE_SECONDS or not calls:
            call()
            calls += 1
    finally:
        gc.enable()
    return elapsed / calls


def settle() -> None:
    """Wait for thread pools to stop spinning, so that they take no core from the next worker."""
    global _settled_at
    for _ in range(60):
        before, _settled_at = _settled_at, _other_threads_seconds()
        if _settled_at - before < 2e-4:
            return
        time.sleep(0.005)


def _other_threads_seconds() -> float:
    return time.process_time() - time.thread_time()


def peak_growth(call: Callable[[], Any]) -> int | None:
    """Make the call; on Linux, say how far it raised resident memory."""
    try:
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    except OSError:
        call()
        return None
    before = _high_water_mark()
    call()
    return max(0, _high_water_mark() - before)


def _high_water_mark() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

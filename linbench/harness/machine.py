"""The computer that a run is on."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path
from typing import Any

from linbench.solvers.threads import usable_cores


def host_label() -> str:
    return os.environ.get("LINBENCH_HOST") or platform.node() or "localhost"


def describe_machine() -> dict[str, Any]:
    import psutil

    listing = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else []
    return {
        "cpu": models[0] if models else platform.processor() or platform.machine(),
        "cores": usable_cores(),
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
    }

"""Two simulated cards: a processor's arithmetic under CUDA's rules of placement.

It shows where data lies and when the host waits, never how fast a card is. A worker that runs on
it says so, and the harness then keeps none of its times.
"""

import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

from linbench.solvers.registry import registration
from linbench.workers import pool

traffic = Counter()  # "waits" for the card, "values" brought to the host, and "calls" launched


def count_fetch(size, waits=True):
    traffic.update(values=size, waits=int(waits))


def install(*backends):
    for name in backends:
        import_module(f"simulated_gpu.in_{name}").install()
        module, _, adapter = registration(name).cuda_adapter.partition(":")
        getattr(import_module(module), adapter).describe = _describe

    real_command = pool.boot_command

    def boot_command(python):
        command = real_command(python)
        if python == sys.executable:
            command[2] = str(Path(__file__).with_name("worker.py"))
        return command

    pool.boot_command = boot_command


def _describe(_):
    return {"card": "simulated on a CPU", "simulated": True}

"""Outlives its parent just long enough to stop its workers and delete their data.

Run as `python -I janitor.py FOLDER`. The parent writes +PID and -PID lines; the pipe closes
however the parent ends, `kill -9` included.
"""

import contextlib
import os
import shutil
import signal
import sys


def stop(pid: int) -> None:
    """Kill a worker, and any process that it started."""
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(pid, signal.SIGTERM)


if __name__ == "__main__":
    workers: set[int] = set()
    for line in sys.stdin:
        (workers.add if line[0] == "+" else workers.discard)(int(line[1:]))
    for worker in workers:
        stop(worker)
    shutil.rmtree(sys.argv[1], ignore_errors=True)

"""Runs a script as Python would, with its recorders, shared draws and shadow files in place."""

from __future__ import annotations

import json
import os
import runpy
import sys
import traceback
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import linbench
from linbench.ports.recording.host_draws import share_host_draws
from linbench.ports.recording.patching import after_import
from linbench.ports.recording.session import Message, Session
from linbench.workers.pipes import private_pipes


def serve() -> None:
    requests, replies = private_pipes()

    def exchange(message: Message) -> Message:
        print(json.dumps({"result": message}), file=replies, flush=True)
        return receive()

    def receive() -> Message:
        line = requests.readline()
        if not line:
            os._exit(1)
        message: Message = json.loads(line)
        return message

    request = receive()
    session = Session(request, exchange)
    for package, recorder in request["recorders"].items():
        after_import(package, partial(_start_recorder, recorder, session))
    share_host_draws(session.stream)
    session.shadow.install()
    error = _run(request["script"], request["arguments"])
    exchange({"event": "error", "message": error} if error else session.ending())


def _start_recorder(path: str, session: Session, framework: Any) -> None:
    module, _, name = path.partition(":")
    getattr(import_module(module), name)(session)


def _run(script: str, arguments: list[str]) -> str:
    """The script's error, if it has one."""
    sys.argv = [script, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, int) and stop.code:
            return f"it exited with status {stop.code}"
        return f"it exited: {stop.code}" if stop.code else ""
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        ours = [str(Path(linbench.__path__[0], "ports")), "<frozen"]
        frames = [
            frame
            for frame in report.stack
            if not frame.filename.startswith(tuple(ours))
            and Path(frame.filename).parts[-3:-2] != ("backends",)
        ]
        report.stack[:] = frames if len(frames) <= 6 else frames[:4] + frames[-2:]
        text = "".join(report.format(chain=False)).strip()
        return text if len(text) < 4000 else f"{text[:3000]}\n...\n{text[-1000:]}"
    finally:
        sys.stdout.flush()
    return ""

"""A run's folder: create it, append to it and read it. docs/run-format.md is the format."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, fields
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linbench.harness.record import Record
from linbench.runs.run import Run

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
INFO, CASES = "run.json", "cases.jsonl"


def new_folder(out: Path | None) -> Path:
    """Claim `out` if it is new or empty; else a new dated folder in it, or in results/."""
    if out and out.is_file():
        raise ValueError(f"--out needs a folder, but {out} is a file")
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    for attempt in count(0 if out and not (out.is_dir() and any(out.iterdir())) else 1):
        dated = stamp + f"-{attempt}" * (attempt > 1)
        folder = out if out and not attempt else (out or Path("results")) / dated
        folder.mkdir(parents=True, exist_ok=True)
        try:
            (folder / CASES).touch(exist_ok=False)  # of two runs that start together, one wins
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def write_info(folder: Path, info: dict[str, Any]) -> None:
    partial = folder / f".{INFO}.partial"
    try:
        with partial.open("w", encoding="utf-8") as file:
            file.write(json.dumps(info, indent=1) + "\n")
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / INFO)
    finally:
        partial.unlink(missing_ok=True)


def append(folder: Path, record: Record) -> None:
    with (folder / CASES).open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(record), allow_nan=False, separators=(",", ":")) + "\n")


def mend(folder: Path) -> None:
    """Cut off a torn last line, or finish one that lacks only its line end, before appending."""
    text = (folder / CASES).read_bytes()
    whole = text.rfind(b"\n") + 1
    if _parse(text[whole:]):
        with (folder / CASES).open("ab") as file:
            file.write(b"\n")
    else:
        os.truncate(folder / CASES, whole)


def open_run(path: Path) -> Run:
    """A run's folder, or the JSON that `pytest --benchmark --benchmark-json` wrote."""
    file = path / INFO if path.is_dir() else path
    try:
        info = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        raise ValueError(f"{path} is not a run: {file.name} is missing or is not JSON") from None
    if isinstance(info, dict) and "benchmarks" in info:
        return _from_pytest(info, path)
    if not isinstance(info, dict) or not isinstance(info.get("format"), int):
        raise ValueError(f"{path} is not a run: {file.name} has no format version")
    if info["format"] > FORMAT:
        raise ValueError(
            f"{path} has run format {info['format']}, "
            f"but this linbench reads up to {FORMAT}; upgrade linbench"
        )
    lines = file.with_name(CASES).read_bytes().split(b"\n")
    records = [_parse(line) for line in lines]
    for number, (line, record) in enumerate(zip(lines[:-1], records, strict=False), 1):
        if line.strip() and record is None:
            raise ValueError(
                f"line {number} of {file.with_name(CASES)} is damaged; delete that line"
            )
    return Run(info, [record for record in records if record])


def as_frame(records: Sequence[Record]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(map(vars, records), columns=[field.name for field in fields(Record)])
    numbers = [field.name for field in fields(Record) if field.type == "float | None"]
    return frame.astype(dict.fromkeys(numbers, float))


def _parse(line: bytes) -> Record | None:
    try:
        return _record(json.loads(line))
    except (ValueError, TypeError, AttributeError):
        return None


def _record(saved: dict[str, Any]) -> Record:
    return Record(
        **{name: value for name, value in saved.items() if name in Record.__annotations__}
    )


def _from_pytest(saved: dict[str, Any], path: Path) -> Run:
    if "linbench" not in saved:
        raise ValueError(f"{path} was not written by linbench's `pytest --benchmark`")
    info = saved["linbench"]
    return Run(info, [_record(record) for record in info.pop("cases")])

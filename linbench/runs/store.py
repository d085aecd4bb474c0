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

from linbench.harness.record import VERDICTS, Record
from linbench.runs.run import FORMAT, Info, Run

if TYPE_CHECKING:
    import pandas as pd

INFO, CASES = "run.json", "cases.jsonl"


def require_folder(out: Path | None) -> None:
    if out and out.is_file():
        raise ValueError(f"--out needs a folder, but {out} is a file")


def claim_folder(out: Path | None, first_file: str = CASES) -> Path:
    """`out` if it is new or empty; else a new dated folder in it, or in results/."""
    require_folder(out)
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    for attempt in count(0 if out and not (out.is_dir() and any(out.iterdir())) else 1):
        dated = stamp + f"-{attempt}" * (attempt > 1)
        folder = out if out and not attempt else (out or Path("results")) / dated
        folder.mkdir(parents=True, exist_ok=True)
        try:
            (folder / first_file).touch(exist_ok=False)  # of two that start together, one wins
        except FileExistsError:
            continue
        return folder
    raise AssertionError


def write_info(folder: Path, info: Info) -> None:
    _replace(folder / INFO, json.dumps(asdict(info), indent=1) + "\n")


def write_records(folder: Path, records: Sequence[Record]) -> None:
    _replace(folder / CASES, "".join(map(_line, records)))


def _replace(path: Path, text: str) -> None:
    """Whole or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def append(folder: Path, record: Record) -> None:
    with (folder / CASES).open("a", encoding="utf-8") as file:
        file.write(_line(record))


def _line(record: Record) -> str:
    return json.dumps(asdict(record), allow_nan=False, separators=(",", ":")) + "\n"


def mend(folder: Path) -> None:
    """Cut off a torn last line, or finish one that lacks only its line end, before appending."""
    text = (folder / CASES).read_bytes()
    whole = text.rfind(b"\n") + 1
    if _is_torn(text[whole:]):
        os.truncate(folder / CASES, whole)
    else:
        with (folder / CASES).open("ab") as file:
            file.write(b"\n")


def open_run(path: Path) -> Run:
    """A run's folder, or the JSON that `pytest --benchmark --benchmark-json` wrote."""
    file = path / INFO if path.is_dir() else path
    try:
        saved = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        raise ValueError(f"{path} is not a run: {file.name} is missing or is not JSON") from None
    if isinstance(saved, dict) and "benchmarks" in saved:
        if not isinstance(saved.get("linbench"), dict):
            raise ValueError(f"{path} was not written by linbench's `pytest --benchmark`")
        info = _info(saved["linbench"], file)
        cases = enumerate(saved["linbench"].get("cases", []), 1)
        records = [_record(json.dumps(case), f"case {number} of {path}") for number, case in cases]
    else:
        info = _info(saved, file)
        records = read_records(file.parent, info.planned)
    info.complete = info.complete and len(records) >= info.planned
    return Run(info, records)


def read_records(folder: Path, planned: int) -> list[Record]:
    lines = (folder / CASES).read_bytes().split(b"\n")
    if _is_torn(lines[-1]):
        lines.pop()
    records = {
        number: _record(line, f"line {number} of {folder / CASES}")
        for number, line in enumerate(lines, 1)
        if line.strip()
    }
    first_lines: dict[tuple[str, str], int] = {}
    for number, record in records.items():
        first = first_lines.setdefault((record.key, record.host), number)
        # A plan may hold a case twice, but then it is measured twice and counted twice.
        if first != number and (len(records) != planned or records[first] == record):
            raise ValueError(
                f"line {number} of {folder / CASES} repeats the case of line {first}; delete it"
            )
    return list(records.values())


def as_frame(records: Sequence[Record]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(map(vars, records), columns=[field.name for field in fields(Record)])
    numbers = [field.name for field in fields(Record) if field.type == "float | None"]
    return frame.astype(dict.fromkeys(numbers, float))


def _is_torn(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


def _info(saved: Any, file: Path) -> Info:
    import msgspec

    if not isinstance(saved, dict) or not isinstance(saved.get("format"), int):
        raise ValueError(f"{file} is not a run: it has no format version")
    if saved["format"] > FORMAT:
        raise ValueError(
            f"{file} has run format {saved['format']}, "
            f"but this linbench reads up to {FORMAT}; upgrade linbench"
        )
    try:
        msgspec.convert(saved, Info)  # only as a check, since it drops what a backend added
        return Info(**{field.name: saved[field.name] for field in fields(Info)})
    except KeyError as error:
        raise ValueError(f"{file} is damaged: it has no {error}") from None
    except msgspec.ValidationError as error:
        raise ValueError(f"{file} is damaged: {error}") from None


def _record(text: bytes | str, where: str) -> Record:
    import msgspec

    try:
        record = msgspec.json.decode(text, type=Record)
        times = [record.seconds, record.low, record.high, *record.samples, *record.yardstick]
        if record.verdict not in VERDICTS:
            raise ValueError(f"{record.verdict!r} is no verdict")
        if any(times) and not all(time and time > 0 for time in times):
            raise ValueError("its times are not all positive numbers")
    except (ValueError, msgspec.DecodeError) as error:
        raise ValueError(f"{where} is damaged ({error}); delete it") from None
    return record

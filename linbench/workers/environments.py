"""Python environments for workers: built once with uv, in the user's cache."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from linbench.solvers.backend import Unavailable
from linbench.solvers.registry import open_backend, registration, registrations

MANIFEST = "linbench.json"
BUILD_SECONDS = 1800


@dataclass(frozen=True)
class Environment:
    """What `--env LABEL=VALUE` names: an interpreter, or requirements to install."""

    label: str
    python: str | None = None
    requirements: tuple[str, ...] = ()

    @classmethod
    def parse(cls, option: str) -> Environment:
        label, _, value = option.partition("=")
        if not re.fullmatch(r"\w[\w.-]*", label) or not value.strip() or value[0] == "=":
            raise ValueError(
                f"--env takes LABEL=REQUIREMENTS or LABEL=PATH_TO_PYTHON, not {option!r}"
            )
        path = Path(value).expanduser()
        if os.path.isdir(path) and _interpreter(path).is_file():
            path = _interpreter(path)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return cls(label, python=str(path.absolute()))  # not resolved: a venv's is a link
        environment = cls(label, requirements=tuple(shlex.split(value)))
        if not environment.backends():
            raise ValueError(
                f"--env {label}: {value!r} is neither a Python interpreter nor requirements "
                f"that name a framework ({', '.join(registrations())})"
            )
        return environment

    def backends(self) -> list[str]:
        """The backends whose framework it holds."""
        frameworks = {name: entry.packages[0] for name, entry in registrations().items()}
        if self.python:
            probe = (
                "import sys; sys.version_info >= (3, 11) or sys.exit('it is older than 3.11');"
                "import importlib.metadata as m;"
                "print(*(n for n in sys.argv[1:] if list(m.distributions(name=n))))"
            )
            done = subprocess.run(
                [self.python, "-I", "-c", probe, *frameworks.values()],
                capture_output=True,
                text=True,
                timeout=60,
            )
            if done.returncode:
                raise ValueError(f"--env {self.label} is no usable Python: {done.stderr.strip()}")
            present = done.stdout.split()
        else:
            present = [re.split(r"[^\w.-]", text)[0].lower() for text in self.requirements]
        return [name for name, framework in frameworks.items() if framework in present]

    def interpreter(self) -> str:
        if self.python:
            return self.python
        entries = [registration(name) for name in self.backends()]
        companions = [name for entry in entries for name in (*entry.packages, *entry.isolated[1:])]
        version = next((entry.python for entry in entries if entry.python), None)
        return build((*self.requirements, *sorted(set(companions))), version)


def interpreter_for(backend: str) -> str:
    """This Python, unless the backend needs an environment of its own."""
    entry = registration(backend)
    if not entry.isolated or imports_here(backend):
        return sys.executable
    try:
        return build(entry.isolated, entry.python)
    except Unavailable as error:
        raise Unavailable(
            f"{backend} needs Python {entry.python}, a wheel of {entry.isolated[0]} for this "
            f"platform and, once, the network; provide them, or pass --env NAME=PYTHON for an "
            f"environment that has it. {error}"
        ) from None


def imports_here(backend: str) -> bool:
    try:
        return bool(find_spec(registration(backend).packages[0]) and open_backend(backend))
    except Unavailable:
        return False


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("LINBENCH_CACHE") or user_cache_path("linbench")).absolute() / "envs"


def build(requirements: Sequence[str], python: str | None = None) -> str:
    """The interpreter of an environment with these requirements. It appears whole or not at all."""
    from filelock import FileLock

    version = python or f"{sys.version_info.major}.{sys.version_info.minor}"
    manifest = json.dumps({"python": version, "requirements": list(requirements)})
    stem = re.sub(r"[^\w.]+", "-", requirements[0])[:30].strip("-.")
    folder = cache_folder() / f"{stem}-{hashlib.sha256(manifest.encode()).hexdigest()[:8]}"
    if _interpreter(folder).exists():
        return str(_interpreter(folder))
    partial = folder.with_name(f".{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not _interpreter(folder).exists():
                try:
                    _uv(
                        "venv",
                        "--clear",
                        "--no-project",
                        "--relocatable",
                        "--python",
                        python or sys.executable,
                        str(partial),
                    )
                    _uv(
                        "pip",
                        "install",
                        "--compile-bytecode",
                        "--python",
                        str(_interpreter(partial)),
                        "--",
                        "numpy",
                        "threadpoolctl",
                        *requirements,
                    )
                    (partial / MANIFEST).write_text(manifest)
                    shutil.rmtree(folder, ignore_errors=True)  # its base Python has gone
                    partial.rename(folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"Building its environment failed: {error}") from None
    return str(_interpreter(folder))


def built() -> dict[str, dict[str, Any]]:
    """The Python version and requirements of each built environment, by name."""
    manifests = sorted(cache_folder().glob(f"[!.]*/{MANIFEST}"))
    return {path.parent.name: json.loads(path.read_text()) for path in manifests}


def remove(name: str) -> None:
    from filelock import FileLock

    if name not in built():
        raise ValueError(f"no environment is named {name!r}; `linbench backends` lists them")
    folder = cache_folder() / name
    with FileLock(f"{folder}.lock"):
        doomed = folder.with_name(f".{name}.partial")
        shutil.rmtree(doomed, ignore_errors=True)
        shutil.rmtree(folder.rename(doomed))


def _interpreter(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _uv(*arguments: str) -> None:
    from uv import find_uv_bin

    done = subprocess.run(
        [find_uv_bin(), "--quiet", *arguments],
        capture_output=True,
        text=True,
        timeout=BUILD_SECONDS,
        cwd=cache_folder(),
    )
    if done.returncode:
        raise Unavailable(
            "Building its environment failed: " + " ".join(done.stderr.split())[-500:]
        )

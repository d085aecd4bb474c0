"""A user's script: which framework it uses, and the Python that runs it."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from linbench.solvers.registry import registrations
from linbench.workers.environments import Environment, interpreter_for


@dataclass(frozen=True)
class Script:
    name: str  # as it is called in the output
    path: Path
    arguments: tuple[str, ...]
    python: str
    leads: int

    @classmethod
    def at(
        cls,
        file: str | os.PathLike[str],
        name: str,
        arguments: Sequence[str],
        environment: Environment | None,
    ) -> Script:
        path = Path(file).expanduser().absolute()
        if not path.is_file():
            raise ValueError(f"the script {file} is not a file")
        if path.suffix.lower() == ".ipynb":
            raise ValueError(
                f"{file} is a notebook; `jupyter nbconvert --to script` makes a script of it"
            )
        imported = _imports(path, path.resolve().parent, set())
        used = {
            backend: entry
            for backend, entry in registrations().items()
            if entry.recorder and imported & {entry.packages[0], *entry.libraries}
        }
        isolated = [backend for backend, entry in used.items() if entry.isolated]
        if environment:
            python = environment.interpreter()
        else:
            python = interpreter_for(isolated[0]) if isolated else sys.executable
        leads = max((entry.leads for entry in used.values()), default=0)
        return cls(name, path, tuple(map(str, arguments)), python, leads)


def _imports(file: Path, root: Path, seen: set[Path]) -> set[str]:
    """Every name in the import statements of a file, and of the modules that lie beside it."""
    seen.add(file)
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # the script's own Python decides, and reports it
        return set()
    names: set[str] = set()
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level = getattr(node, "level", 0)
        folder = file.parents[level - 1] if level else root
        package = (getattr(node, "module", None) or "").split(".")
        for alias in node.names:
            parts = [part for part in (*package, *alias.name.split(".")) if part]
            names.add(parts[0])
            if isinstance(node, ast.ImportFrom) and parts[0] == "d2l":  # from d2l import mxnet
                names.add(parts[1])
            for length in range(1, len(parts) + 1):
                module = folder.joinpath(*parts[:length])
                for local in (module.with_suffix(".py"), module / "__init__.py"):
                    if local not in seen and local.is_file():
                        names |= _imports(local, root, seen)
    return names

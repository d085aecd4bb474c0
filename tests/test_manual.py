"""The manual's examples run, and its links lead somewhere.

A block marked `bash` needs what a test has not: a cluster, a card or a new clone. Its linbench
commands are only parsed.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from linbench.bench.twins import twin_environment
from markdown_it import MarkdownIt

from linbench.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    tokens = MarkdownIt().parse(page.read_text())
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def having(language):
    return [page for page in PAGES if blocks(page, language)]


def name_of(page):
    return page.stem


@pytest.fixture
def run_in_a_clone(require, tmp_path, monkeypatch):
    for backend in ("torch", "jax", "mxnet"):
        require(backend)
    for name in ("examples", "results/published"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("old-venv", "new-venv"):
        twin_environment(tmp_path / name)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # which would turn benchmarks off
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"

    return run


@pytest.mark.slow
@pytest.mark.parametrize("page", having("sh"), ids=name_of)
def test_the_commands_run(page, run_in_a_clone, tmp_path):
    for block in blocks(page, "sh"):
        if "pytest --benchmark" in block:  # the form for a clone
            shutil.copytree(ROOT / "bench", tmp_path / "bench")
            for name in ("conftest.py", "pyproject.toml"):
                shutil.copy(ROOT / name, tmp_path)
        run_in_a_clone("sh", "-ec", block)


@pytest.mark.slow
@pytest.mark.parametrize("page", having("python"), ids=name_of)
def test_the_python_runs(page, run_in_a_clone, tmp_path):
    code = "\n".join(blocks(page, "python"))
    if "SLURMCluster" in code:
        compile(code, page.name, "exec")
        pytest.skip("it needs a SLURM cluster")
    if "def test_" in code:
        (tmp_path / "test_example.py").write_text(code)
        run_in_a_clone("pytest", "test_example.py")
    else:
        run_in_a_clone("python", "-c", code)


@pytest.mark.parametrize("page", having("bash") + having("console"), ids=name_of)
def test_the_other_commands_parse(page):
    commands = typer.main.get_command(app).commands
    for line in "".join(blocks(page, "bash") + blocks(page, "console")).splitlines():
        if line.removeprefix("$ ").startswith("linbench "):
            _, name, *arguments = shlex.split(line.removeprefix("$ "), comments=True)
            assert commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            ], target

"""`pytest` runs tests/; `pytest --benchmark` runs bench/ instead."""

import sys
from pathlib import Path

import pytest

from linbench.pytest_plugin import add_options

ROOT = Path(__file__).parent


def pytest_addoption(parser):
    add_options(parser)
    parser.addoption(
        "--simulate-gpu", action="store_true", help="run the GPU tests on a simulated card"
    )


def pytest_configure(config):
    if config.getoption("--simulate-gpu"):
        if config.getoption("--benchmark"):
            raise pytest.UsageError("a simulated GPU has no times; leave --benchmark out")
        sys.path.insert(0, str(ROOT / "tests"))
        import simulated_gpu

        simulated_gpu.install("torch", "jax")


def pytest_ignore_collect(collection_path, config):
    if config.args_source == pytest.Config.ArgsSource.ARGS and any(
        (config.invocation_params.dir / argument.partition("::")[0])
        .resolve()
        .is_relative_to(folder)
        or argument.startswith("linbench.bench")
        for argument in config.args
        for folder in (ROOT / "bench", ROOT / "tests")
    ):
        return None
    unwanted = ROOT / ("tests" if config.getoption("--benchmark") else "bench")
    return collection_path.is_relative_to(unwanted) or None

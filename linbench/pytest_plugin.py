"""pytest loads this wherever linbench is installed, so it does nothing until it is asked to."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

import pytest


class Clock:
    """The time that pytest-benchmark reads. Samples are taken elsewhere and replayed on it."""

    __name__ = "linbench_clock"
    now = 0.0

    def __call__(self) -> float:
        return self.now

    def replay(self, benchmark: Any, samples: list[float]) -> None:
        benchmark.pedantic(self._advance, (iter(samples),), rounds=len(samples))

    def _advance(self, samples: Iterator[float]) -> None:
        self.now += next(samples)


CLOCK = Clock()


def add_options(parser: pytest.Parser) -> None:
    with suppress(ValueError):  # in a checkout, both its conftest.py and this plugin may ask
        parser.addoption("--benchmark", action="store_true", help="run linbench's benchmarks")
        parser.addoption(
            "--profile",
            default="default",
            choices=["default", "full", "gpu"],
            help="how much --benchmark runs",
        )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    """Other projects may have options of these names, so only our benchmarks get them."""
    yield
    if any(argument.startswith("linbench.bench") for argument in args):
        add_options(parser)


@pytest.fixture
def _linbench_clock(request: pytest.FixtureRequest) -> Clock:
    own = request.node.get_closest_marker("benchmark")
    options = {**(own.kwargs if own else {}), "timer": CLOCK}
    request.node.add_marker(pytest.mark.benchmark(**options), append=False)
    return CLOCK


@pytest.fixture
def benchmark_solver(_linbench_clock: Clock, benchmark: Any) -> Callable[..., None]:
    """Check a solver as `linbench.testing.assert_agrees` does, then time it."""

    def run(
        solver: Any, X: Any = None, y: Any = None, *args: Any, rounds: int = 9, **options: Any
    ) -> None:
        __tracebackhide__ = True
        from linbench.testing import agreeing_times

        rounds = 1 if benchmark.disabled else rounds
        _linbench_clock.replay(benchmark, agreeing_times(rounds, solver, X, y, *args, **options))

    return run

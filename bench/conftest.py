"""Gives pytest-benchmark the harness's cases, and saves their records in its JSON."""

import re
from dataclasses import asdict, replace
from functools import cache

import pytest
from linbench.bench.targets import target_lines

from linbench.datasets.dataset import Dataset
from linbench.harness.bench import Bench
from linbench.harness.settings import Settings
from linbench.orchestration import Request, require_decided
from linbench.pytest_plugin import CLOCK
from linbench.runs.run import Run
from linbench.runs.session import add_facts, new_info

SAVED = pytest.StashKey[dict]()


def pytest_configure(config):
    config.addinivalue_line("markers", "full: a benchmark that runs only with --profile full")


def pytest_runtest_setup(item):
    if item.get_closest_marker("full") and item.config.getoption("--profile") != "full":
        pytest.skip("runs with --profile full")


def is_timed(group):
    return group.rounds and not group.suite.startswith("study:")


@cache
def planned(profile):
    settings = Settings(profile, device="cuda" if profile == "gpu" else "cpu")
    return settings, [group for group in Request(settings).groups() if is_timed(group)]


def title(group):
    data = group.data
    name = f"{data.name} n={len(data.y)}" if isinstance(data, Dataset) else data.name
    parts = [group.suite, group.method.name, name, group.dtype]
    parts += [f"batch={group.method.batch_size}"] if group.method.name == "sgd" else []
    parts += [] if group.objective.is_linear else ["network"]
    return " ".join(parts if group.layout == "C" else [*parts, group.layout])


def case_id(group, contender):
    """Only characters that -k accepts."""
    words = f"{title(group)} {contender.backend} {contender.style} {contender.device}"
    return re.sub(r"[^\w.]+", "-", words)


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        cases = [
            pytest.param(
                (number, contender),
                id=case_id(group, contender),
                marks=pytest.mark.benchmark(group=title(group), timer=CLOCK),
            )
            for number, group in enumerate(planned(metafunc.config.getoption("--profile"))[1])
            for contender in group.contenders
        ]
        metafunc.parametrize("case", cases)


@pytest.fixture(scope="session")
def measure(request):
    """A case's record. The selected cases of its group are timed together, interleaved."""
    settings, groups = planned(request.config.getoption("--profile"))
    items = [item for item in request.session.items if "case" in item.fixturenames]
    selected = [item.callspec.params["case"] for item in items]
    info = new_info(settings, f"pytest --benchmark --profile {settings.profile}", groups)
    info.planned = len(selected)
    run = request.config.stash[SAVED] = Run(info, [])

    with Bench() as bench:

        @cache
        def run_group(number):
            contenders = tuple(contender for n, contender in selected if n == number)
            records = bench.run_group(replace(groups[number], contenders=contenders))
            add_facts(info, bench.facts())
            run.records += records
            info.complete = len(run.records) == len(selected)
            return contenders, records

        def record_of(case):
            contenders, records = run_group(case[0])
            return records[contenders.index(case[1])], bench.workers.get(case[1].place[:3], {})

        yield record_of
    require_decided(run.records)


def pytest_terminal_summary(terminalreporter, config):
    if SAVED in config.stash and (lines := target_lines(config.stash[SAVED])):
        terminalreporter.section("speed targets")
        terminalreporter.write_line("\n".join(lines))


def pytest_benchmark_update_json(config, output_json):
    if SAVED in config.stash:
        run = config.stash[SAVED]
        output_json["linbench"] = asdict(run.info) | {"cases": list(map(asdict, run.records))}

import os

import pytest

from linbench.pytest_plugin import CLOCK


def test_case(benchmark, case, measure):
    record, worker = measure(case)
    # pytest-benchmark saves a timing even if the test then fails, so the verdict comes first.
    assert not record.is_problem, f"{record.verdict}: {record.reason}"
    if record.verdict == "unavailable" and record.device == "cpu" and os.environ.get("CI"):
        pytest.fail(record.reason)
    if record.verdict != "agree":
        pytest.skip(f"{record.backend} on {record.dataset}, {record.verdict}: {record.reason}")
    benchmark.extra_info.update(
        backend=record.backend,
        style=record.style,
        verdict=record.verdict,
        digits=record.digits,
        versions=worker["versions"],
        key=record.key,
    )
    CLOCK.replay(benchmark, record.samples)

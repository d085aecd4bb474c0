"""The comparison's record on real runs of unchanged code, as docs/comparing.md gives it.

recorded_samples.json holds each run's samples and yardstick times, in microseconds.
"""

import json
from pathlib import Path

import pytest

from linbench.harness.record import Record
from linbench.runs.compare import compare_runs
from linbench.runs.run import Info, Run

RECORDED = json.loads(Path(__file__).with_name("recorded_samples.json").read_text())


def rebuilt(name, number, slowed=()):
    """A recorded run, with the cases at the positions in `slowed` made 30% slower."""
    setup, records = RECORDED[name], []
    saved = setup["runs"][number]
    for at, (group, backend, style) in enumerate(setup["cases"]):
        scale = 1.3e-6 if at in slowed else 1e-6
        record = Record(
            str(at), str(group), "", "", "", 0, 0, "", {}, backend, style, "", "cpu", "", "host",
            verdict="agree",
            samples=[scale * time for time in saved["samples"][at]],
            yardstick=[1e-6 * time for time in saved["yardstick"][group]],
        )  # fmt: skip
        records.append(record)
    return Run(Info(machines={"host": {"cores": setup["cores"]}}), records)


def alarms_in_ten(name, repeats, slowed=()):
    """Each comparison takes consecutive runs for old and new in turn, starting one run later."""
    count = 0
    for first in range(10):
        numbers = range(first, first + 2 * repeats)
        old = [rebuilt(name, number) for number in numbers[::2]]
        new = [rebuilt(name, number, slowed) for number in numbers[1::2]]
        alarms = compare_runs(old, new).alarms
        count += any(not slowed or int(alarm.case.key) in slowed for alarm in alarms)
    return count


def cases_of(name, *backends):
    return [at for at, (_, backend, _) in enumerate(RECORDED[name]["cases"]) if backend in backends]


@pytest.mark.parametrize(
    ("name", "repeats"), [("two cores", 1), ("crowded", 1), ("one core", 1), ("one core", 3)]
)
def test_unchanged_code_raises_at_most_one_alarm_in_ten(name, repeats):
    assert alarms_in_ten(name, repeats) <= 1


@pytest.mark.parametrize("backends", [["numpy"], ["torch"], ["numpy", "torch"]], ids="+".join)
@pytest.mark.parametrize(("name", "repeats"), [("two cores", 1), ("one core", 1), ("one core", 3)])
def test_a_slower_backend_is_caught_nine_times_in_ten(name, repeats, backends):
    assert alarms_in_ten(name, repeats, cases_of(name, *backends)) >= 9


def test_with_repeats_one_slower_case_is_caught_nine_times_in_ten():
    cases = cases_of("one core", "numpy", "torch")
    assert sum(alarms_in_ten("one core", 3, [case]) for case in cases) >= 9 * len(cases)

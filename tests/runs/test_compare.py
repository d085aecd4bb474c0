import json
import math
import random
import sys
from dataclasses import replace

import pytest

from linbench.cli import main
from linbench.harness.record import Record
from linbench.runs import store
from linbench.runs.compare import compare_runs, open_repeats, parse_threshold
from linbench.runs.compare_setups import Difference
from linbench.runs.run import Info, Run

WOBBLE = (1.0, 1.01, 0.99, 1.02, 1.0, 0.98, 1.03)


def case(key="a", seconds=0.05, pace=1.0, **fields):
    record = Record(
        key, key, "agreement", "line", "hash", 100, 1, "sgd", {}, "numpy", "tuned", "", "cpu",
        "float64", "here", verdict="agree", digits=15.0, seconds=seconds,
    )  # fmt: skip
    if seconds:
        record.low = record.high = seconds
        record.samples = [seconds * pace * factor for factor in WOBBLE]
        record.yardstick = [1e-3 * pace] * len(WOBBLE)
    return replace(record, **fields)


def run(*records, cpu="Zen", numpy="2.4", python="3.11.7"):
    hosts = {record.host for record in records}
    worker = {"backend": "numpy", "env": "", "device": "cpu", "python": python}
    info = {
        "format": 1,
        "linbench": "0.1.0",
        "machines": {host: {"cpu": cpu, "cores": 2} for host in hosts},
        "workers": [worker | {"host": host, "versions": {"numpy": numpy}} for host in hosts],
    }
    return Run(Info(**info), list(records))


def change_of(old, new, threshold=0.1):
    (change,) = compare_runs([run(old)], [run(new)], threshold).changes
    return change


def save(folder, saved):
    store.write_info(store.claim_folder(folder), saved.info)
    for record in saved.records:
        store.append(folder, record)
    return folder


@pytest.mark.parametrize(
    ("factor", "threshold", "outcome"),
    [
        (1.0, 0.1, "same"),
        (1.09, 0.1, "same"),
        (1.3, 0.1, "slower"),
        (1.3, 0.4, "same"),
        (1.06, 0.05, "doubtful"),
        (0.5, 0.1, "faster"),
    ],
)
def test_a_ratio_is_judged_by_the_threshold_and_the_noise(factor, threshold, outcome):
    change = change_of(case(), case(seconds=0.05 * factor), threshold)
    assert (change.outcome, change.alarm) == (outcome, outcome == "slower")
    assert change.ratio.low < change.ratio.value == pytest.approx(factor)
    assert change.ratio.value < change.ratio.high


@pytest.mark.parametrize("samples", [[0.06, 0.06, 0.07, 0.08, 0.1, 0.11, 0.11], [0.065]])
def test_scattered_or_too_few_samples_are_doubtful(samples):
    assert change_of(case(), case(samples=samples)).outcome == "doubtful"


def test_drift_is_divided_out_both_ways():
    slow_day = change_of(case(), case(pace=1.4))
    assert slow_day.outcome == "same"
    assert (slow_day.ratio.value, slow_day.ratio.drift) == pytest.approx((1, 1.4))
    assert change_of(case(), case(seconds=0.065, pace=0.8)).outcome == "slower"


@pytest.mark.parametrize("other", [{"cpu": "Atom"}, {"python": "3.13.1"}])
def test_another_processor_or_python_is_no_drift(other):
    comparison = compare_runs([run(case())], [run(case(pace=2, host="there"), **other)])
    assert [(c.outcome, c.ratio.value) for c in comparison.changes] == [
        ("slower", pytest.approx(2))
    ]
    assert Difference("host", "here", "there") in comparison.differences
    assert [each.new for each in comparison.differences[1:]] == list(other.values())


def test_more_cases_need_more_evidence():
    def outcome(others):
        rest = [case(f"other {number}") for number in range(others)]
        old, new = run(case(), *rest), run(case(seconds=0.058), *rest)
        return compare_runs([old], [new]).changes[0].outcome

    assert (outcome(0), outcome(500)) == ("slower", "doubtful")


def test_a_short_call_is_slower_only_if_its_mates_stayed_or_it_is_far_slower():
    def outcomes(*factors):
        def side(factors):
            return [run(*(case(str(n), 1e-4 * f, group="g") for n, f in enumerate(factors)))]

        return [change.outcome for change in compare_runs(side([1, 1]), side(factors)).changes]

    assert outcomes(1.3, 1) == ["slower", "same"]
    assert outcomes(1.3, 1.3) == ["doubtful"] * 2
    assert outcomes(3, 3) == ["slower"] * 2


def test_swapping_the_runs_inverts_every_ratio():
    draw = random.Random(1)

    def drawn():
        cases = [case(str(n), pace=draw.uniform(0.8, 1.2), group=str(n % 3)) for n in range(8)]
        for each in cases:
            each.samples = [math.exp(draw.gauss(-7, 0.5)) for _ in range(draw.randint(1, 9))]
        return [run(*cases)]

    for _ in range(20):
        old, new = drawn(), drawn()
        back = {change.case.key: change.ratio for change in compare_runs(new, old).changes}
        for change in compare_runs(old, new).changes:
            there, reverse = change.ratio, back[change.case.key]
            assert (there.value * reverse.value, there.low * reverse.high) == pytest.approx((1, 1))


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("agree", "disagree", "lost agreement"),
        ("agree", "unavailable", "lost agreement"),
        ("agree", "inconclusive", "lost agreement"),
        ("diverged", "failed", "lost agreement"),
        ("failed", "agree", "changed verdict"),
        ("failed", "disagree", "changed verdict"),
        ("disagree", "disagree", "same"),
    ],
)
def test_verdicts(old, new, outcome):
    change = change_of(case(seconds=None, verdict=old), case(seconds=None, verdict=new))
    assert (change.outcome, change.alarm) == (outcome, outcome == "lost agreement")


def test_findings_that_are_no_alarm():
    peer = case(style="peer")
    changes = [
        change_of(case(), case(digits=12.5)),
        change_of(case(), case(seconds=None)),
        change_of(peer, replace(peer, verdict="disagree")),
        change_of(peer, case(seconds=1, style="peer")),
    ]
    assert [c.outcome for c in changes] == ["lost digits", "untimed", "lost agreement", "slower"]
    assert not any(change.alarm for change in changes)


def test_cases_match_by_key_and_then_by_host():
    old = run(
        case("renamed"),
        case("both", 1, host="slow"),
        case("both", 0.1, host="quick"),
        case("gone"),
        case("never", None, verdict="unavailable"),
    )
    new = run(
        case("both", 0.1, host="quick"),
        case("both", 1, host="another"),
        case("renamed", dataset="copy.csv"),
        case("added", dataset="line"),
    )
    comparison = compare_runs([old], [new])
    assert [(c.case.key, c.outcome) for c in comparison.changes[:2]] == [
        ("gone", "vanished"),
        ("added", "new"),
    ]
    assert [change.outcome for change in comparison.changes[2:]] == ["same"] * 3
    assert len(comparison.alarms) == 1


def test_one_slow_repeat_is_outvoted_but_one_wrong_repeat_is_not():
    old = [run(case())] * 3
    assert not compare_runs(old, [run(case(seconds=0.2)), *old[1:]]).alarms
    wrong = run(case(seconds=None, verdict="disagree"))
    (alarm,) = compare_runs(old, [*old[1:], wrong]).alarms
    assert (alarm.outcome, alarm.new.verdict) == ("lost agreement", "disagree")


@pytest.mark.parametrize("stranger", [run(case("b")), run(case(), numpy="2.5")])
def test_a_folder_of_repeats_holds_one_thing(tmp_path, stranger):
    for name in "12":
        save(tmp_path / name, run(case()))
    assert len(open_repeats(tmp_path)) == 2
    save(tmp_path / "1" / "later", stranger)
    assert len(open_repeats(tmp_path / "1")) == 1
    save(tmp_path / "3", stranger)
    with pytest.raises(ValueError, match="3 is no repeat of"):
        open_repeats(tmp_path)


def test_thresholds():
    assert [parse_threshold(text) for text in ("10%", "0.1", " 150 %", "0")] == [0.1, 0.1, 1.5, 0]
    for text in ("10", "-5%", "nan", "inf%", "", "ten"):
        with pytest.raises(ValueError, match="--threshold"):
            parse_threshold(text)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def compare(old, new, *options):
        folders = [save(store.claim_folder(tmp_path) / "run", side) for side in (old, new)]
        monkeypatch.setattr(sys, "argv", ["linbench", "compare", *map(str, folders), *options])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, "".join(capsys.readouterr())

    return compare


def test_exit_statuses(command):
    old, slower = run(case()), run(case(seconds=0.1))
    assert command(old, old)[0] == command(old, slower, "--threshold", "150%")[0] == 0
    status, text = command(old, slower)
    assert status == 1 and text.endswith("1 regression: 1 slower\n")
    status, text = command(old, run(case("b")))
    assert status == 2 and "no case in common" in text


def test_json_and_markdown(command, tmp_path):
    name = "[/b]|<img>"
    old = run(case(dataset=name))
    new = run(case(seconds=0.1, dataset=name, digits=9.0), numpy="2.5")
    assert name in command(old, new)[1]

    status, text = command(old, new, "--markdown", "--out", str(tmp_path / "out"))
    assert status == 1 and text == (tmp_path / "out" / "comparison.md").read_text()
    assert r"\[/b\]\|\<img\>" in text and "| 2.4 | 2.5 |" in text
    assert "| 49.6 ms to 99.2 ms | 2.00 (1.82 to 2.20) | agree 15.0 to agree 9.0 |" in text

    saved = json.loads(command(old, new, "--json")[1])
    assert saved == json.loads((tmp_path / "out" / "comparison.json").read_text())
    (only,) = saved["cases"]
    assert (saved["regressions"], only["outcome"], only["dataset"]) == (1, "slower", name)
    assert only["ratio"]["value"] == pytest.approx(2)
    assert saved["differences"] == [{"what": "numpy worker: numpy", "old": "2.4", "new": "2.5"}]

import random

import pytest

from linbench.report.findings import findings, first_screen
from linbench.report.first_use import first_use_section
from linbench.report.merge import merge_runs
from linbench.report.rivals import rivals_section
from linbench.report.verdict import tone, verdict_line


def rows(*runs):
    return [row for table in first_screen(merge_runs(runs)).tables for row in table.rows]


def test_verdict_when_all_agree(record, run_of):
    records = [record("jax"), record("numpy"), record("numpy", suite="study:scale")]
    records.append(record("inv", style="peer", verdict="disagree"))
    assert verdict_line(records) == (
        "NumPy and JAX agree with an independent reference in 3 cases."
    )
    assert tone([run_of(records)]) == "good"


def test_verdict_names_who_is_wrong_and_what_was_not_checked(record, run_of):
    records = [
        record("numpy"),
        record("jax", verdict="disagree", suite="study:scale"),
        record("torch", verdict="failed"),
        record("mxnet", verdict="unavailable"),
    ]
    assert verdict_line(records) == (
        "1 case disagreed with the reference (JAX) and 1 case failed (PyTorch); 1 agreed. "
        "Another 1 could not run (MXNet)."
    )
    assert tone([run_of(records)]) == "bad"


@pytest.mark.parametrize("verdict", ["inconclusive", "diverged", "unavailable"])
def test_checking_nothing_is_not_a_pass(record, run_of, verdict):
    records = [record(verdict=verdict)]
    assert verdict_line(records).startswith("No case was shown to agree")
    assert tone([run_of(records)]) == "partial"


def test_an_incomplete_run_says_so_first(record, run_of):
    run = run_of([record("numpy", 1), record("jax", 2)], complete=False, planned=40)
    assert findings([run])[0].startswith("This run is incomplete: 2 of 40 cases finished.")
    assert tone([run]) == "partial"


def test_winner_at_the_smallest_and_the_largest_size(record, run_of):
    times = {10: (1, 1.05), 100: (1, 4), 10_000: (3, 1)}
    records = [
        record(backend, seconds, rows=rows)
        for rows, pair in times.items()
        for backend, seconds in zip(("numpy", "jax"), pair, strict=True)
    ]
    assert rows(run_of(reversed(records))) == [
        ["Linear regression, closed form", "generated 10 × 20", "tie: NumPy and JAX", "1 s", "–"],
        [
            "Linear regression, closed form",
            "generated 10,000 × 20",
            "JAX",
            "1 s",
            "NumPy, 3× slower",
        ],
    ]


def test_a_winner_is_called_exactly_when_the_intervals_part(record, run_of):
    rng = random.Random(1)
    for _ in range(200):
        a, b = (record(n, rng.uniform(1, 2), spread=rng.uniform(0, 0.3)) for n in ("numpy", "jax"))
        expected = "NumPy" if a.high < b.low else "JAX" if b.high < a.low else "tie: NumPy and JAX"
        assert rows(run_of([a, b]))[0][2] == expected


@pytest.mark.parametrize("doubt", [{"low": None, "high": None}, {"samples": [1, 1, 1]}])
def test_a_time_without_a_real_interval_wins_nothing(record, run_of, doubt):
    run = run_of([record("numpy", 1, **doubt), record("jax", 9)])
    assert rows(run)[0][2] == "perhaps NumPy: too few rounds"


@pytest.mark.parametrize(
    "apart",
    [{"host": "lab"}, {"group": "other"}, {"verdict": "disagree"}, {"suite": "study:scale"}],
)
def test_what_is_never_compared(record, run_of, apart):
    fast = record("jax", 0.001)
    vars(fast).update(apart)
    told = findings([run_of([record("numpy", 1), fast])])
    assert told and all(line.startswith("The time of a fit.") for line in told)


def test_two_runs_on_one_host_are_not_compared(record, run_of):
    told = rows(run_of([record("numpy", 1)]), run_of([record("jax", 9)]))
    assert [row[2:] for row in told] == [["NumPy", "1 s"], ["JAX", "9 s"]]


def test_a_run_of_races_alone_keeps_its_row_beside_another_run(record, run_of):
    raced = run_of([record("jax", 1, suite="race"), record("numpy", 2, suite="race")])
    told = rows(run_of([record("numpy", 5)]), raced)
    assert [row[2:4] for row in told] == [["NumPy", "5 s"], ["JAX", "1 s"]]


def test_environments_are_series_of_their_own(record, run_of):
    run = run_of([record("jax", 3), record("jax", 1, env="old")])
    assert findings([run])[0] == (
        "Linear regression, closed form, on generated 1,000 × 20: JAX (old) against JAX, 3× faster."
    )


def test_prices_of_the_styles(record, run_of):
    times = {"loop": 200, "vectorized": 2, "autograd": 1, "module": 2.1}
    run = run_of(record("jax", t, suite="ladder", method="sgd", style=s) for s, t in times.items())
    assert [row[1:] for row in rows(run)] == [
        ["Python loop", "generated 1,000 × 20", "100× slower"],
        ["autograd", "generated 1,000 × 20", "2× faster"],
        ["high-level API", "generated 1,000 × 20", "no clear difference"],
    ]


@pytest.mark.parametrize(
    ("compiled", "spent_on"),
    [(True, "compiling"), (False, "loading compiled code"), (None, "compiling or loading")],
)
def test_a_first_use_counts_smaller_sizes_imports_and_the_baselines_own(
    record, run_of, compiled, spent_on
):
    records = [
        record("numba", 0.125, rows=10, first_seconds=5.125, compiled=compiled),
        record("numba", 0.25, first_seconds=0.25),
        record("jax", 2, first_seconds=3),
        record("numpy", 0.75, first_seconds=2.75),
    ]
    worker = {"host": "desk", "backend": "numba", "env": "", "device": "cpu", "import_seconds": 1}
    (table,) = first_use_section(run_of(records, workers=[worker])).tables
    small, large = "on generated 10 × 20", "on generated 1,000 × 20"
    assert [row[1:] for row in table.rows] == [
        ["NumPy", "–", "2 s", f"warming up, {large}", f"750 ms {large}", "–"],
        ["JAX", "–", "1 s", f"compiling, {large}", f"2 s {large}", "never"],
        ["Numba", "1 s", "5 s", f"{spent_on}, {small}", f"250 ms {large}", "after 8 fits"],
    ]


def test_a_loss_to_the_fastest_usable_rival_is_shown(record, run_of):
    peer = {"suite": "race", "style": "peer"}
    records = [
        record(name, seconds, suite="race") for name, seconds in (("numpy", 4), ("numba", 1))
    ]
    records += [record("slow", 9, **peer), record("quick", 2, digits=9.5, **peer)]
    records.append(record("wrong", 0.1, verdict="disagree", digits=2.5, **peer))
    section = rivals_section(records)
    assert section.tables[0].rows[0][2:] == [
        "quick, 2 s (9.5)",
        "2× slower (15.0)",
        "2× faster (15.0)",
    ]
    assert section.tables[-1].rows == [["wrong", "generated 1,000 × 20", "2.5"]]


@pytest.mark.parametrize(
    ("transfer", "with_transfer"),
    [
        ([3] * 7, "wins from generated 10,000 × 20"),
        ([30] * 7, "has no clear win at the largest size, generated 10,000 × 20"),
        ([3, 3, 3, 3, 30, 30, 30], "has no clear win at the largest size, generated 10,000 × 20"),
        ([3], "was not measured"),
    ],
)
def test_the_gpu_must_keep_winning(record, run_of, transfer, with_transfer):
    records = []
    for rows, cpu_seconds in {10: 2, 100: 1, 1000: 3, 10_000: 10}.items():
        records.append(record("numpy", cpu_seconds, rows=rows))
        rounds = {"samples": [1] * 7, "transfer_samples": transfer}
        records.append(record("torch", 1, rows=rows, device="cuda", **rounds))
    assert findings([run_of(records)])[0] == (
        "Linear regression, closed form, on the GPU: with the data on the device it wins from "
        "generated 1,000 × 20; "
        f"with transfer it {with_transfer}."
    )

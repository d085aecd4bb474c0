import random

import pytest

from linbench.report.findings import findings, verdict_line
from linbench.report.race import floor_seconds, race_section, races
from linbench.report.verdict import tone


def test_verdict_when_all_agree(record, run_of):
    records = [record("jax"), record("numpy"), record("numpy", suite="study:scale")]
    records.append(record("inv", style="peer", verdict="disagree"))
    assert verdict_line(records) == (
        "numpy and jax agree with the reference in 3 cases; none disagrees."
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
        "1 case disagreed with the reference (jax) and 1 case failed (torch); 1 agreed. "
        "Not counted: 1 unavailable (mxnet)."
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


def test_winner_by_size(record, run_of):
    times = {10: (1, 2), 100: (1, 4), 1000: (1, 1.05), 10_000: (3, 1)}
    records = [
        record(backend, seconds, rows=rows)
        for rows, pair in times.items()
        for backend, seconds in zip(("numpy", "jax"), pair, strict=True)
    ]
    assert findings([run_of(reversed(records))]) == [
        "Fastest closed form: numpy from 10 × 20 to 100 × 20, by 2× to 4×; "
        "a tie of numpy and jax at 1,000 × 20; jax at 10,000 × 20, by 3×."
    ]


def test_ties_with_a_common_core_are_told_once(record, run_of):
    records = [record(name, 1, rows=rows) for name in ("numpy", "jax") for rows in (10, 100)]
    records += [record("torch", 1, rows=10), record("torch", 2, rows=100)]
    assert findings([run_of(records)]) == [
        "Fastest closed form: a tie of numpy and jax from 10 × 20 to 100 × 20, "
        "at some sizes with others."
    ]


def test_a_winner_is_called_exactly_when_the_intervals_part(record, run_of):
    rng = random.Random(1)
    for _ in range(200):
        a, b = (record(n, rng.uniform(1, 2), spread=rng.uniform(0, 0.3)) for n in ("numpy", "jax"))
        expected = "numpy at" if a.high < b.low else "jax at" if b.high < a.low else "a tie"
        assert findings([run_of([a, b])])[0].startswith(f"Fastest closed form: {expected}")


@pytest.mark.parametrize("doubt", [{"low": None, "high": None}, {"samples": [1, 1, 1]}])
def test_a_time_without_a_real_interval_wins_nothing(record, run_of, doubt):
    run = run_of([record("numpy", 1, **doubt), record("jax", 9)])
    assert "a tie" in findings([run])[0]


@pytest.mark.parametrize(
    "apart",
    [{"host": "lab"}, {"group": "other"}, {"verdict": "disagree"}, {"suite": "study:scale"}],
)
def test_what_is_never_compared(record, run_of, apart):
    fast = record("jax", 0.001)
    vars(fast).update(apart)
    assert findings([run_of([record("numpy", 1), fast])]) == []


def test_two_runs_on_one_host_are_not_compared(record, run_of):
    assert findings([run_of([record("numpy", 1)]), run_of([record("jax", 9)])]) == []


def test_environments_are_series_of_their_own(record, run_of):
    run = run_of([record("jax", 3), record("jax", 1, env="old")])
    assert findings([run]) == [
        "Fastest closed form: jax@old at 1,000 × 20, by 3×.",
        "jax@old against jax: 3× faster (closed form, 1,000 × 20).",
    ]


def test_prices_of_the_styles(record, run_of):
    times = {"loop": 200, "vectorized": 2, "autograd": 1, "module": 2.1}
    run = run_of(record("jax", t, suite="ladder", method="sgd", style=s) for s, t in times.items())
    assert findings([run]) == [
        "A Python loop against vectorized code (SGD): jax 100× slower.",
        "Autograd against vectorized code (SGD): jax 2× faster.",
        "The high-level API against vectorized code (SGD): jax no clear difference.",
    ]


def test_compilation_paid_at_a_smaller_size_still_counts(record, run_of):
    records = [
        record("numba", 0.125, rows=10, first_seconds=5.125),
        record("numba", 0.25, first_seconds=0.25),
        record("jax", 2, first_seconds=3),
        record("jax", 2.1, style="vectorized"),
        record("torch", 0.5, first_seconds=9),
        record("numpy", 0.75, first_seconds=0.75),
    ]
    assert findings([run_of(records)])[-1] == (
        "Compilation (closed form): jax's 1 s shows no gain against jax vectorized at 1,000 × 20; "
        "numba's 5 s pays off after 10 fits against numpy tuned at 1,000 × 20."
    )


@pytest.mark.parametrize(
    ("transfer", "with_transfer"),
    [
        ([3] * 7, "wins from 10,000 × 20"),
        ([30] * 7, "has no clear win at the largest size, 10,000 × 20"),
        ([3, 3, 3, 3, 30, 30, 30], "has no clear win at the largest size, 10,000 × 20"),
        ([3], "was not measured"),
    ],
)
def test_the_gpu_must_keep_winning(record, run_of, transfer, with_transfer):
    records = []
    for rows, cpu_seconds in {10: 2, 100: 1, 1000: 3, 10_000: 10}.items():
        records.append(record("numpy", cpu_seconds, rows=rows))
        rounds = {"samples": [1] * 7, "transfer_samples": transfer}
        records.append(record("torch", 1, rows=rows, device="cuda", **rounds))
    assert findings([run_of(records)])[1] == (
        "GPU, closed form: with the data on the device it wins from 1,000 × 20; "
        f"with transfer it {with_transfer}."
    )


@pytest.mark.parametrize(
    ("rival_seconds", "outcome"),
    [(5, "met"), (4.1, "too close to call"), (3, "missed"), (None, "not measured")],
)
def test_a_target_is_judged_against_the_fastest_right_rival(record, run_of, rival_seconds, outcome):
    target = {"against": "lstsq", "rivals": ["a/peer", "b/peer", "wrong/peer"], "ratio": 4}
    peer = {"suite": "race", "style": "peer"}
    (race,) = races(
        run_of(
            [
                record("numpy", 1, suite="race", tags={"targets": [target]}),
                record("a", rival_seconds, **peer),
                record("b", rival_seconds and 50, **peer),
                record("wrong", 0.1, verdict="disagree", **peer),
                record("not a rival", 0.1, **peer),
            ]
        )
    )
    assert race.outcome == outcome


def test_a_rival_with_few_digits_counts_if_it_fits_as_well(record, run_of):
    rivals = ["rough/peer", "wrong/peer", "huge/peer"]
    target = {"against": "them", "rivals": rivals, "ratio": 1.2, "mean": 2}
    peer, records = {"suite": "race", "style": "peer", "verdict": "disagree"}, []
    for rows, seconds in ((10, 2), (100, 8)):
        records += [
            record("numba", 1, rows=rows, suite="race", tags={"targets": [target]}),
            record("rough", seconds, rows=rows, digits=6.6, loss_digits=13, **peer),
            record("wrong", 0.1, rows=rows, digits=0.2, loss_digits=2, **peer),
            record("huge", 0.1, rows=rows, digits=0, loss_digits=7, **peer),
        ]
    assert [race.rival.backend for race in races(run_of(records))] == ["rough", "rough"]
    assert (
        "numba is 4× as fast as them in the geometric"
        in race_section(run_of(records)).paragraphs[-1]
    )


@pytest.mark.parametrize(("seconds", "outcome"), [(0.04, "met"), (0.06, "missed")])
def test_nearness_to_the_limit_is_judged(record, run_of, seconds, outcome):
    target = {"against": "the limit", "rivals": [], "ratio": 1 / 3, "limit": True}
    place = {"host": "desk", "device": "cpu", "dtype": "float64"}
    limits = [{**place, "bytes_per_second": 1e10, "flops_per_second": 1e11}]  # 16 ms
    ours = record(
        "torch", seconds, suite="race", rows=10**6, features=19, tags={"targets": [target]}
    )
    assert [race.outcome for race in races(run_of([ours], limits=limits))] == [outcome]


def test_the_limit_is_the_slower_of_memory_and_arithmetic(record):
    place = {"host": "desk", "device": "cpu", "dtype": "float64"}
    limits = [{**place, "bytes_per_second": 1e10, "flops_per_second": 1e11}]
    tall = {"rows": 10**6, "features": 19}
    assert floor_seconds(record(**tall), limits) == pytest.approx(160e6 / 1e10)
    assert floor_seconds(record(rows=10**4, features=999), limits) == pytest.approx(1e10 / 1e11)
    assert floor_seconds(record(method="sgd", epochs=3, **tall), limits) == pytest.approx(0.048)
    assert floor_seconds(record(host="lab"), limits) is None


def test_wrong_peers_are_named(whole_run):
    assert "Wrong peers: inv (2.5 digits on plane)." in findings([whole_run()])

"""The project's speed targets, which the benchmarks judge."""

import pytest
from linbench.bench.targets import floor_seconds, races, target_lines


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
    assert target_lines(run_of(records))[-2].startswith("Numba is 4× them in the geometric mean")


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

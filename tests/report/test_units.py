import random

import pytest

from linbench.report import units


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (2.5e-5, "25 µs"),
        (0.0009997, "1 ms"),
        (0.04321, "43.2 ms"),
        (4321.0, "4,320 s"),
        (4e-13, "0.0004 ns"),
        (None, "–"),
    ],
)
def test_seconds(seconds, text):
    assert units.format_seconds(seconds) == text


def test_every_time_reads_back_to_three_figures():
    sizes = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1}
    rng = random.Random(0)
    for _ in range(2000):
        seconds = 10 ** rng.uniform(-15, 9)
        number, unit = units.format_seconds(seconds).split()
        assert float(number.replace(",", "")) * sizes[unit] == pytest.approx(seconds, 5.1e-3, 0)


def test_other_units():
    assert units.format_bytes(160e6) == "160 MB"
    assert units.format_flops(9.87e10) == "98.7 GFLOP/s"
    assert units.format_ratio(12345) == "12,300×"
    assert units.format_number(4.3e18) == "4.3e18"
    assert units.format_number(-5e-5) == "-5e-5"
    assert units.format_digits(12.99) == "12.9"


def test_listing():
    assert [units.listing(list("abc"[:n])) for n in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert units.listing(list("abcde"), most=2) == "a, b and 3 more"

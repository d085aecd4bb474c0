"""Numbers as a reader wants them: three significant figures, a unit, and never a rounded zero."""

from __future__ import annotations

import math
from collections.abc import Sequence

MISSING = "–"
TIME_UNITS = ((1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s"))
PREFIXES = ((1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T"))


def _three_figures(x: float) -> float:
    return float(f"{x:.3g}")


def format_number(x: float | None) -> str:
    if x is None:
        return MISSING
    x = _three_figures(x)
    if 1000 <= abs(x) < 1e7:
        return f"{x:,.0f}"
    return f"{x:.3g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def _in_units(x: float | None, units: Sequence[tuple[float, str]], suffix: str = "") -> str:
    if x is None:
        return MISSING
    x = _three_figures(x)  # first, so that 999.7 µs becomes 1 ms
    size, name = max((unit for unit in units if unit[0] <= abs(x)), default=units[0])
    return f"{format_number(x / size)} {name}{suffix}"


def format_seconds(x: float | None) -> str:
    return _in_units(x, TIME_UNITS)


def format_bytes(x: float | None) -> str:
    return _in_units(x, PREFIXES, "B")


def format_flops(x: float | None) -> str:
    return _in_units(x, PREFIXES, "FLOP/s")


def format_ratio(x: float | None) -> str:
    return MISSING if x is None else f"{format_number(x)}×"


def format_digits(x: float | None) -> str:
    """Rounded down, so that no digit is claimed that was not there."""
    return MISSING if x is None else f"{math.floor(round(x * 10, 6)) / 10:.1f}"


def format_interval(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return MISSING
    return f"{format_seconds(low)} to {format_seconds(high)}"


def format_shape(rows: int, features: int) -> str:
    return f"{rows:,} × {features:,}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(names: Sequence[str], most: int = 6) -> str:
    """'a, b and c', cut short after `most` names."""
    shown = list(names) if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))

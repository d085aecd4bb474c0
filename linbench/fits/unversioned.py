"""The fit.json of linbench 0.1, whose encoding of columns shows only in its names and notes."""

from __future__ import annotations

import ast
import math
import re
from dataclasses import asdict
from typing import Any

from linbench.datasets.names import quoted
from linbench.datasets.powers import Powers

TEXT = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
ONE_HOT = re.compile(rf"One-hot encoded {TEXT} as ([\d,]+) columns?, relative to {TEXT}\.")
UNIT = re.compile(rf"Read {TEXT} in {TEXT}\.")


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """As format 1."""
    features, powers = _without_powers(list(saved["coef"]))
    return saved | {
        "targets": [saved["target"]],
        "classes": None,
        "objective": {"intercept": saved["intercept"] != 0},
        "dtype": "float64",
        "techniques": [],
        "warnings": [],
        "losses": [],
        "std_errors": None,
        "freedom": None,
        "encoding": {"columns": _columns(features, saved["notes"]), "powers": powers},
    }


def _without_powers(terms: list[str]) -> tuple[list[str], dict[str, Any] | None]:
    """The features come first, and their products after them in a fixed order."""
    for count in range(1, len(terms)):
        degree = 2
        while math.comb(count + degree, count) - 1 < len(terms):
            degree += 1
        powers = Powers(degree, (0.0,) * count)
        is_as_many = math.comb(count + degree, count) - 1 == len(terms)
        if is_as_many and powers.names(terms[:count]) == tuple(terms):
            return terms[:count], asdict(powers)
    return terms, None


def _columns(features: list[str], notes: list[str]) -> list[dict[str, Any]]:
    encoded = {m[1]: m for m in map(ONE_HOT.fullmatch, notes) if m}
    units = {m[1]: ast.literal_eval(m[2]) for m in map(UNIT.fullmatch, notes) if m}
    columns: list[dict[str, Any]] = []
    while features:
        first = features[0]
        names = [first[: sign.start()] for sign in re.finditer("=", first)]
        name = next((name for name in names if quoted(name) in encoded), None)
        if name is None:
            unit = units.get(quoted(first))
            columns.append({"name": first, "unit": unit} if unit else {"name": first})
            features = features[1:]
            continue
        note = encoded.pop(quoted(name))
        count = int(note[2].replace(",", ""))
        levels = [ast.literal_eval(note[3]), *(each[len(name) + 1 :] for each in features[:count])]
        columns.append({"name": name, "levels": levels, "encodes_first": False})
        features = features[count:]
    return columns

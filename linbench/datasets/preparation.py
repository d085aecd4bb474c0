"""Held-out rows, polynomial features and subsets."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from linbench.arrays import Host
from linbench.datasets.dataset import Dataset
from linbench.datasets.frames import FrameEncoder
from linbench.datasets.memory import require_memory
from linbench.datasets.powers import Powers
from linbench.tiles import filled

MAX_POLYNOMIAL_FEATURES = 20_000
LARGE_OFFSET = 100  # a mean, in standard deviations
WORST_CONDITION = 1e11


def hold_out(data: Dataset, share: float, seed: int = 0) -> Dataset:
    """Set a seeded share of the rows aside. Solvers never see them, so no statistic does."""
    if not 0 < share < 1:
        raise ValueError(f"--test-size is a share of the rows between 0 and 1, not {share}")
    count = max(1, round(share * len(data.y)))
    if count >= len(data.y):
        raise ValueError(f"--test-size {share} leaves none of the {len(data.y)} rows to train on")
    held = np.zeros(len(data.y), bool)
    held[np.random.default_rng(seed).permutation(len(held))[:count]] = True
    test = data.rows(held)
    return replace(data.rows(~held), held_out=(test.X, test.y), held_out_weights=test.weights)


def resample(data: Dataset, rows: int, seed: int = 0) -> Dataset:
    """Rows drawn with replacement: a small table's columns, at a size worth timing."""
    if rows < 1:
        raise ValueError(f"--resample must be 1 or more rows, not {rows}")
    require_memory(8 * rows * (data.X.shape[1] + 3), f"--resample {rows}")
    chosen = np.random.default_rng(seed).integers(len(data.y), size=rows)
    if data.classes and len(lost := np.setdiff1d(data.y, data.y[chosen])):
        label = data.classes[int(lost[0])]
        raise ValueError(f"--resample {rows} drew no row of the class {label!r}; draw more rows")
    X = filled(lambda tile: data.X[chosen[tile]], (rows, data.X.shape[1]))
    weights = None if data.weights is None else data.weights[chosen]
    return replace(data, name=f"{data.name} resampled", X=X, y=data.y[chosen], weights=weights)


def polynomial(data: Dataset, degree: int, intercept: bool = True) -> Dataset:
    """Every product of up to `degree` features, in the user's units."""
    if degree < 1:
        raise ValueError(f"--degree must be 1 or more, not {degree}")
    features = len(data.features)
    count = math.comb(features + degree, features) - 1
    if count > MAX_POLYNOMIAL_FEATURES:
        raise ValueError(
            f"--degree {degree} would make more than {MAX_POLYNOMIAL_FEATURES:,} features"
        )
    require_memory(
        8 * count * (len(data.y) + len(data.held_out[1] if data.held_out else ())),
        f"--degree {degree}",
    )
    powers = Powers(degree, tuple(_centre(column, degree) for column in data.X.T), intercept)
    names = powers.names(data.features)
    if len(set(names)) < count:
        raise ValueError("a column is already named like a product that --degree makes; drop it")
    held_out = data.held_out and (powers.expand(data.held_out[0]), data.held_out[1])
    encoder = replace(data.encoder or FrameEncoder(data.features, None), powers=powers)
    X = powers.expand(data.X)
    return replace(data, X=X, features=names, held_out=held_out, encoder=encoder)


@np.errstate(all="ignore")
def _centre(column: Host, degree: int) -> float:
    """A round number near the mean, if powers about zero would be too alike to tell apart."""
    mean, spread = column.mean(), np.std(column - column[0])
    offset = abs(mean) / spread
    condition = (2 * offset + 2) ** degree  # roughly that of the column's powers
    if not (1 < offset < math.inf and (offset > LARGE_OFFSET or condition > WORST_CONDITION)):
        return 0.0
    return round(float(mean), -math.floor(math.log10(spread)))


def spaced_rows(data: Dataset, count: int) -> Dataset:
    """About `count` rows, evenly spaced, as the first rows of sorted data are all alike."""
    if count >= len(data.y):
        return data
    rows = np.arange(count) * len(data.y) // count
    if data.classes:  # each class needs a row
        rows = np.union1d(rows, np.unique(data.y, return_index=True)[1])
    if data.weights is not None:
        rows = np.union1d(rows, data.weights.argmax())
    return data.rows(rows)

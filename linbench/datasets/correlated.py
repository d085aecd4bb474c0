"""Generated data with the traits of real tables: correlations, offsets, units and rounding."""

from __future__ import annotations

import math

import numpy as np

from linbench.arrays import Host
from linbench.datasets.dataset import Dataset
from linbench.datasets.memory import require_memory
from linbench.tiles import over_tiles


def correlated(
    rows: int = 1000,
    features: int = 10,
    correlation: float = 0.9,
    offset: float = 3.0,
    intercept: float = 1.5,
    decimals: int | None = None,
    targets: int = 1,
    seed: int = 0,
) -> Dataset:
    """Each pair of columns has this correlation, and each mean is `offset` standard deviations."""
    if not (rows >= 1 and features >= 1 and targets >= 1 and seed >= 0):
        raise ValueError("correlated data needs rows, features and targets >= 1, and seed >= 0")
    if not (0 <= correlation < 1 and math.isfinite(offset) and math.isfinite(intercept)):
        raise ValueError("correlated data needs 0 <= correlation < 1, and finite numbers")
    name = f"correlated {rows}x{features}"
    require_memory(8 * rows * (features + targets), name)
    random = np.random.default_rng(seed)
    units = random.integers(1, 100, features).astype(float)
    weights = random.standard_normal((targets, features)) / units
    X, y = np.empty((rows, features)), np.empty((rows, targets))

    def fill(tile: slice) -> None:
        own, values = np.random.default_rng([seed, 1 + tile.start]), X[tile]
        own.standard_normal(out=values)
        values *= math.sqrt(1 - correlation)
        values += math.sqrt(correlation) * own.standard_normal((len(values), 1)) + offset
        values *= units
        if decimals is not None:
            values.round(decimals, out=values)
        y[tile] = _signal(values, weights) + intercept + own.standard_normal(y[tile].shape)

    over_tiles(fill, X.shape)
    traits = {
        f"at {correlation:g}": correlation != 0.9,
        f"offset {offset:g}": offset != 3,
        f"intercept {intercept:g}": intercept != 1.5,
        f"to {decimals} decimals": decimals is not None,
        f"seed {seed}": seed != 0,
    }
    name = " ".join([name, *(trait for trait, differs in traits.items() if differs)])
    names = tuple(f"x{j + 1}" for j in range(features))
    if targets == 1:
        return Dataset(name, X, y[:, 0], names)
    target_names = tuple(f"y{k + 1}" for k in range(targets))
    return Dataset(name, X, y, names, ", ".join(target_names), targets=target_names)


def _signal(values: Host, weights: Host) -> Host:
    """Not a matrix product, whose rounding depends on the processor."""
    return np.column_stack([(values * each).sum(axis=1) for each in weights])

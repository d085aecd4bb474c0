"""A description of data that can be saved, and loaded again later."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from linbench.datasets.builtin import BUILT_IN, generate
from linbench.datasets.correlated import correlated
from linbench.datasets.dataset import Dataset
from linbench.datasets.options import ReadingOptions
from linbench.datasets.preparation import hold_out, polynomial, resample

GENERATORS: dict[str, Callable[..., Dataset]] = {"generated": generate, "correlated": correlated}
FRACTIONAL_OPTIONS = ("noise", "condition", "correlation", "offset", "intercept")


@dataclass(frozen=True)
class Source(ReadingOptions):
    name: str  # a built-in set, a file, or a generator: "generated:rows=1e5,features=20"
    degree: int = 1
    test_size: float = 0.0
    seed: int = 0
    resample: int | None = None  # to this many rows

    @property
    def is_file(self) -> bool:
        return self.name not in BUILT_IN and self.name.partition(":")[0] not in GENERATORS

    def load(self) -> Dataset:
        if self.is_file:
            data = self._read()
        else:
            data = BUILT_IN[self.name]() if self.name in BUILT_IN else _generated(self.name)
            changed = self.features or self.drop or self.categorical or self.weights
            if self.target or changed or self.labels and not data.classes:
                data = self._choose_columns(data)
        data = hold_out(data, self.test_size, self.seed) if self.test_size else data
        data = polynomial(data, self.degree, self.intercept) if self.degree != 1 else data
        return data if self.resample is None else resample(data, self.resample, self.seed)

    def _read(self) -> Dataset:
        from linbench.datasets.files import read_file

        if not Path(self.name).is_file():
            names = ", ".join([*BUILT_IN, *GENERATORS])
            raise ValueError(f"{self.name} is neither a file nor one of {names}")
        options = {field.name: getattr(self, field.name) for field in fields(ReadingOptions)}
        return read_file(Path(self.name), **options)

    def _choose_columns(self, data: Dataset) -> Dataset:
        import polars as pl

        from linbench.datasets.files.features import to_dataset
        from linbench.datasets.files.sheet import Sheet

        columns = list(map(pl.Series, np.column_stack([data.X, data.y]).T))
        if data.classes:
            columns[-1] = pl.Series(data.classes).gather(data.y.astype(int))
        targets = data.targets or (data.target,)
        table = Sheet([*data.features, *targets], columns, usual_target=",".join(targets))
        return to_dataset(table, data.name, self)


def generated(generator: str = "generated", **options: float) -> Source:
    return Source(f"{generator}:" + ",".join(f"{name}={value}" for name, value in options.items()))


def _generated(spec: str) -> Dataset:
    generator, _, given = spec.partition(":")
    known = inspect.signature(GENERATORS[generator]).parameters
    options: dict[str, Any] = {}
    for option in filter(None, given.split(",")):
        name, _, text = (part.strip() for part in option.partition("="))
        whole = name not in FRACTIONAL_OPTIONS
        try:
            if name not in known or whole and not float(text).is_integer():
                raise ValueError
            options[name] = int(float(text)) if whole else float(text)
        except ValueError:
            raise ValueError(
                f"cannot read {option!r}; write {generator}:rows=1e5,features=20, "
                f"with any of {', '.join(known)}"
            ) from None
    return GENERATORS[generator](**options)

"""Each step's losses and errors, and a sample of its numbers, kept on disk so as not to grow."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from linbench.arrays import Host

COORDINATES = 512  # in the sample, over all tensors


class Journal:
    def __init__(self, path: Path, gradients: Sequence[Host]) -> None:
        self.path = path
        share, random = max(4, COORDINATES // len(gradients)), np.random.default_rng(0)
        self.chosen = []
        for gradient in gradients:  # the largest too, as only they show clipping by value
            largest = np.argsort(np.abs(gradient[:100_000]))[-share // 2 :]
            self.chosen.append(np.union1d(largest, random.integers(gradient.size, size=share)))
        self.tensors = np.repeat(np.arange(len(gradients)), [len(each) for each in self.chosen])
        sample = (float, (2, len(self.tensors)))  # the old script's, then the new one's
        self.row = np.dtype(
            [
                ("loss", float, 2),
                ("rows", float, 2),
                ("errors", float, (len(gradients),)),
                ("norms", float, (2, len(gradients))),
                ("values", *sample),
                ("gradients", *sample),
                ("moves", *sample),
            ]
        )
        path.write_bytes(b"")

    def sample(self, tensors: Sequence[Host]) -> Host:
        return np.concatenate([t[chosen] for t, chosen in zip(tensors, self.chosen, strict=True)])

    def add(self, **fields: object) -> None:
        row = np.zeros((), self.row)
        for name, value in fields.items():
            row[name] = value
        with self.path.open("ab") as file:
            file.write(row.tobytes())

    def read(self) -> Host:
        is_empty = not self.path.stat().st_size
        return np.zeros(0, self.row) if is_empty else np.memmap(self.path, self.row, "r")

"""The two ways to fit, as plain settings."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, TypeAlias

import numpy as np

from linbench.solvers.backend import Host
from linbench.solvers.rules import Rule


@dataclass(frozen=True)
class ClosedForm:
    """The least-squares solution; of least norm where there is more than one."""

    name: ClassVar[str] = "closed_form"


@dataclass(frozen=True)
class SGD:
    """Minibatch descent on half the mean squared error."""

    name: ClassVar[str] = "sgd"

    lr: float | None = None
    batch_size: int | None = 32
    epochs: int | None = None
    seed: int = 0
    shuffle: bool = True
    standardize: bool = True
    init: Sequence[float] | None = None
    history: bool = True
    tol: float | None = None
    loss_tol: float | None = None
    clip: float | None = None
    optimizer: str = "sgd"

    def __post_init__(self) -> None:
        # Values are stored as plain Python ones, so that a method hashes and is valid JSON.
        for name in ("lr", "clip", "tol", "loss_tol"):
            if (value := getattr(self, name)) is not None:
                may_be_zero = name.endswith("tol")
                if not _is(value, Real) or not (0 < value < math.inf or may_be_zero and value == 0):
                    raise ValueError(f"{name} must be a positive, finite number, not {value!r}")
                object.__setattr__(self, name, float(value))
        for name, least in (("batch_size", 1), ("epochs", 1), ("seed", 0)):
            if (value := getattr(self, name)) is not None or name == "seed":
                if not _is(value, Integral) or value < least:
                    raise ValueError(f"{name} must be a whole number from {least}, not {value!r}")
                object.__setattr__(self, name, int(value))
        for name in ("shuffle", "standardize", "history"):
            if (value := getattr(self, name)) not in (True, False):
                raise ValueError(f"{name} must be True or False, not {value!r}")
            object.__setattr__(self, name, bool(value))
        if self.optimizer not in Rule.__members__:
            names = ", ".join(Rule.__members__)
            raise ValueError(f"unknown optimizer {self.optimizer!r}; choose from {names}")
        if self.init is not None:
            init = np.atleast_1d(self.init)
            if init.ndim != 1 or init.dtype.kind not in "iuf" or not np.isfinite(init).all():
                raise ValueError("init must be a flat sequence of finite numbers")
            object.__setattr__(self, "init", tuple(init.astype(float).tolist()))

    def rows_per_batch(self, n_rows: int) -> int:
        return min(self.batch_size or n_rows, n_rows)

    @property
    def seeks_optimum(self) -> bool:
        """With neither a rate nor epochs, a fit chooses both and runs until it is there."""
        return self.lr is None and self.epochs is None

    def epoch_count(self, n_rows: int, n_features: int = 0) -> int:
        """`epochs`, or by default enough of them for a well-chosen constant rate."""
        if self.epochs is not None:
            return self.epochs
        size = self.rows_per_batch(n_rows)
        steps = max(2000, 50 * min(n_features, n_rows))  # a stable rate shrinks as the rank grows
        least = 5 if self.optimizer in ("sgd", "momentum") else 20
        return max(least, math.ceil(160 / size), math.ceil(steps / math.ceil(n_rows / size)))

    def orders(self, n_rows: int, n_features: int = 0) -> Iterator[Host]:
        """Each epoch's row order."""
        generator = np.random.default_rng(self.seed)
        for _ in range(self.epoch_count(n_rows, n_features)):
            yield generator.permutation(n_rows) if self.shuffle else np.arange(n_rows)

    def batches(self, n_rows: int, n_features: int = 0) -> Iterator[Host]:
        """Every step's row indices, through all epochs.

        `n_features` matters only with `epochs=None` and more than 40 features. With
        `lr=None` too, a fit plans epochs of its own instead.
        """
        size = self.rows_per_batch(n_rows)
        for order in self.orders(n_rows, n_features):
            for start in range(0, n_rows, size):
                yield order[start : start + size]


@dataclass(frozen=True)
class VectorAdd:
    """Not a fit: the textbook's sum of two vectors, here the first feature and the target."""

    name: ClassVar[str] = "vector_add"


Method: TypeAlias = ClosedForm | SGD
Work: TypeAlias = ClosedForm | SGD | VectorAdd


def to_json(work: Work) -> dict[str, Any]:
    return {"name": work.name, **asdict(work)}


def from_json(saved: dict[str, Any]) -> Work:
    kinds: dict[str, Any] = {kind.name: kind for kind in (ClosedForm, SGD, VectorAdd)}
    work: Work = kinds[saved["name"]](**{k: v for k, v in saved.items() if k != "name"})
    return work


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)

"""The ways to fit, as plain settings."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, ClassVar, TypeAlias, get_args

import numpy as np

from linbench.arrays import Host

MOMENTUM, BETAS = 0.9, (0.9, 0.999)


class Rule(IntEnum):
    """The optimizers."""

    sgd = 0
    momentum = 1
    adagrad = 2
    rmsprop = 3
    adam = 4
    nesterov = 5
    adamw = 6


WITH_MOMENTUM = (Rule.momentum, Rule.nesterov)
ADAPTIVE = (Rule.adagrad, Rule.rmsprop, Rule.adam, Rule.adamw)
USED_BY = {"momentum": WITH_MOMENTUM, "betas": (Rule.adam, Rule.adamw), "eps": ADAPTIVE}


@dataclass(frozen=True)
class ClosedForm:
    """The least-squares solution; of least norm where there is more than one."""

    name: ClassVar[str] = "closed_form"


@dataclass(frozen=True)
class Newton:
    """A linear classifier's optimum, by Newton's method."""

    name: ClassVar[str] = "newton"


@dataclass(frozen=True)
class SGD:
    """Minibatch descent. docs/python.md explains each setting."""

    name: ClassVar[str] = "sgd"

    lr: float | Sequence[float] | None = None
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
    momentum: float = MOMENTUM
    betas: Sequence[float] = BETAS
    eps: float | None = None
    weight_decay: float | None = None

    def __post_init__(self) -> None:
        # Values are stored as plain Python ones, so that a method hashes and is valid JSON.
        for name in ("clip", "eps", "tol", "loss_tol", "weight_decay"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _positive(name, value, name not in ("clip", "eps")))
        object.__setattr__(self, "momentum", _decay("momentum", self.momentum))
        if np.shape(self.betas) != (2,):
            raise ValueError(f"betas must be two numbers, not {self.betas!r}")
        object.__setattr__(self, "betas", tuple(_decay("betas", beta) for beta in self.betas))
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
        self._check_rates()
        if self.init is not None:
            init = np.atleast_1d(self.init)
            if init.ndim != 1 or init.dtype.kind not in "iuf" or not np.isfinite(init).all():
                raise ValueError("init must be a flat sequence of finite numbers")
            object.__setattr__(self, "init", tuple(init.astype(float).tolist()))

    def _check_rates(self) -> None:
        if not isinstance(self.lr, list | tuple | np.ndarray):
            object.__setattr__(self, "lr", None if self.lr is None else _positive("lr", self.lr))
            return
        rates = tuple(_positive("each lr", rate) for rate in np.array(self.lr, object, ndmin=1))
        if not rates or self.epochs not in (None, len(rates)):
            epochs = self.epochs or "the"
            raise ValueError(f"lr has {len(rates)} rates; it needs one for each of {epochs} epochs")
        object.__setattr__(self, "lr", rates)
        object.__setattr__(self, "epochs", len(rates))

    @property
    def rule(self) -> Rule:
        return Rule[self.optimizer]

    def unused_settings(self) -> list[str]:
        """Those that were changed, though this optimizer does not read them."""
        return [
            name
            for name, rules in USED_BY.items()
            if self.rule not in rules and getattr(self, name) not in (getattr(SGD, name), 0)
        ]

    def rates(self, n_rows: int, n_features: int = 0) -> Sequence[float]:
        """Each epoch's rate, where `lr` is given."""
        if self.lr is None:
            raise ValueError("this method leaves its rates to the fit")
        if isinstance(self.lr, Sequence):
            return self.lr
        return [self.lr] * self.epoch_count(n_rows, n_features)

    def rows_per_batch(self, n_rows: int) -> int:
        return min(self.batch_size or n_rows, n_rows)

    def takes_all(self, n_rows: int) -> bool:
        """Whether each step is on the full batch."""
        return self.rows_per_batch(n_rows) == n_rows

    @property
    def seeks_optimum(self) -> bool:
        """Whether a linear model runs until it is there. A weight decay pulls it elsewhere."""
        return self.lr is None and self.epochs is None and not self.weight_decay

    def epoch_count(self, n_rows: int, n_features: int = 0) -> int:
        """`epochs`, or by default enough of them for a well-chosen constant rate."""
        if self.epochs is not None:
            return self.epochs
        size = self.rows_per_batch(n_rows)
        steps = max(2000, 50 * min(n_features, n_rows))  # a stable rate shrinks as the rank grows
        least = 20 if self.rule in ADAPTIVE else 5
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


Method: TypeAlias = ClosedForm | Newton | SGD
METHODS: dict[str, type[Method]] = {kind.name: kind for kind in get_args(Method)}


def _positive(name: str, value: Any, or_zero: bool = False) -> float:
    if not _is(value, Real) or not (0 < value < math.inf or or_zero and value == 0):
        zero = " or 0" if or_zero else ""
        raise ValueError(f"{name} must be a positive, finite number{zero}, not {value!r}")
    return float(value)


def _decay(name: str, value: Any) -> float:
    if not _is(value, Real) or not 0 <= value < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}")
    return float(value)


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)

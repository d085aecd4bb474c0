"""What an optimizer was given and what it did, and how closely a rule replays that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.rules import Coordinates, Optimizer, Rule


@dataclass(frozen=True)
class History:
    """Each array has a row for each step. The columns may be a sample of the parameters."""

    values: Host
    gradients: Host
    moves: Host
    norms: Host  # of each whole tensor's gradient
    rows: Host  # in the batch
    coordinates: Coordinates
    tolerance: float  # of a move, relative to its length
    eps: float  # the parameters' precision

    def first(self, steps: int) -> History:
        names = "values", "gradients", "moves", "norms", "rows"
        return replace(self, **{name: getattr(self, name)[:steps] for name in names})

    def over(self, divisor: float) -> History:
        return replace(self, gradients=self.gradients / divisor, norms=self.norms / abs(divisor))

    @cached_property
    def weights(self) -> Host:
        """One over the error that is allowed in each tensor, for each of its coordinates."""
        lengths = self.lengths(self.moves)
        lengths[1:] = np.maximum(lengths[1:], lengths[:-1] / 2)
        lengths = np.maximum(lengths, 1e-3 * lengths.max(axis=1, keepdims=True))
        allowed = self.tolerance * lengths + 2 * self.eps * self.lengths(self.values)
        floor = 1e-6 * allowed.max() or 1.0
        weights: Host = 1 / np.maximum(allowed, floor)[:, self.coordinates.tensors]
        return weights

    def lengths(self, arrays: Host) -> Host:
        """Of each tensor at each step."""
        members = np.eye(self.norms.shape[1])[self.coordinates.tensors]
        return np.sqrt(np.square(arrays) @ members)

    def is_within(self, misfit: Host) -> bool:
        return bool((self.lengths(misfit) <= 1).all())

    @np.errstate(all="ignore")
    def replay(self, rule: Rule, rates: Host | None = None) -> Replay:
        """Without `rates`, each step takes the one that fits it best."""
        optimizer = Optimizer(rule, self.coordinates)
        carried, directions = np.zeros((2, *self.moves.shape))
        for step, rows in enumerate(self.rows):
            scale = self.rows[0] / rows if rule.divides_by_rows else 1.0
            given = self.values[step], self.gradients[step], scale, self.norms[step]
            carried[step], directions[step] = optimizer.propose(*given)
            if rule.rate_inside:
                wanted = (-self.moves[step] - carried[step]) * self.weights[step]
                measured = _multiples(wanted, directions[step] * self.weights[step])
                optimizer.commit(float(measured if rates is None else rates[step]))
        return Replay((-self.moves - carried) * self.weights, directions * self.weights)


@dataclass(frozen=True)
class Replay:
    """In units of the error that is allowed."""

    wanted: Host
    directions: Host

    def rates(self, is_scheduled: bool) -> Host:
        if is_scheduled:
            return _multiples(self.wanted, self.directions)
        return np.full(len(self.wanted), _multiples(self.wanted.ravel(), self.directions.ravel()))

    def misfit(self, rates: Host) -> Host:
        return np.asarray(self.wanted - rates[:, None] * self.directions)


@np.errstate(all="ignore")
def _multiples(vectors: Host, of: Host) -> Host:
    squares = np.square(of).sum(axis=-1)
    return np.asarray((vectors * of).sum(axis=-1) / np.where(squares == 0, 1, squares))

"""What rounding can do to a gradient and to a step, and so what is no disagreement."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbench.arrays import Host
from linbench.ports.recording.tape import Op
from linbench.ports.scripts.graph import Entry, Graph, Role
from linbench.ports.scripts.values import arranged_like, common_values, is_close, norm

ADAM_EPSILON, ADAM_DECAY = 1e-8, 0.999
EPSILON_MARGIN = 4
CANCELLED, CANCELLED_BIAS = 16, 10_000  # in units in the last place
POOLED_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0))


@dataclass(frozen=True)
class Precision:
    eps: float
    tolerance: float  # of a step or a gradient, relative to its length

    @classmethod
    def of(cls, arrays: Sequence[Host]) -> Precision:
        eps = max(float(np.finfo(each.dtype).eps) for each in arrays if each.dtype.kind == "f")
        # No less in float64, as gluon rounds the rate and the decays to float32.
        return cls(eps, 1e-4 if eps > 1e-10 else 2e-5)

    def allowed(self, step_length: Host | float, parameter_length: Host | float) -> Host | float:
        """How far two steps may lie apart. Storing the parameters rounds them."""
        return self.tolerance * step_length + 2 * self.eps * parameter_length


def noise_shares(roles: Sequence[Role], eps: float) -> Host:
    """A gradient's rounding, for each tensor, as a share of the largest gradient so far.

    Before a batch normalization, a bias has nothing else: the sum of a whole batch cancels.
    """
    is_cancelled = [
        pair == (Role.SHIFT, Role.SCALE) for pair in zip(roles, [*roles[1:], None], strict=True)
    ]
    return eps * np.where(is_cancelled, CANCELLED_BIAS, CANCELLED)


def cancellation(graph: Graph) -> float:
    """How many times the outputs' rounding is magnified where they nearly equal their targets."""
    outputs = graph.outputs.ravel()
    constants = [
        e.value for e in graph.computed if e.op is Op.CONSTANT and e.value.size == outputs.size
    ]
    return max(
        (norm(outputs) / (norm(outputs - each.ravel()) or 1e-30) for each in constants), default=1.0
    )


def flip_allowance(old: Graph, new: Graph, tolerance: float) -> float:
    """How far the units that rounding switched on or off can move a gradient, relatively."""
    share = 0.0
    for entry, other in common_values(old, new, tolerance):
        ours, theirs = entry.value, arranged_like(entry.value, other.value, tolerance)
        if entry.op is Op.CONSTANT or theirs is None:
            continue
        flips = np.count_nonzero((ours > 0) != (theirs > 0))
        if _is_rectified(entry):  # frameworks differ on the slope at exactly 0
            flips += np.count_nonzero(ours == 0)
        if ours.ndim == 4 and any("max" in c.name or "Pool" in c.name for c in entry.children):
            for shift in POOLED_NEIGHBOURS:
                wins = [each > np.roll(each, shift, (2, 3)) for each in (ours, theirs)]
                flips += np.count_nonzero(wins[0] != wins[1])
        share += flips / ours.size
    return min(0.5, 30 * math.sqrt(share))


def _is_rectified(entry: Entry) -> bool:
    rectified = np.maximum(entry.value, 0)
    children = [child for child in entry.children if child.raw is not None]
    return bool((entry.value < 0).any()) and any(is_close(c.value, rectified, 0) for c in children)


class EpsilonSlack:
    """What Adam's stock epsilon of 1e-8 can change in a step, where a gradient is nearly zero.

    It matters when one script adds it before the correction for bias, as gluon does, or when the
    two losses differ by a factor, which Adam otherwise cancels.
    """

    def __init__(self) -> None:
        self.squares: list[Host] = []
        self.steps = 0

    @staticmethod
    def fits(gradients: Sequence[Host], moves: Sequence[Host]) -> bool:
        """Adam's first step is as long in every coordinate, whatever its gradient."""
        sizes, steps = (
            np.abs(np.concatenate([t[:9999] for t in each])) for each in (gradients, moves)
        )
        clear = (sizes > sizes.max() / 30) & (steps > 0)
        return bool(clear.any() and np.log(steps[clear]).std() <= 0.2 * np.log(sizes[clear]).std())

    def advance(self, gradients: Sequence[Host], unit: float) -> None:
        self.steps += 1
        self.squares = self.squares or [np.zeros_like(each) for each in gradients]
        for squares, gradient in zip(self.squares, gradients, strict=True):
            squares *= ADAM_DECAY
            squares += np.square(gradient) * ((1 - ADAM_DECAY) * unit**2)

    def beyond(self, tensor: int, gap: Host, move: Host) -> float:
        """The length of what it cannot account for."""
        epsilon = EPSILON_MARGIN * ADAM_EPSILON
        share = epsilon / (np.sqrt(self.squares[tensor]) + epsilon / 2)
        rest = np.maximum(np.abs(gap) - share * move, 0)
        # A decay inside the optimizer can bring a first gradient near zero, unseen from here.
        is_few = self.steps <= 2 and np.count_nonzero(rest > 1e-3 * move) <= max(1, gap.size // 50)
        return norm(np.minimum(rest, 1e-4 * move) if is_few and gap.size > 4 else rest)

"""Takes two scripts through their steps together, until they part.

While they agree, the follower is handed the leader's parameters and gradient at each step. Rounding
then cannot grow from step to step, and each optimizer is judged on the same input.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from linbench.arrays import Host
from linbench.ports.scripts.alignment import Alignment
from linbench.ports.scripts.graph import Graph
from linbench.ports.scripts.journal import Journal
from linbench.ports.scripts.process import OutOfTime, Unaligned
from linbench.ports.scripts.relation import Gradients, Relation
from linbench.ports.scripts.rounding import (
    EpsilonSlack,
    Precision,
    cancellation,
    flip_allowance,
    noise_shares,
)
from linbench.ports.scripts.side import Side
from linbench.ports.scripts.values import is_close, norm

LOOK_AHEAD = 20  # steps after they part, which show each optimizer and the loss curves


class End(Enum):
    FINISHED = auto()
    STEP_LIMIT = auto()
    TIME_LIMIT = auto()
    ONE_ENDED = auto()
    DIVERGED = auto()
    FAILED = auto()


@dataclass
class Evidence:
    """The passes at the latest step whose gradients were related in a new way, or in none."""

    step: int
    old: Graph
    new: Graph
    relation: Relation | None
    rows: int
    is_split: bool  # into several passes, on either side
    following: list[Graph | None] = field(default_factory=list)  # the passes after those


class Lockstep:
    def __init__(self, old: Side, new: Side, leader: Side, alignment: Alignment) -> None:
        self.old, self.new, self.sides, self.alignment = old, new, (old, new), alignment
        self.leader, self.follower = leader, new if leader is old else old
        self.precision = Precision.of([*old.values, *new.values])
        self.journal = Journal(old.process.file.with_name("journal"), old.gradients)
        self.evidence = Evidence(1, old.first, new.first, None, old.rows, False)
        self.steps, self.parted = 0, 0  # `parted` is the first step that differs
        self.passed = 0  # steps that both took, the last of which may not have shown
        self.gap = 0.0  # the largest relative error in that step
        self.is_last = False  # whether it was read off a script's final parameters
        self.end, self.failure = End.FINISHED, ""
        self.flips, self.has_moved = 0, False
        self.first_slack = 0  # the first step that needed it
        # Between the gradients, before and after, if it changed on batches of one size.
        self.factors: list[float] = []
        self.cleared: list[str] = []  # who began the parting step's last pass with no gradient
        self._was_still = False
        self.slack: EpsilonSlack | None = None
        self.relations: dict[tuple[int, int], Relation] = {}  # by the batches' lengths
        roles = [old.first.parameters[place].role for place in old.places]
        self._noise, self._peak = noise_shares(roles, self.precision.eps), 0.0
        if old.first.batch.size == new.first.batch.size:  # one may have time as its first axis
            new.count_rows_as(old.rows)
        self._lengths = np.zeros(len(old.values))

    def run(self, limit: int | None) -> None:
        """It may be called again, to go further."""
        try:
            with np.errstate(all="ignore"):
                while not self._is_over(limit):
                    self._step()
        except OutOfTime as error:
            self.end, self.failure = End.TIME_LIMIT, str(error)
        except Unaligned as error:
            self.end, self.failure = End.FAILED, str(error)

    def _is_over(self, limit: int | None) -> bool:
        if any(side.has_ended for side in self.sides):
            is_even = self.old.has_ended and self.new.has_ended
            self.end = End.FINISHED if is_even else End.ONE_ENDED
        elif not all(_is_finite(side.gradients) for side in self.sides) and (
            self.parted or not any(_is_finite(side.gradients) for side in self.sides)
        ):
            self.end = End.DIVERGED
        elif self.steps == limit or (self.parted and self.steps >= self.parted + LOOK_AHEAD):
            self.end = End.STEP_LIMIT
        else:
            return False
        return True

    def _step(self) -> None:
        taken = self._even_out()
        relation = None if self.parted or taken else self._relate()
        if not self.parted and not taken:
            taken = self._step_alike(relation)
        for side in self.sides:
            if side not in taken:
                point = _Point.of(side)
                side.go()
                taken[side] = point, side.wait()
        before = [taken[side][0] for side in self.sides]
        moves = [taken[side][1] for side in self.sides]
        self.passed = self.steps + 1
        if moves[0] is None or moves[1] is None:
            return
        if self._both_accumulate(moves):
            for side, point in zip(self.sides, before, strict=True):
                side.take_in(point.gradients, point.rows, point.loss, point.passes)
            return
        self._judge(before, moves[0], moves[1], relation)

    def _step_alike(self, relation: Relation | None) -> _Taken:
        leader, follower, start = self.leader, self.follower, _Point.of(self.leader)
        gradients = []
        if relation:
            derive = relation.new_from if follower is self.new else relation.old_from
            gradients = derive(start.gradients, start.values)
        leader.go()
        lends = bool(self.slack) or not self.has_moved  # otherwise both can run at once
        move = leader.wait() if lends else None
        follower.go(start.values, gradients, leader.values if move else ())
        point = _Point.of(follower)
        return {
            leader: (start, move if lends else leader.wait()),
            follower: (point, follower.wait()),
        }

    def _even_out(self) -> _Taken:
        """Let a script with smaller batches add up gradients. Returns one that stepped instead."""
        side, other = sorted(self.sides, key=lambda each: each.rows)
        while side.rows < other.rows:
            if not self.parted and side.passes == 1:
                self._keep_evidence(None)
            point = _Point.of(side)
            side.go()
            move = side.wait()
            if move is None or side.has_ended or _is_move(move):
                return {side: (point, move)}
            side.take_in(point.gradients, point.rows, point.loss, point.passes)
        return {}

    def _both_accumulate(self, moves: list[list[Host] | None]) -> bool:
        is_still = not any(_is_move(move or []) for move in moves)
        return is_still and all(side.at.holds and not side.has_ended for side in self.sides)

    def _relate(self) -> Relation | None:
        old, new = self.sides
        self._peak = max(self._peak, *(norm(g) / g.size**0.5 for g in old.gradients))
        gradients = Gradients(
            old.gradients, new.gradients, self.leader.values, self._noise * self._peak
        )
        apart = math.hypot(*(norm(a - b) for a, b in zip(old.values, new.values, strict=True)))
        apart *= 0 if self.follower.at.was_led else 1 / (math.hypot(*map(norm, old.values)) or 1)
        tolerance = self.precision.tolerance + min(20 * apart, 20 * self.precision.tolerance)

        known = self.relations.get((old.rows, new.rows))
        if known and gradients.errors(known).max() <= self.precision.tolerance / 10:
            return known
        options = [each for each in (known, gradients.fitted(range(len(old.values)))) if each]
        errors = [gradients.errors(each).max() for each in options]
        relation = None
        if errors and min(errors) <= tolerance:
            relation = options[0] if errors[0] <= min(tolerance, 3 * errors[-1]) else options[-1]
        elif old.passes == new.passes == 1:
            relation = self._despite_rounding(gradients, known, tolerance)
        if relation:
            self.relations[old.rows, new.rows] = relation
        if not (relation and known and math.isclose(relation.factor, known.factor, rel_tol=1e-2)):
            self._keep_evidence(relation)
            if relation and known:
                self.factors = [known.factor, relation.factor]
        return relation

    def _despite_rounding(
        self, gradients: Gradients, known: Relation | None, tolerance: float
    ) -> Relation | None:
        """Near a perfect fit, residuals are mostly rounding. And a unit that rounding switched
        changes the gradient of every layer but the last."""
        magnified = 100 * self.precision.eps * cancellation(self.old.graph)
        outputs = self.old.graph.outputs, self.new.graph.outputs
        if known and gradients.errors(known).max() <= magnified and is_close(*outputs, tolerance):
            return known
        weights = [self.old.first.parameters[place] for place in self.old.places]
        last = next((i for i, w in enumerate(weights) if w is self.old.first.last_weight), -1)
        for relation in filter(None, (known, gradients.fitted([last]))):
            errors = gradients.errors(relation)
            if errors[last] <= tolerance and errors.max() <= flip_allowance(
                self.old.graph, self.new.graph, tolerance
            ):
                self.flips += 1
                return relation
        return None

    def _keep_evidence(self, relation: Relation | None) -> None:
        old, new = self.sides
        is_split = max(old.passes, new.passes) > 1
        is_unexplained = self.evidence.step == self.steps + 1 and not self.evidence.relation
        if old.passes == new.passes > 1 and is_unexplained and not relation:
            return  # an earlier pass of this step differed already, and can be compared by layer
        self.evidence = Evidence(self.steps + 1, old.graph, new.graph, relation, old.rows, is_split)

    def _judge(
        self, before: list[_Point], old: list[Host], new: list[Host], relation: Relation | None
    ) -> None:
        self.steps += 1
        self._follow_epsilon(before, old, new, relation)
        errors, is_apart = [], False
        for tensor, (ours, theirs) in enumerate(zip(old, new, strict=True)):
            length, gap = max(norm(ours), norm(theirs)), norm(ours - theirs)
            # Momentum can cancel in one step, and leave the rounding of the steps before.
            self._lengths[tensor] = max(length, self._lengths[tensor] / 2)
            allowed = self.precision.allowed(self._lengths[tensor], norm(before[0].values[tensor]))
            errors.append(gap / length if length else 0.0)
            if not gap <= allowed and self.slack and not self.parted:
                gap = self.slack.beyond(tensor, ours - theirs, np.maximum(abs(ours), abs(theirs)))
                if gap <= allowed:
                    self.first_slack = self.first_slack or self.steps
            is_apart |= not gap <= allowed
            self.has_moved |= length > 0
        both_overflow = not (_is_finite(old) or _is_finite(new))
        if is_apart and not self.parted and not both_overflow:
            self.parted, self.gap = self.steps, float(np.nan_to_num(errors, nan=math.inf).max())
            self.is_last = any(side.has_ended for side in self.sides)
            self.cleared = [
                side.name
                for side, point in zip(self.sides, before, strict=True)
                if (point.passes > 1 or self._was_still) and not point.holds
                if side.first.adds_up_gradients
            ]
            if self.evidence.step == self.steps:
                with suppress(Unaligned):
                    following = [None if side.has_ended else side.graph for side in self.sides]
                    self.evidence.following = following
        self._was_still = not (_is_move(old) or _is_move(new))
        sample = self.journal.sample
        self.journal.add(
            loss=[point.loss for point in before],
            rows=[point.rows for point in before],
            errors=errors,
            norms=[list(map(norm, point.gradients)) for point in before],
            values=[sample(point.values) for point in before],
            gradients=[sample(point.gradients) for point in before],
            moves=[sample(old), sample(new)],
        )

    def _follow_epsilon(
        self, before: list[_Point], old: list[Host], new: list[Host], relation: Relation | None
    ) -> None:
        if self.parted:
            return
        factor = abs(relation.factor) if relation else 1.0
        is_early = [side.first.adds_epsilon_early for side in self.sides]
        may_matter = is_early[0] != is_early[1] or not math.isclose(factor, 1, rel_tol=1e-3)
        if not self.has_moved and may_matter:  # not yet: a warm-up can begin at a rate of zero
            self.slack = self.slack or EpsilonSlack()
            moved = [(p.gradients, move) for p, move in zip(before, (old, new), strict=True)]
            is_first = self.steps == 1 and _is_move(old)
            if is_first and not all(EpsilonSlack.fits(*each) for each in moved):
                self.slack = None
        if self.slack:
            units = [1.0, factor]
            for i, side in enumerate(self.sides):
                units[i] /= before[i].rows if is_early[i] and side.first.at.loss_is_vector else 1
            self.slack.advance(before[0].gradients, min(units))


@dataclass
class _Point:
    """Where a side stood before its update."""

    values: list[Host]
    gradients: list[Host]
    rows: int
    loss: float
    passes: int
    holds: bool

    @classmethod
    def of(cls, side: Side) -> _Point:
        return cls(side.values, side.gradients, side.rows, side.loss, side.passes, side.at.holds)


_Taken = dict[Side, tuple[_Point, list[Host] | None]]  # with the step that each took


def _is_move(move: list[Host]) -> bool:
    return any(tensor.any() for tensor in move)


def _is_finite(tensors: list[Host]) -> bool:
    return all(math.isfinite(norm(tensor)) for tensor in tensors)

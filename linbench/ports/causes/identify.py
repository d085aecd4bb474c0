"""Finding the simplest update rule whose replay reproduces a history."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.fitting import refine
from linbench.ports.causes.history import History
from linbench.ports.causes.rules import Clip, Decayed, Kind, Place, Rule

FIRST_STEPS = 12  # enough to tell the rule; a longer history may then add to it
BEAM, DEPTH = 2, 4
ADAM = Rule(Kind.ADAM, momentum=0.9)
STOCK = (
    Rule(),
    Rule(momentum=0.9),
    Rule(momentum=0.9, nesterov=True),
    Rule(zeroed_every=0),
    ADAM,
    replace(ADAM, place=Place.EARLY),
    replace(ADAM, corrects_bias=False),
    Rule(Kind.RMSPROP, square_decay=0.99),
    Rule(Kind.RMSPROP, square_decay=0.9, place=Place.INSIDE),
    Rule(Kind.ADAGRAD, epsilon=1e-10),
    Rule(Kind.ADAGRAD, epsilon=1e-7, place=Place.INSIDE),
    Rule(Kind.ADAGRAD, epsilon=1e-7, place=Place.INSIDE, first_square=0.1),
    Rule(Kind.ADADELTA, square_decay=0.9, epsilon=1e-6, place=Place.INSIDE),
)
STARTS = {
    "momentum": (0.5, 0.8, 0.9, 0.99),
    "dampening": (0.1, 0.9),
    "square_decay": (0.9, 0.99, 0.999),
    "epsilon": (1e-10, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1),
    "decay": (1e-5, 1e-4, 5e-4, 1e-3, 1e-2, 1e-1, 1),
    "first_square": (0.1, 1),
}
LOGARITHMIC = ("epsilon", "limit", "first_square")


@dataclass(frozen=True)
class Found:
    rule: Rule
    rates: Host  # a step's each
    error: float  # in units of what is allowed
    is_reproduced: bool
    measured: tuple[str, ...] = ()  # the settings that were fitted
    is_scheduled: bool = False


def identify(
    history: History,
    periods: Sequence[int] = (),
    likely: Sequence[Rule] = (),
    schedules: Sequence[bool] = (False, True),
) -> Found | None:
    """`periods` are counts of steps that may be an epoch. A constant rate is tried first."""
    search = _Search(history.first(FIRST_STEPS), periods)
    likely = [replace(rule, rate_inside=False) for rule in likely]  # only a schedule shows that
    found = search.simplest([(rule, ()) for rule in (*likely, *STOCK)], schedules)
    if found and len(history.moves) > FIRST_STEPS:
        search = _Search(history, periods)
        later = [each for each in schedules if each or not found.is_scheduled]
        found = search.simplest([(found.rule, found.measured)], later, depth=2)
    return found and search.steadiest(search.rounded(found))


def _promising(level: list[Found]) -> list[Found]:
    """The closest, and the usual kinds: clipped hard, plain SGD looks like an adaptive rule."""
    ranked = sorted(level, key=lambda each: each.error)
    chosen = ranked[:BEAM] + [each for each in ranked[BEAM:] if each.rule == Rule()]
    for kind in (Kind.SGD, Kind.ADAM, Kind.RMSPROP):
        if not any(each.rule.kind is kind for each in chosen):
            chosen += [each for each in ranked if each.rule.kind is kind][:1]
    return chosen


@dataclass
class _Search:
    history: History
    periods: Sequence[int]
    is_scheduled: bool = False

    def simplest(
        self,
        seeds: list[tuple[Rule, tuple[str, ...]]],
        schedules: Sequence[bool],
        depth: int = DEPTH,
    ) -> Found | None:
        for self.is_scheduled in schedules:  # noqa: B020
            level = [self.fitted(rule, measured) for rule, measured in seeds]
            for _ in range(depth):
                if any(each.is_reproduced for each in level):
                    break
                level = [
                    found
                    for base in _promising(level)
                    for found in self._variants(base)
                    if found.error < 0.9 * base.error or found.is_reproduced
                ]
            if reproduced := [each for each in level if each.is_reproduced]:
                least = min(each.error for each in reproduced)
                close = [each for each in reproduced if each.error <= max(3 * least, 0.3)]
                return min(close, key=lambda each: len(each.measured))
        return None

    def fitted(self, rule: Rule, measured: tuple[str, ...]) -> Found:
        def with_values(values: Host) -> Rule:
            settings: dict[str, Any] = {
                name: math.exp(min(value, 50)) if name in LOGARITHMIC else value
                for name, value in zip(measured, values.tolist(), strict=True)
            }
            return replace(rule, **settings)

        start = [
            math.log(getattr(rule, name)) if name in LOGARITHMIC else getattr(rule, name)
            for name in measured
        ]
        if measured:
            values, _ = refine(
                lambda v: self._misfit(with_values(v))[0].ravel(), np.array(start), 0.01
            )
            rule = with_values(values)
        misfit, rates = self._misfit(rule)
        error = float(np.nan_to_num(np.linalg.norm(misfit), nan=math.inf))
        is_within = error < math.inf and self.history.is_within(misfit)
        return Found(rule, rates, error, is_within, measured, self.is_scheduled)

    def rounded(self, found: Found) -> Found:
        """With each measured setting as short as still reproduces the history."""
        names = found.measured
        for position, name in enumerate(names):
            value, others = getattr(found.rule, name), names[position + 1 :]
            shorter = [float(f"{value:.{digits}g}") for digits in range(1, 5)]
            for short in shorter if name in LOGARITHMIC else [0.0, *shorter]:
                tried = self.fitted(replace(found.rule, **{name: short}), others)  # type: ignore[arg-type]
                if tried.is_reproduced and tried.error <= max(3 * found.error, 0.3):
                    found = tried
                    break
        return found

    def steadiest(self, found: Found) -> Found:
        """Under plain SGD, a short batch's division can pass for part of a schedule."""
        other = self.fitted(replace(found.rule, divides_by_rows=True), ())
        wobbles = [np.abs(np.diff(each.rates)).sum() for each in (found, other)]
        return other if other.is_reproduced and wobbles[1] < 0.9 * wobbles[0] else found

    def _misfit(self, rule: Rule) -> tuple[Host, Host]:
        try:
            replay = self.history.replay(rule)
        except OverflowError:  # a fit has run off to a decay above 1
            return np.full_like(self.history.moves, math.inf), self.history.rows * 0
        rates = replay.rates(self.is_scheduled)
        return replay.misfit(rates), rates

    def _variants(self, base: Found) -> Iterator[Found]:
        for changes, name in self._changes(base.rule):
            rule = replace(base.rule, **changes)
            if rule == base.rule and (not name or name in base.measured):
                continue
            measured = base.measured
            if name:
                starts = [replace(rule, **{name: each}) for each in self._starts(rule, name)]  # type: ignore[arg-type]
                rule = min(starts, key=lambda each: self.fitted(each, ()).error)
                measured = tuple(dict.fromkeys((*measured, name)))
            yield self.fitted(rule, measured)

    def _changes(self, rule: Rule) -> Iterator[tuple[dict[str, Any], str]]:
        """Settings to switch, each with one to measure. The more usual come first."""
        history, is_sgd = self.history, rule.kind is Kind.SGD
        if np.ptp(history.rows):
            yield {"divides_by_rows": True}, ""
        for period in (0, *self.periods):
            yield {"zeroed_every": period}, ""
        if rule.momentum or not is_sgd:
            for period in (1, *self.periods):
                yield {"rebuilt_every": period}, ""
        if rule.kind in (Kind.SGD, Kind.ADAM, Kind.RMSPROP):
            yield {}, "momentum"
        if is_sgd and rule.momentum:
            yield {"nesterov": not rule.nesterov}, "momentum"
            yield (
                ({"rate_inside": not rule.rate_inside}, "")
                if self.is_scheduled
                else ({}, "dampening")
            )
        has_scales = (~history.coordinates.is_weight & ~history.coordinates.is_bias).any()
        for decayed in list(Decayed)[: 3 if has_scales else 2]:
            yield {"decayed": decayed, "decoupled": False}, "decay"
            if rule.momentum or not is_sgd:
                yield {"decayed": decayed, "decoupled": True}, "decay"
        for clip in (Clip.NORM, Clip.TENSOR, Clip.VALUE):
            yield {"clip": clip}, "limit"
        if not is_sgd:
            yield {}, "first_square" if rule.kind is Kind.ADAGRAD else "square_decay"
            for place in list(Place)[: 3 if rule.kind is Kind.ADAM else 2]:
                yield {"place": place}, "epsilon"
        if rule.kind is Kind.ADAM:
            yield {"corrects_bias": not rule.corrects_bias}, ""

    def _starts(self, rule: Rule, name: str) -> Sequence[float]:
        history = self.history
        if name != "limit":
            return STARTS[name]
        sizes = {
            Clip.NORM: np.linalg.norm(history.norms, axis=1),
            Clip.TENSOR: history.norms,
            Clip.VALUE: np.abs(history.gradients),
        }[rule.clip]
        sizes = sizes[sizes > 0]
        quantiles = np.quantile(sizes, [0, 0.2, 0.5, 0.8, 0.95, 1]) if sizes.size else np.ones(1)
        return list(0.95 * quantiles)

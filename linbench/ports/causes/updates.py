"""Naming the differences between two update rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.history import History
from linbench.ports.causes.rules import Clip, Kind, Rule

SAME_RATE = 2e-4  # as closely as float32 steps give a rate away
NO_UPDATE = Cause(
    "no update",
    Stage.UPDATE,
    "its parameters never move from where they start",
    "apply the update, and keep the updated parameters",
)


@dataclass(frozen=True)
class Updates:
    """A rule, and the history that it reproduces at these rates."""

    rule: Rule
    rates: Host
    history: History

    def over(self, divisor: float) -> Updates:
        """The same steps, told of a loss that many times smaller."""
        rates = self.rates * (divisor if self.rule.kind is Kind.SGD else np.sign(divisor))
        return Updates(self.rule.for_gradients_over(divisor), rates, self.history.over(divisor))

    def survives(self, **changes: object) -> bool:
        """Whether its steps are the same with these settings."""
        replay = self.history.replay(replace(self.rule, **changes), self.rates)  # type: ignore[arg-type]
        return self.history.is_within(replay.misfit(self.rates))


def optimizer_text(rule: Rule) -> str:
    if rule.kind is Kind.SGD:
        return f"SGD with a momentum of {rule.momentum:.4g}" if rule.momentum else "plain SGD"
    return "AdamW" if rule.kind is Kind.ADAM and rule.decoupled and rule.decay else rule.kind.value


def _momentum(rule: Rule) -> str:
    return f"uses a momentum of {rule.momentum:.4g}" if rule.momentum else "uses no momentum"


def _convention(rule: Rule) -> str:
    if rule.rate_inside:
        return "keeps the rate inside the velocity"
    if rule.dampening:
        return f"damps each gradient by {rule.dampening:.4g} before adding it to the velocity"
    return "multiplies its momentum's whole velocity by the current rate"


def _betas(rule: Rule) -> str:
    if rule.kind is Kind.ADAM:
        return f"uses betas of {rule.momentum:.4g} and {rule.square_decay:.5g}"
    return f"decays {rule.kind}'s mean square by {rule.square_decay:.5g} (alpha, gamma1 or rho)"


def _decay(rule: Rule) -> str:
    if not rule.decay:
        return "applies no weight decay, or too little to show"
    kind = (
        "decoupled weight decay (as AdamW does)"
        if rule.decoupled
        else "weight decay (an L2 penalty)"
    )
    return f"applies {kind} of {rule.decay:.4g} to {rule.decayed}"


def _clipping(rule: Rule) -> str:
    if not rule.clip:
        return "does not clip its gradient"
    return f"clips {rule.clip}" + (f" at {rule.limit:.4g}" if rule.limit > 0 else "")


def _zeroing(rule: Rule) -> str:
    if rule.zeroed_every == 1:
        return "zeroes its gradients at every step"
    how = f"zeroed only every {rule.zeroed_every} steps" if rule.zeroed_every else "never zeroed"
    return f"lets its gradients accumulate (they are {how})"


def _rebuilding(rule: Rule) -> str:
    if not rule.rebuilt_every:
        return "keeps its optimizer's state"
    when = "step" if rule.rebuilt_every == 1 else f"{rule.rebuilt_every} steps"
    return f"rebuilds its optimizer every {when}, which resets its state"


@dataclass(frozen=True)
class Trait:
    name: str
    stage: Stage
    settings: tuple[str, ...]
    told: Callable[[Rule], str]
    advice: str
    kinds: tuple[Kind, ...] = tuple(Kind)


WITH_VELOCITY = (Kind.SGD, Kind.RMSPROP)
TRAITS = (
    Trait(
        "gradients not zeroed",
        Stage.GRADIENT,
        ("zeroed_every",),
        _zeroing,
        "call zero_grad() before every backward(); in gluon, leave grad_req at 'write'",
    ),
    Trait(
        "clipping",
        Stage.GRADIENT,
        ("clip", "limit"),
        _clipping,
        "clip_grad_norm_, clip_global_norm and clip_by_global_norm take the whole norm; "
        "clip_grad_value_, gluon's clip_gradient and optax.clip take each value",
    ),
    Trait(
        "momentum", Stage.UPDATE, ("momentum",), _momentum, "set the same momentum", WITH_VELOCITY
    ),
    Trait(
        "nesterov",
        Stage.UPDATE,
        ("nesterov",),
        lambda rule: "uses Nesterov momentum" if rule.nesterov else "uses classical momentum",
        "that is nesterov= in PyTorch and optax, and 'nag' against 'sgd' in gluon",
    ),
    Trait(
        "momentum convention",
        Stage.UPDATE,
        ("rate_inside", "dampening"),
        _convention,
        "for gluon's way in PyTorch, multiply each momentum_buffer by old rate / new rate when "
        "the rate changes, with no dampening; in optax, put trace after scale",
    ),
    Trait(
        "betas",
        Stage.UPDATE,
        ("momentum", "square_decay"),
        _betas,
        "set the same betas",
        (Kind.ADAM,),
    ),
    Trait(
        "betas",
        Stage.UPDATE,
        ("square_decay",),
        _betas,
        "RMSProp's default is 0.99 in PyTorch, and 0.9 in gluon and optax",
        (Kind.RMSPROP, Kind.ADADELTA),
    ),
    Trait(
        "epsilon",
        Stage.UPDATE,
        ("epsilon", "place"),
        lambda rule: f"adds an epsilon of {rule.epsilon:.3g} {rule.place}",
        "use the same epsilon in the same place; one inside the root acts like its square "
        "root outside",
    ),
    Trait(
        "accumulator",
        Stage.UPDATE,
        ("first_square",),
        lambda rule: f"starts {rule.kind}'s accumulator at {rule.first_square:.3g}",
        "set initial_accumulator_value, whose default is 0.1 in optax and 0 elsewhere",
    ),
    Trait(
        "bias correction",
        Stage.UPDATE,
        ("corrects_bias",),
        lambda rule: f"{'applies' if rule.corrects_bias else 'leaves out'} Adam's bias correction",
        "the correction divides each moment by 1 - beta ** step",
    ),
    Trait(
        "weight decay",
        Stage.UPDATE,
        ("decay", "decoupled", "decayed"),
        _decay,
        "look at weight_decay (wd in gluon), and at any penalty in the loss",
    ),
    Trait(
        "rebuilt optimizer",
        Stage.UPDATE,
        ("rebuilt_every",),
        _rebuilding,
        "make the optimizer and its state once, before the loop",
    ),
)


def rule_causes(old: Rule, new: Rule, old_name: str) -> Iterator[tuple[Cause, dict[str, object]]]:
    """Each difference, with the old rule's settings for it."""
    for trait in TRAITS:
        if new.kind in trait.kinds and trait.told(old) != trait.told(new):
            text = f"it {trait.told(new)}, where {old_name} {trait.told(old)}"
            fix = f"do as {old_name} does: {trait.advice}"
            settings = {name: getattr(old, name) for name in trait.settings}
            yield Cause(trait.name, trait.stage, text, fix), settings


def update_causes(old: Updates, new: Updates, old_name: str) -> list[Cause]:
    """Only differences that change the steps: a setting without effect cannot be measured."""
    if old.rule.kind is not new.rule.kind:
        theirs, ours = optimizer_text(old.rule), optimizer_text(new.rule)
        text = f"its optimizer is {ours}, where {old_name}'s is {theirs}"
        return [Cause("optimizer", Stage.UPDATE, text, f"use {theirs}")]
    new = _at_rate_of(old, new)
    old = _at_rate_of(new, old)
    matter = {
        cause.name
        for cause, settings in rule_causes(old.rule, new.rule, old_name)
        if not new.survives(**settings)
    }
    told = rule_causes(_as_known(old), _as_known(new), old_name)
    causes = [cause for cause, _ in told if cause.name in matter]
    return causes + _rate_causes(old, new, old_name)


def wrong_sign_cause(factor: float) -> Cause:
    text = f"it steps up the gradient: its rate has a factor of {factor:.4g}"
    fix = "subtract the gradient, and take the residual as prediction minus target"
    return Cause("wrong sign", Stage.UPDATE, text, fix)


def _at_rate_of(other: Updates, updates: Updates) -> Updates:
    """Where SGD clips at every step, only the limit times the rate shows."""
    rule = updates.rule
    if rule.clip and rule.kind is Kind.SGD and updates.rates[0] * other.rates[0] > 0:
        ratio = other.rates[0] / updates.rates[0]
        limit = float(f"{rule.limit / ratio:.5g}")
        moved = replace(updates, rule=replace(rule, limit=limit), rates=updates.rates * ratio)
        if moved.survives():
            return moved
    return updates


def _as_known(updates: Updates) -> Rule:
    """An adaptive rule that clips at every step does not give its limit away."""
    rule = updates.rule
    if rule.clip is not Clip.NONE and updates.survives(limit=rule.limit / 2):
        return replace(rule, limit=0.0)
    return rule


def _rate_causes(old: Updates, new: Updates, old_name: str) -> list[Cause]:
    count = min(len(old.rates), len(new.rates))
    theirs, ours = old.rates[:count], new.rates[:count]
    differs = ~np.isclose(ours, theirs, rtol=SAME_RATE + _resolution(new), atol=0)
    if not differs.any():
        return []
    step = int(np.argmax(differs))
    if not ours.any():
        return [NO_UPDATE]
    factor = ours[step] / theirs[step] if theirs[step] else 0.0
    if not factor or not np.allclose(
        ours, factor * theirs, rtol=10 * SAME_RATE + _resolution(new), atol=0
    ):
        text = (
            f"its learning rate schedule differs: at step {step + 1} its rate is "
            f"{ours[step]:.4g}, where {old_name}'s is {theirs[step]:.4g}. It "
            f"{_changes(ours, new)}; "
            f"{old_name} {_changes(theirs, old)}"
        )
        fix = "use the same schedule, and step it as often: once an epoch, or once a batch"
        return [Cause("schedule", Stage.UPDATE, text, fix)]
    if factor < 0:
        return [wrong_sign_cause(factor)]
    momentum = old.rule.momentum if old.rule.kind is Kind.SGD else 0
    if momentum and math.isclose(min(factor, 1 / factor), 1 - momentum, rel_tol=1e-3):
        who = "it" if factor < 1 else old_name
        text = (
            f"its learning rate is in effect {factor:.4g} times {old_name}'s, as when {who} keeps "
            "its momentum as an average, adding (1 - momentum) times each gradient"
        )
        fix = f"use the same form of momentum, or set the rate to {theirs[step]:.4g} in effect"
        return [Cause("momentum convention", Stage.UPDATE, text, fix)]
    text = (
        f"its learning rate is in effect {ours[step]:.4g}, where {old_name}'s is "
        f"{theirs[step]:.4g}: a factor of {factor:.4g}"
    )
    return [Cause("rate factor", Stage.UPDATE, text, f"divide its rate by {factor:.4g}")]


def _resolution(updates: Updates) -> float:
    """A step much shorter than the parameters gives its rate away only roughly."""
    history = updates.history
    lengths = np.linalg.norm(history.moves, axis=1)
    typical = float(np.median(lengths[lengths > 0])) if lengths.any() else math.inf
    return history.eps * float(np.linalg.norm(history.values[-1])) / typical


def _changes(rates: Host, updates: Updates) -> str:
    is_same = np.isclose(rates[1:], rates[:-1], rtol=SAME_RATE + _resolution(updates), atol=0)
    steps = np.flatnonzero(~is_same) + 2
    if not len(steps):
        return f"keeps one rate for the first {len(rates)} steps"
    if len(steps) == len(rates) - 1:
        return f"changes the rate at every step ({', '.join(f'{r:.4g}' for r in rates[:3])}, ...)"
    changes = [f"to {rates[step - 1]:.4g} at step {step}" for step in steps[:3]]
    return f"changes the rate {', '.join(changes)}" + (", and so on" if len(steps) > 3 else "")

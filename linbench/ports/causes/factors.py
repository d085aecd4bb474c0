"""Whether a difference of scale lies in the loss or in the optimizer.

Only their product moves the parameters. The account with the fewest differences is given.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.causes.updates import Updates, update_causes

FACTOR_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Scales:
    factor: float  # the new gradient over the old one
    rows: int
    outputs: int = 1
    summed: tuple[bool, bool] = (False, False)  # whether each loss is, as far as is known
    is_squared: bool = False
    divides: tuple[bool, bool] = (False, False)  # whether each optimizer likely takes the mean


def scaled_causes(old: Updates, new: Updates, scales: Scales, old_name: str) -> list[Cause]:
    accounts = []
    for old_divisor, new_divisor in _divisors(scales):
        causes = update_causes(old.over(old_divisor), new.over(new_divisor), old_name)
        factor = scales.factor * old_divisor / new_divisor
        loss = _factor_causes(factor, scales, (old_divisor > 1, new_divisor > 1), old_name)
        # People copy the rate as it is written, so the same rate is the likelier account.
        blames_rate = any(cause.name == "rate factor" for cause in causes)
        accounts.append(((len(causes) + bool(loss), blames_rate), [*loss, *causes]))
    return min(accounts, key=lambda account: account[0])[1]


def nominal_cause(is_new: bool, old_name: str, sizes: str = "") -> Cause:
    """`is_new` says that the new script is the one that divides by the nominal size."""
    who, other = ("it", old_name) if is_new else (old_name, "it")
    text = (
        f"{who} divides the short last batch by the nominal batch size, "
        f"where {other} divides by its length{sizes}"
    )
    fix = "divide by len(batch), as in trainer.step(len(batch))"
    if not is_new:
        fix = f"to follow {old_name}, sum the loss and divide it by the nominal size"
    return Cause("nominal batch size", Stage.LOSS, text, fix)


def summed_cause(old_name: str) -> Cause:
    text = f"its loss is summed over the batch, where {old_name}'s is averaged"
    fix = "take the mean; gluon's Trainer does that in step(len(batch))"
    return Cause("summed loss", Stage.LOSS, text, fix)


def twice_cause(divisor: str) -> Cause:
    text = f"it divides by the batch size twice: it takes the mean, then divides by {divisor}"
    fix = (
        "divide once: after gluon's loss.mean(), call trainer.step(1); "
        "with torch.optim or optax, only take the mean"
    )
    return Cause("divided twice", Stage.LOSS, text, fix)


def _divisors(scales: Scales) -> Iterator[tuple[float, float]]:
    """What each optimizer may divide its gradient by, as gluon's does by the batch size."""
    old, new = ([scales.rows, 1] if each else [1, scales.rows] for each in scales.divides)
    yield old[0], new[0]
    yield old[0], new[1]
    yield old[0], old[0] * scales.factor  # the losses agree, or the rate makes up for them
    yield old[1], new[0]
    yield old[1], new[1]


def _factor_causes(
    factor: float, scales: Scales, divides: tuple[bool, bool], old_name: str
) -> list[Cause]:
    def is_near(value: float) -> bool:
        return math.isclose(factor, value, rel_tol=FACTOR_TOLERANCE)

    if is_near(1):
        return []
    rows = scales.rows
    for halves in (1, 2, 0.5) if scales.is_squared else (1,):
        half = half_causes(halves)
        if is_near(halves):
            return half
        for count in (rows, rows * scales.outputs):
            if is_near(halves * count):
                summed = summed_cause(old_name)
                return [*half, replace(summed, text=f"{summed.text}: {count} times larger")]
            if is_near(halves / count) and divides[1] and not scales.summed[1]:
                return [*half, twice_cause(str(rows))]
            if is_near(halves / count):
                text = f"its loss is a mean where {old_name}'s is a sum: {count} times smaller"
                return [*half, Cause("summed loss", Stage.LOSS, text, "sum the loss too")]
    text = f"its loss is {old_name}'s times a constant factor of {factor:.4g}"
    if scales.outputs > 1 and (is_near(scales.outputs) or is_near(1 / scales.outputs)):
        text += f", as when one takes the sum and one the mean over the {scales.outputs} outputs"
    return [Cause("loss factor", Stage.LOSS, text, f"divide the loss by {factor:.4g}")]


def half_causes(factor: float) -> list[Cause]:
    if factor == 2:
        text = "its gradients are too large by a factor of 2, as when the loss is MSE, not half MSE"
        return [Cause("mse", Stage.LOSS, text, "halve the loss (MSELoss and mse_loss have no 1/2)")]
    if factor == 0.5:
        text = "its gradients are too small by a factor of 2, as when the loss is half MSE, not MSE"
        return [Cause("mse", Stage.LOSS, text, "double the loss (L2Loss and l2_loss halve it)")]
    return []

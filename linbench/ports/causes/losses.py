"""The usual losses, right and wrong: each one's value, and its gradient at the outputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, Stage

MOST_BROADCAST_ROWS = 4096


class Form(StrEnum):
    SQUARED = "the squared error (MSE)"
    ABSOLUTE = "the absolute error (L1)"
    HUBER = "the Huber loss (smooth L1)"
    ROOT = "the root of the mean squared error (RMSE)"
    LOGISTIC = "binary cross-entropy"
    HINGE = "the hinge loss"
    CROSS_ENTROPY = "softmax cross-entropy"
    PICKED = "the label's output negated (an NLL loss without log_softmax)"


class Link(StrEnum):
    """What is applied to the outputs before a loss that does not expect it."""

    NONE = ""
    SIGMOID = "sigmoid"
    SOFTMAX = "softmax"
    RELU = "relu"
    TANH = "tanh"


BY_CLASS = (Form.CROSS_ENTROPY, Form.PICKED)


@dataclass(frozen=True)
class Loss:
    """A mean over the batch. The squared error is halved."""

    form: Form = Form.SQUARED
    link: Link = Link.NONE
    broadcasts: bool = False
    setting: float = 0.0  # Huber's delta, or the label smoothing

    def at(self, outputs: Host, targets: Host) -> tuple[float, Host]:
        """Both are rows by outputs; classes are one-hot."""
        linked = _linked(self.link, outputs)
        value, slopes = self._of(linked, targets.T if self.broadcasts else targets)
        slopes = slopes.sum(axis=1, keepdims=True) if self.broadcasts else slopes
        match self.link:
            case Link.SIGMOID:
                slopes = slopes * linked * (1 - linked)
            case Link.SOFTMAX:
                slopes = linked * (slopes - (slopes * linked).sum(axis=1, keepdims=True))
            case Link.RELU:
                slopes = slopes * (outputs > 0)
            case Link.TANH:
                slopes = slopes * (1 - linked**2)
        return value, slopes

    def _of(self, z: Host, y: Host) -> tuple[float, Host]:
        errors, delta = z - y, abs(self.setting)
        match self.form:
            case Form.SQUARED:
                terms, slopes = errors**2 / 2, errors
            case Form.ABSOLUTE:
                terms, slopes = np.abs(errors), np.sign(errors)
            case Form.HUBER:
                slopes = np.clip(errors, -delta, delta)
                terms = slopes * (errors - slopes / 2)
            case Form.ROOT:
                root = np.sqrt(np.mean(errors**2))
                terms, slopes = np.full_like(errors, root), errors / root
            case Form.LOGISTIC:
                terms, slopes = np.logaddexp(0, z) - y * z, sigmoid(z) - y
            case Form.HINGE:
                signs = np.where(y > 0, 1, -1)
                terms = np.maximum(1 - signs * z, 0)
                slopes = -signs * (terms > 0)
            case Form.PICKED:
                return float(-(y * z).sum() / len(z)), -y / len(z)
            case Form.CROSS_ENTROPY:
                y = (1 - self.setting) * y + self.setting / y.shape[1]
                logs = z - np.logaddexp.reduce(z, axis=1, keepdims=True)
                return float(-(y * logs).sum() / len(z)), (np.exp(logs) - y) / len(z)
        return float(terms.mean()), slopes / slopes.size


def known_losses(rows: int, outputs: int) -> Iterator[Loss]:
    """The more usual first."""
    forms = [form for form in Form if outputs > 1 or form not in BY_CLASS]
    plain = [Loss(form, setting=1.0 if form is Form.HUBER else 0.0) for form in forms]
    yield from plain
    if outputs == 1 and rows <= MOST_BROADCAST_ROWS:
        yield from (replace(loss, broadcasts=True) for loss in plain)
    for link in list(Link)[1:]:
        yield from (replace(loss, link=link) for loss in plain)


def loss_causes(old: Loss, new: Loss, old_name: str) -> list[Cause]:
    """A constant factor is left to the update, which may make up for it."""
    causes = []
    if old.broadcasts != new.broadcasts:
        who = "it" if new.broadcasts else old_name
        text = (
            f"{who} subtracts shapes (n, 1) and (n,), which broadcast to (n, n), so every "
            "prediction is compared with every target"
        )
        fix = "give predictions and targets one shape: squeeze(-1), or y.reshape(-1, 1)"
        causes.append(Cause("broadcast", Stage.LOSS, text, fix))
    if old.link is not new.link:
        causes.append(_link_cause(old, new, old_name))
    if old.form is not new.form:
        text = f"its loss is {_form_text(new)}, where {old_name}'s is {_form_text(old)}"
        causes.append(Cause("another loss", Stage.LOSS, text, f"use {_form_text(old)}"))
    elif f"{old.setting:.3g}" != f"{new.setting:.3g}":
        name = "Huber delta" if old.form is Form.HUBER else "label smoothing"
        text = f"its {name} is {new.setting:.3g}, where {old_name}'s is {old.setting:.3g}"
        causes.append(Cause(name.lower(), Stage.LOSS, text, f"set it to {old.setting:.3g}"))
    return causes


def sigmoid(z: Host) -> Host:
    return np.asarray(np.exp(-np.logaddexp(0, -z)))


def softmax(z: Host) -> Host:
    return np.asarray(np.exp(z - np.logaddexp.reduce(z, axis=1, keepdims=True)))


def _linked(link: Link, z: Host) -> Host:
    functions = {Link.SIGMOID: sigmoid, Link.SOFTMAX: softmax, Link.TANH: np.tanh}
    if link is Link.RELU:
        return np.maximum(z, 0)
    return np.asarray(functions[link](z)) if link else z  # type: ignore[operator]


def _link_cause(old: Loss, new: Loss, old_name: str) -> Cause:
    twice = {(Form.CROSS_ENTROPY, Link.SOFTMAX), (Form.LOGISTIC, Link.SIGMOID)}
    for loss, who in ((new, "it"), (old, old_name)):
        if (loss.form, loss.link) in twice:
            text = f"{who} applies {loss.link} twice: to the outputs, and again inside the loss"
            fix = f"give that loss the raw outputs, without a {loss.link} of their own"
            return Cause(f"{loss.link} twice", Stage.LOSS, text, fix)
    theirs, ours = old.link or "none", new.link or "none"
    text = f"its activation after the last layer is {ours}, where {old_name}'s is {theirs}"
    return Cause("activation", Stage.MODEL, text, f"use {theirs} there")


def _form_text(loss: Loss) -> str:
    return (
        f"{loss.form} with a delta of {loss.setting:.3g}" if loss.form is Form.HUBER else loss.form
    )

"""Which loss a recorded pass used: the one that gives its value and its last layer's gradient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.fitting import refine
from linbench.ports.causes.losses import BY_CLASS, Form, Loss, known_losses
from linbench.ports.recording.tape import Op
from linbench.ports.scripts.graph import Graph, Role
from linbench.ports.scripts.values import norm


@dataclass(frozen=True)
class MeasuredLoss:
    loss: Loss
    targets: Host  # rows by outputs
    factor: float  # of its gradient, over that of the loss's mean

    @property
    def is_summed(self) -> bool:
        return len(self.targets) > 4 and self.factor > 0.45 * len(self.targets)


def possible_targets(graph: Graph) -> list[Host]:
    """The constants that meet the outputs, as rows by outputs. Labels become one-hot."""
    rows, width = graph.outputs.shape
    found: list[Host] = []
    for entry in graph.computed:
        if entry.op is not Op.CONSTANT or entry.index < graph.last_layer.index:
            continue
        values = entry.value.astype(float)
        if values.size == rows * width:
            given = values.T if values.shape == (width, rows) != (rows, width) else values
            given = given.reshape(rows, width)
            if width > 1 and np.allclose(abs(given.sum(axis=1)), 1) and np.ptp(given):
                found.append(np.eye(width)[abs(given).argmax(axis=1)])  # perhaps smoothed
            found += [given, -given] if (given <= 0).all() else [given]
        elif values.size == rows and np.isin(values, np.arange(width)).all():
            found.append(np.eye(width)[values.astype(int).ravel()])
    return found


def measure_loss(graph: Graph, targets: Sequence[Host], tolerance: float) -> MeasuredLoss | None:
    """One that gives the gradient but not the value will do, as a penalty adds to the value."""
    replay = _Replay(graph)
    close = None
    with np.errstate(all="ignore"):
        for loss, given in replay.candidates(targets, tolerance):
            factor, rest, gives_value = replay.compare(loss, given, tolerance)
            if factor > 0 and norm(rest) <= tolerance:
                if gives_value:
                    return MeasuredLoss(loss, given, factor)
                if rest.size > 3 and close is None:
                    close = MeasuredLoss(loss, given, factor)
    return close


class _Replay:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.outputs = graph, graph.outputs.astype(float)
        weight, last = graph.last_weight, list(graph.parameters.values())[-1]
        rows, width = self.outputs.shape
        # Each parameter of the last layer, with what it multiplies.
        self.layer = []
        if last.role is Role.SHIFT and last.value.size == width:
            self.layer.append((last, np.ones((rows, 1))))
        is_last_layer = weight in list(graph.parameters.values())[-1 - len(self.layer) :]
        if is_last_layer and weight.rows is not None and len(weight.rows) == rows:
            self.layer.append((weight, weight.rows.astype(float)))
        elif is_last_layer and weight.value.size == 1 and graph.batch.size == rows:
            self.layer.append((weight, graph.batch.reshape(rows, 1).astype(float)))
        self.layer = [(p, inputs) for p, inputs in self.layer if p.gradient.any()]

    def candidates(self, targets: Sequence[Host], tolerance: float) -> Iterator[tuple[Loss, Host]]:
        targets = [each for each in targets if each.shape == self.outputs.shape]
        losses = list(known_losses(*self.outputs.shape))
        for loss in losses:
            for given in targets:
                if loss.form not in BY_CLASS or np.allclose(given.sum(axis=1), 1):
                    yield loss, given
        # Without a gradient to hold it against, some setting would give any value.
        for loss in losses if self.layer else ():
            if loss.form in (Form.HUBER, Form.CROSS_ENTROPY) and not loss.broadcasts:
                yield from ((self._fitted(loss, given, tolerance), given) for given in targets)

    def compare(self, loss: Loss, targets: Host, tolerance: float) -> tuple[float, Host, bool]:
        """The factor that fits best, what it leaves of the gradient, and if it gives the value."""
        value, slopes = loss.at(self.outputs, targets)
        recorded = self.graph.at.loss
        counts = [len(targets), targets.size] if self.graph.at.loss_is_vector else [1]
        if not self.layer:  # the value alone must do, so no factor is fitted
            usual = [half * count for half in (1, 2) for count in (1, len(targets), targets.size)]
            best = min(usual, key=lambda each: abs(each * value - recorded * counts[0]))
            return best, np.array([best * value / counts[0] / recorded - 1]), True
        found = np.concatenate([parameter.gradient for parameter, _ in self.layer]).astype(float)
        columns = [np.concatenate([(slopes.T @ inputs).ravel() for _, inputs in self.layer])]
        if not np.isfinite(columns).all():
            return 0.0, found, False
        factor, rest = _fit(columns, found)
        if norm(rest) > tolerance and found.size > 5:
            for penalized, _ in self.layer:
                columns.append(np.concatenate([p.value * (p is penalized) for p, _ in self.layer]))
            factor, rest = _fit(columns, found)
        errors = [abs(factor * value / count - recorded) for count in counts]
        return factor, rest, min(errors) <= tolerance * abs(recorded)

    def _fitted(self, loss: Loss, targets: Host, tolerance: float) -> Loss:
        def misfit(values: Host) -> Host:
            tried = replace(loss, setting=float(values[0]))
            factor, rest, _ = self.compare(tried, targets, tolerance)
            count = len(targets) if self.graph.at.loss_is_vector else 1
            value = factor * tried.at(self.outputs, targets)[0] / count
            # Where every error is past Huber's delta, only the value tells the delta.
            return np.append(rest, 1e-3 * (value / self.graph.at.loss - 1))

        errors = np.abs(self.outputs - targets)
        starts = np.quantile(errors, [0.02, 0.3, 0.7]) if loss.form is Form.HUBER else [0.1]
        fits = [refine(misfit, np.array([start]), 1e-9) for start in starts]
        return replace(loss, setting=float(min(fits, key=lambda fit: fit[1])[0][0]))


def _fit(columns: list[Host], found: Host) -> tuple[float, Host]:
    design = np.array(columns).T
    solution = np.linalg.lstsq(design, found)[0]
    return float(solution[0]), (found - design @ solution) / norm(found)

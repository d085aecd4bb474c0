"""The data as SGD sees it, and its objective and gradient over all rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.functions import HOST_FUNCTIONS, Functions
from linbench.models.objective import Objective
from linbench.models.parameters import Layers, arrays_of, flatten, map_layers, unflatten
from linbench.solvers.backend import Backend
from linbench.solvers.columns import column_sums
from linbench.solvers.inputs import largest
from linbench.solvers.problem import with_weights
from linbench.solvers.sgd.passes import ObjectiveSums, gradient_sums, length_powers, squared_errors

LOSSES_PER_PASS = 32


@dataclass(frozen=True, eq=False)
class Prepared:
    """Parameters on the host are flat here, as they are saved in a fit's path."""

    ops: Backend
    objective: Objective
    X: Array
    y: Array  # a vector for one output, and otherwise rows by outputs
    weights: Array | None = None  # with a mean of 1
    # For each layer, what the objective's l2 comes to on each of its inputs, in these units.
    penalties: Sequence[Host] = ()
    known_trace: float | None = None

    @property
    def rows(self) -> int:
        return int(self.X.shape[0])

    @property
    def features(self) -> int:
        return int(self.X.shape[1])

    @property
    def outputs(self) -> int:
        return 1 if len(self.y.shape) == 1 else int(self.y.shape[1])

    @property
    def intercept(self) -> bool:
        return self.objective.intercept

    @property
    def functions(self) -> Functions:
        return self.ops.functions or HOST_FUNCTIONS  # least squares calls none

    @cached_property
    def is_plain(self) -> bool:
        """One target's linear regression, with no weights or penalty. The shortcuts need that."""
        simple = self.outputs == 1 and self.weights is None and not self.penalties
        return simple and self.objective.is_least_squares

    @cached_property
    def start(self) -> Layers:
        """The model's own. It also gives the layers' shapes."""
        return self.objective.start(self.features, self.outputs)

    @property
    def most_penalty(self) -> float:
        return max((float(penalty.max()) for penalty in self.penalties), default=0.0)

    @cached_property
    def trace(self) -> float:
        """The weighted mean squared length of a row, its 1 for the intercept included."""
        if self.known_trace is not None:
            return self.known_trace
        y = self.y if self.outputs == 1 else self.y[:, 0]
        y = y if self.weights is None else with_weights(self.ops, y, self.weights)
        squares = self.ops.sum_tiles(column_sums, self.X, y, None, self.ops.floats([0]))[0]
        return float(squares.sum()) / self.rows + self.intercept

    @cached_property
    def longest_row(self) -> float:
        """A bound on the rows' weighted squared lengths: their 4-norm, which tiles can add up."""
        scales = self.ops.floats(np.full(self.features, 1 / (self.trace or 1.0)))
        weights, heaviest = self.weights, 1.0
        if weights is None:
            weights = self.y.reshape(self.rows, -1)[:, 0] * 0 + 1
        else:
            heaviest = largest(self.ops, weights)
        (powers,) = self.ops.sum_tiles(length_powers, self.X, weights / heaviest, scales)
        return heaviest * float(powers.item() ** 0.25 * self.trace + self.intercept)

    @cached_property
    def loss_at_zero(self) -> float:
        """With every output zero."""
        if self.is_plain:
            return float((self.y * self.y).sum()) / (2 * self.rows)
        targets = self.y.reshape(self.rows, -1)
        if self.objective.classifies:  # every class is then as likely, whatever the row
            return float(
                self.objective.loss.terms(self.functions, targets[:1] * 0, targets[:1]).sum()
            )
        terms = self.objective.loss.terms(self.functions, targets * 0, targets).sum(1)
        return float((terms if self.weights is None else terms * self.weights).sum()) / self.rows

    def sample(self, rows: int) -> Prepared:
        """At least this many rows, evenly spaced."""
        stride = max(1, self.rows // rows)
        weights = None if self.weights is None else self.weights[::stride]
        return replace(self, X=self.X[::stride], y=self.y[::stride], weights=weights)

    def on_device(self, parameters: Host) -> Layers:
        return map_layers(self.ops.floats, unflatten(parameters, self.start))

    def as_layers(self, parameters: Host) -> list[tuple[Host, Host]]:
        """As a fit has them: a copy, with biases of zero where there is no intercept."""
        return [
            (weight, np.zeros(len(weight), self.ops.dtype) if bias is None else bias)
            for weight, bias in unflatten(parameters.copy(), self.start)
        ]

    def predictions(self, parameters: Host) -> Array:
        return self.objective.model.forward(self.functions, self.on_device(parameters), self.X)[-1]

    def losses(self, path: Sequence[Host]) -> list[float]:
        """The objective at each of several parameter vectors."""
        if not self.is_plain:
            return [self._sums(parameters, with_gradient=False)[0] for parameters in path]
        losses: list[float] = []
        for start in range(0, len(path), LOSSES_PER_PASS):
            stacked = self._split(np.array(path[start : start + LOSSES_PER_PASS]))
            (squares,) = self.ops.sum_tiles(squared_errors, self.X, self.y, *stacked)
            losses += (squares / (2 * self.rows)).tolist()
        return losses

    def gradient(self, parameters: Host, in_float64: bool = False) -> Host:
        if not self.is_plain or in_float64:
            return self._sums(parameters, True, in_float64)[1]
        coef, intercept = self._split(parameters[None])
        sums = self.ops.sum_tiles(gradient_sums, self.X, self.y, coef[0], intercept[0])
        gradient: Host = np.append(*sums)[: len(parameters)] / self.rows
        return gradient

    def value_and_gradient(self, parameters: Host) -> tuple[float, Host]:
        return self._sums(parameters, with_gradient=True)

    @cached_property
    def _targets_and_weights(self) -> Array:
        return with_weights(self.ops, self.y, self.weights)

    def _sums(
        self, parameters: Host, with_gradient: bool, wide: bool = False
    ) -> tuple[float, Host]:
        layers = unflatten(parameters.astype(float), self.start)
        arrays = map(self.ops.array if wide else self.ops.floats, arrays_of(layers))
        # The penalty stays out of the kernel, so that a new one compiles nothing.
        objective = Objective(self.objective.model, self.objective.loss, 0, self.intercept)
        kernel = ObjectiveSums(objective, self.functions, with_gradient)
        y = self._targets_and_weights
        total, *sums = self.ops.sum_tiles(kernel, self.X, y, *arrays, widen=wide)
        pull = map_layers(np.zeros_like, layers)
        for (weight, _), (towards_zero, _), penalty in zip(
            layers, pull, self.penalties, strict=False
        ):
            towards_zero += penalty * weight
        gradient = flatten(pull)
        value = total.item() / self.rows + (gradient @ parameters / 2 if self.penalties else 0)
        if with_gradient:
            gradient += np.concatenate([part.ravel() for part in sums]) / self.rows
        return (value if math.isfinite(value) else math.inf), gradient

    def _split(self, path: Host) -> tuple[Array, Array]:
        intercepts = path[:, -1:] if self.intercept else np.zeros((len(path), 1))
        return self.ops.floats(path[:, : self.features]), self.ops.floats(intercepts)

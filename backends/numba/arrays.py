"""Numba's arrays are NumPy's; its passes are compiled loops."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Kernel
from linbench.solvers.closed_form.correct import residual_sums
from linbench.solvers.closed_form.dependence import combination_sums
from linbench.solvers.closed_form.estimate import neighbours
from linbench.solvers.closed_form.gram import RoughSums, gram_sums, rotated_sums
from linbench.solvers.closed_form.uncertainty import residual_squares
from linbench.solvers.columns import sample_rows
from linbench.solvers.methods import SGD
from linbench.solvers.sgd.passes import ObjectiveSums, squared_lengths, turned
from linbench.solvers.sgd.runners import Runner, Training

from ..numpy.arrays import NumPyBackend
from . import compiling, kernels, small, streaming
from .losses import LOSSES
from .network import NetworkRunner, network_sums
from .shuffle import matches_numpy, permutations
from .training import LinearRunner, objective_sums

# These are only views, calls to BLAS, or seldom needed.
SHARED = (
    sample_rows,
    neighbours,
    residual_sums,
    residual_squares,
    combination_sums,
    turned,
    squared_lengths,
)


class NumbaBackend(NumPyBackend):
    step_flops = 0  # compiled steps have no calls to save

    def tile(self, rows: Array, widen: bool) -> Array:
        return kernels.uniform(super().tile(rows, widen))

    def compile(self, kernel: Kernel) -> Kernel:
        if isinstance(kernel, ObjectiveSums):
            return partial(objective_sums if kernel.objective.is_linear else network_sums, kernel)
        if kernel in SHARED or isinstance(kernel, RoughSums):
            return super().compile(kernel)
        compiled: Kernel = getattr(kernels, kernel.__name__)
        return compiled

    def compilations(self) -> int:
        return compiling.compilations()

    def solve_small(self, X: Array, y: Array, intercept: bool) -> tuple[Host, Host, Host] | None:
        rows, features = X.shape
        is_small = features <= small.MOST_FEATURES and rows * features <= small.MOST_VALUES
        if not (is_small and features + 1 < rows and X.itemsize == 8):
            return None
        coef, errors = np.empty((1, features)), np.empty((1, features + 1))
        bias = small.solve(kernels.uniform(X), kernels.uniform(y), intercept, coef, errors)
        return None if math.isnan(bias) else (coef, np.array([bias]), errors)

    def longest_sum(self, columns: int) -> int:
        is_streamed = columns <= streaming.MOST_FEATURES
        return streaming.BLOCK_ROWS if is_streamed else super().longest_sum(columns)

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        if kernel in (gram_sums, rotated_sums) and X.shape[1] <= streaming.MOST_FEATURES:
            streamed: Kernel = streaming.gram_sums
        elif kernel is residual_sums and len(constants[-1]) == 1:
            streamed = streaming.residual_sums
        elif kernel is combination_sums and len(constants[-1]) == 1:
            streamed = streaming.combination_sums
        else:
            return super().sum_tiles(kernel, X, y, *constants, widen=widen)
        # One call takes any number of rows, unless they must first be converted.
        size = len(X) if isinstance(X, np.ndarray) else self.tile_rows(X.shape[1])
        return self._sum(lambda rows: streamed(X[rows], y[rows], *constants), X, size)

    def why_unsupported(self, objective: Objective) -> str | None:
        if objective.loss.name not in LOSSES:
            return f"numba has only the losses {', '.join(LOSSES)}"
        return None

    def orders(self, method: SGD, rows: int) -> Iterator[Host]:
        if not (method.shuffle and 1000 <= rows < 2**32 and matches_numpy()):
            return super().orders(method, rows)
        return permutations(method.seed, rows, method.epoch_count(rows))

    def runner(self, style: str, training: Training) -> Runner:
        is_linear = training.data.objective.is_linear
        return LinearRunner(training) if is_linear else NetworkRunner(training)

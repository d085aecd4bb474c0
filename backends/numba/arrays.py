"""Numba's arrays are NumPy's; its passes are compiled loops."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from linbench.arrays import Array, Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Kernel, add_up
from linbench.solvers.closed_form.correct import residual_sums
from linbench.solvers.closed_form.dependence import combination_sums
from linbench.solvers.closed_form.gram import gram_sums, rotated_sums
from linbench.solvers.columns import sample_rows
from linbench.solvers.methods import SGD
from linbench.solvers.sgd.passes import ObjectiveSums
from linbench.solvers.sgd.runners import Runner, Training

from ..numpy.arrays import NumPyBackend
from . import kernels, streaming
from .shuffle import matches_numpy, permutations
from .training import LOSSES, CompiledRunner, objective_sums


class NumbaBackend(NumPyBackend):
    step_flops = 0  # compiled steps have no calls to save

    def tile(self, rows: Array, widen: bool) -> Array:
        return kernels.uniform(super().tile(rows, widen))

    def compile(self, kernel: Kernel) -> Kernel:
        if isinstance(kernel, ObjectiveSums):
            return partial(objective_sums, kernel)
        if kernel in (sample_rows, residual_sums, combination_sums):  # views, and calls to BLAS
            return super().compile(kernel)
        compiled: Kernel = getattr(kernels, kernel.__name__)
        return compiled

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
        shares = self.share(lambda a, b: streamed(X[a:b], y[a:b], *constants), len(X), X.nbytes)
        return shares[0] if len(shares) == 1 else add_up(shares)

    def why_unsupported(self, objective: Objective) -> str | None:
        if not objective.is_linear or objective.loss.name not in LOSSES:
            return f"numba fits only linear models, with a loss of {', '.join(LOSSES)}"
        return None

    def orders(self, method: SGD, rows: int) -> Iterator[Host]:
        if not (method.shuffle and 1000 <= rows < 2**32 and matches_numpy()):
            return super().orders(method, rows)
        return permutations(method.seed, rows, method.epoch_count(rows))

    def runner(self, style: str, training: Training) -> Runner:
        return CompiledRunner(training)

"""Numba's arrays are NumPy's; its passes are compiled loops."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from linbench.arrays import Array, Host
from linbench.models.objective import Objective
from linbench.solvers.backend import Kernel
from linbench.solvers.columns import sample_rows
from linbench.solvers.methods import SGD
from linbench.solvers.sgd.passes import ObjectiveSums
from linbench.solvers.sgd.runners import Runner, Training

from ..numpy.arrays import NumPyBackend
from . import kernels
from .shuffle import matches_numpy, permutations
from .training import LOSSES, CompiledRunner, objective_sums


class NumbaBackend(NumPyBackend):
    step_flops = 0  # compiled steps have no calls to save

    def tile(self, rows: Array, widen: bool) -> Array:
        return kernels.uniform(super().tile(rows, widen))

    def compile(self, kernel: Kernel) -> Kernel:
        if isinstance(kernel, ObjectiveSums):
            return partial(objective_sums, kernel)
        if kernel is sample_rows:
            return kernel
        compiled: Kernel = getattr(kernels, kernel.__name__)
        return compiled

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

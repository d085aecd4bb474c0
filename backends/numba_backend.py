"""Numba: the mark for compiled CPU code. Its arrays are NumPy's; its passes are compiled loops."""

from __future__ import annotations

from collections.abc import Iterator

from linbench.solvers.backend import Array, Host, Kernel
from linbench.solvers.methods import SGD
from linbench.solvers.runners import Runner, Training

from . import numba_passes
from .numba_shuffle import matches_numpy, permutations
from .numba_steps import CompiledRunner
from .numpy_backend import NumPyBackend


class NumbaBackend(NumPyBackend):
    step_flops = 0  # compiled steps have no calls to save

    def tile(self, rows: Array, widen: bool) -> Array:
        return numba_passes.uniform(super().tile(rows, widen))

    def compile(self, kernel: Kernel) -> Kernel:
        compiled: Kernel = getattr(numba_passes, kernel.__name__)
        return compiled

    def orders(self, method: SGD, rows: int) -> Iterator[Host]:
        if not (method.shuffle and 1000 <= rows < 2**32 and matches_numpy()):
            return super().orders(method, rows)
        return permutations(method.seed, rows, method.epoch_count(rows))

    def runner(self, style: str, training: Training) -> Runner:
        return CompiledRunner(training)

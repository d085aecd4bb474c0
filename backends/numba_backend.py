"""Numba: the mark for compiled CPU code. Its arrays are NumPy's; its passes are compiled loops."""

from __future__ import annotations

from linbench.solvers.backend import Array, Kernel
from linbench.solvers.runners import Runner, Training

from . import numba_passes
from .numba_steps import CompiledRunner
from .numpy_backend import NumPyBackend


class NumbaBackend(NumPyBackend):
    step_flops = 0  # compiled steps have no calls to save

    def tile(self, rows: Array, widen: bool) -> Array:
        return numba_passes.uniform(super().tile(rows, widen))

    def compile(self, kernel: Kernel) -> Kernel:
        compiled: Kernel = getattr(numba_passes, kernel.__name__)
        return compiled

    def runner(self, style: str, training: Training) -> Runner:
        return CompiledRunner(training)

"""PyTorch on the CPU, and what it shares with a GPU."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from linbench.arrays import Array, Host
from linbench.models.functions import Functions
from linbench.solvers.backend import Backend, Kernel
from linbench.solvers.closed_form.gram import gram_sums
from linbench.solvers.columns import column_sums
from linbench.solvers.sgd.runners import Runner, Runners, Training
from linbench.solvers.sgd.tuned import keep_freed_tiles

from ..blas import for_factoring, inverse_cholesky
from . import kernels
from .precision import FULL_PRECISION
from .training import AutogradRunner, FusedRunner, ModuleRunner


class TorchBackend(Backend):
    functions = Functions(
        exp=torch.exp,
        sign=torch.sign,
        tanh=torch.tanh,
        relu=torch.relu,
        sigmoid=torch.sigmoid,
        softplus=lambda values: -torch.nn.functional.logsigmoid(-values),  # its own cuts off at 20
        log_softmax=lambda rows: rows.log_softmax(1),
    )
    step_flops = 1.5e5
    mixed_from_features: float = 450
    host_factoring = staticmethod(for_factoring)
    inverse_cholesky = staticmethod(inverse_cholesky)

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        keep_freed_tiles()
        self.full_precision = FULL_PRECISION[device]

    def array(self, values: Host) -> Array:
        if any(stride < 0 or stride % values.itemsize for stride in values.strides):
            values = values.copy()
        if values.flags.writeable:
            return torch.from_numpy(values)
        with warnings.catch_warnings():  # that it must not be written to, which it will not be
            warnings.simplefilter("ignore", UserWarning)
            return torch.from_numpy(values)

    def numpy(self, array: Array) -> Host:
        values: Host = array.numpy(force=True)
        return values

    def cast(self, array: Array, dtype: str) -> Array:
        return array.detach().to(getattr(torch, dtype))

    def take(self, array: Array, rows: Array) -> Array:
        return array.index_select(0, rows)

    def join(self, matrices: Sequence[Array]) -> Array:
        return torch.cat(list(matrices), dim=1)

    def at_least(self, array: Array, floor: float) -> Array:
        return array.clamp(min=floor)

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        orthogonal, triangle = torch.linalg.qr(matrix)
        return orthogonal, triangle

    @contextmanager
    def settings(self) -> Iterator[None]:
        """Full precision and working gradients, whatever the caller has switched on or off."""
        with (
            self.full_precision.held(),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(self.device, enabled=False),
        ):
            yield

    def unique(self, labels: Array) -> tuple[Host, Array]:
        classes, codes = labels.detach().to(self.device).unique(return_inverse=True)
        return self.numpy(classes), codes

    def flatnonzero(self, vector: Array) -> Array:
        return vector.nonzero()[:, 0]

    def owns(self, values: Any) -> bool:
        on_device = isinstance(values, torch.Tensor) and values.device.type == self.device
        return on_device and not values.is_complex() and not values.is_sparse

    def describe(self) -> dict[str, Any]:
        return {"threads": torch.get_num_threads()}

    def row_major(self, matrix: Array) -> Array:
        return matrix.contiguous()

    def compile(self, kernel: Kernel) -> Kernel:
        own: dict[Kernel, Kernel] = {
            gram_sums: kernels.gram_sums,
            column_sums: kernels.column_sums,
        }
        return own.get(kernel, kernel)

    def longest_sum(self, columns: int) -> int:
        is_in_blocks = columns < kernels.STRIPS_FROM
        return kernels.block_rows(columns) if is_in_blocks else self.tile_rows(columns)

    def runner(self, style: str, training: Training) -> Runner | None:
        runners: Runners = {
            "autograd": AutogradRunner,
            "module": ModuleRunner,
            "tuned": FusedRunner,
        }
        return runners[style](training) if style in runners else None

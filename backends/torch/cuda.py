"""PyTorch on a CUDA GPU."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from linbench.arrays import Array, Host
from linbench.solvers.backend import Kernel, Unavailable
from linbench.solvers.closed_form.correct import residual_sums
from linbench.solvers.closed_form.gram import gram_sums
from linbench.solvers.sgd.runners import Runner, Training

from .. import gpu
from .arrays import TorchBackend
from .graphs import GraphRunner

STAGED_BYTES = 1 << 25
# Below this many values a fused pass saves less than loading Triton costs.
FUSED_FROM_VALUES, MOST_FUSED_FEATURES = 1 << 23, 64


class TorchCudaBackend(TorchBackend):
    step_flops, mixed_from_features = gpu.STEP_FLOPS, math.inf

    def __init__(self, device: str, dtype: str) -> None:
        if not torch.cuda.is_available():
            raise Unavailable("torch sees no CUDA GPU; it needs one, and a CUDA build of torch")
        super().__init__(device, dtype)
        self.tile_bytes = torch.cuda.get_device_properties().total_memory // gpu.TILES_IN_MEMORY
        self.bytes_before, self.has_triton = 0, True

    def array(self, values: Host) -> Array:
        host = super().array(values)
        if values.nbytes <= STAGED_BYTES:
            return host.to("cuda", non_blocking=True)
        # The driver stages ordinary memory on one thread. This uses all, while the card reads.
        result = torch.empty(host.shape, dtype=host.dtype, device="cuda")
        rows = max(1, len(host) * STAGED_BYTES // values.nbytes)
        for source, target in zip(host.split(rows), result.split(rows), strict=True):
            staged = torch.empty(source.shape, dtype=host.dtype, pin_memory=True)
            target.copy_(staged.copy_(source), non_blocking=True)
        return result

    def cast(self, array: Array, dtype: str) -> Array:
        """Also brings a caller's y to the card of X."""
        return array.detach().to("cuda", getattr(torch, dtype))

    def beside(self, values: Any) -> AbstractContextManager[Any]:
        return torch.cuda.device(values.device) if self.owns(values) else nullcontext()

    def inverse_cholesky(self, gram: Host) -> Host | None:
        if len(gram) < gpu.FACTORED_ON_CARD_FROM:
            return super().inverse_cholesky(gram)
        lower, failed = torch.linalg.cholesky_ex(self.array(gram))
        identity = torch.eye(len(gram), dtype=lower.dtype, device="cuda")
        inverse = self.numpy(torch.linalg.solve_triangular(lower, identity, upper=False))
        return None if failed else inverse

    def fetch(self, arrays: Sequence[Array]) -> list[Host]:
        copies = [array.detach().to("cpu", non_blocking=True) for array in arrays]
        torch.cuda.current_stream().synchronize()
        return [copy.numpy() for copy in copies]

    def wait(self, array: Array) -> None:
        torch.cuda.current_stream().synchronize()

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"card": torch.cuda.get_device_name()}

    def device_peak_bytes(self) -> int:
        risen = torch.cuda.max_memory_allocated() - self.bytes_before
        torch.cuda.reset_peak_memory_stats()
        self.bytes_before = torch.cuda.memory_allocated()
        return risen

    def release_memory(self) -> None:
        torch.cuda.empty_cache()

    def compile(self, kernel: Kernel) -> Kernel:
        return kernel

    def tile_rows(self, columns: int) -> int:
        return gpu.block_rows(columns)

    longest_sum = tile_rows

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        is_tall = X.numel() >= FUSED_FROM_VALUES and X.shape[1] <= MOST_FUSED_FEATURES
        if kernel in (gram_sums, residual_sums) and is_tall and y.ndim == 1 and self.has_triton:
            try:
                from .fused import fused_sums, unpack

                sums = fused_sums(X, y, self.tile_rows(X.shape[1]), *constants)
            except torch.OutOfMemoryError:
                raise
            except Exception:  # it needs Linux, a C compiler and a recent card
                self.has_triton = False
            else:
                return list(unpack(self.numpy(sums), X.shape[1], kernel is gram_sums))
        return self.fetch(gpu.sum_blocks(self, torch, torch.vmap, kernel, widen, X, y, constants))

    def runner(self, style: str, training: Training) -> Runner | None:
        return GraphRunner(training) if style == "tuned" else super().runner(style, training)

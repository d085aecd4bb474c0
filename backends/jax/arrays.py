"""JAX on the CPU, and what it shares with a GPU."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linbench.arrays import Array, Host
from linbench.models.functions import Functions
from linbench.solvers.backend import Backend, Kernel
from linbench.solvers.sgd.runners import Runner, Runners, Training
from linbench.solvers.threads import in_parallel

from ..blas import for_factoring, inverse_cholesky
from .compiling import jit, limit_compiled_code
from .training import JittedStepRunner, OptaxRunner, ScanRunner

ALIGNMENT, ALIGNED_FROM_BYTES = 64, 1 << 22

# Before JAX 0.8 it was experimental, and --env exists to compare such versions.
_enable_x64 = import_module("jax" if hasattr(jax, "enable_x64") else "jax.experimental").enable_x64


class JaxBackend(Backend):
    functions = Functions(
        exp=jnp.exp,
        sign=jnp.sign,
        tanh=jnp.tanh,
        relu=jax.nn.relu,
        sigmoid=jax.nn.sigmoid,
        softplus=jax.nn.softplus,
        log_softmax=jax.nn.log_softmax,
    )
    step_flops = 0.0  # on the CPU, a compiled scan has no calls to save
    host_factoring = staticmethod(for_factoring)
    inverse_cholesky = staticmethod(inverse_cholesky)

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        with _without_preallocation():
            self.devices = jax.devices(device)

    @property
    def target(self) -> Any:
        return self.devices[0]

    def array(self, values: Host) -> Array:
        if values.nbytes >= ALIGNED_FROM_BYTES:
            values = _aligned(values)
        return jax.device_put(values, self.target)

    def numpy(self, array: Array) -> Host:
        return np.asarray(array)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype)

    def take(self, array: Array, rows: Array) -> Array:
        return jnp.take(array, rows, axis=0)

    def join(self, matrices: Sequence[Array]) -> Array:
        return jnp.concatenate(list(matrices), axis=1)

    def at_least(self, array: Array, floor: float) -> Array:
        return jnp.maximum(array, floor)

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        orthogonal, triangle = jnp.linalg.qr(matrix)
        return orthogonal, triangle

    @contextmanager
    def settings(self) -> Iterator[None]:
        # Without these JAX narrows float64 to float32, and float32 products to TF32 on a GPU.
        with (
            _enable_x64(True),
            jax.default_matmul_precision("highest"),
            jax.default_device(self.target),
            jax.numpy_rank_promotion("allow"),
        ):
            yield

    def fetch(self, arrays: Sequence[Array]) -> list[Host]:
        for array in arrays:
            array.copy_to_host_async()
        return super().fetch(arrays)

    def unique(self, labels: Array) -> tuple[Host, Array]:
        # Without a size, JAX would bring a mask of all the rows to the host to count them.
        labels = jax.device_put(labels, self.target)
        classes, codes = jnp.unique(labels, return_inverse=True, size=len(labels))
        return np.array(classes[: int(codes.max()) + 1]), codes

    def flatnonzero(self, vector: Array) -> Array:
        return jnp.flatnonzero(vector)

    def wait(self, array: Array) -> None:
        array.block_until_ready()

    def owns(self, values: Any) -> bool:
        on_device = isinstance(values, jax.Array) and values.devices() == {self.target}
        return on_device and not jnp.iscomplexobj(values)

    def compile(self, kernel: Kernel) -> Kernel:
        return jit(kernel, self.device)

    def tile_rows(self, columns: int) -> int:
        # XLA adds a narrow product's terms in order, and a compiled loop makes tiles cheap.
        return min(super().tile_rows(columns), max(2048, 4 * columns))

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        limit_compiled_code(X)
        rows = min(len(X), self.tile_rows(X.shape[1]))
        return [np.array(total) for total in _sum_tiles(kernel, rows, widen, X, y, constants)]

    def runner(self, style: str, training: Training) -> Runner | None:
        runners: Runners = {
            "autograd": JittedStepRunner,
            "module": OptaxRunner,
            "tuned": ScanRunner,
        }
        return runners[style](training) if style in runners else None


def _aligned(values: Host) -> Host:
    """JAX shares a row-major, aligned buffer. Any other it copies, at a third of this speed."""
    if values.flags.c_contiguous and values.ctypes.data % ALIGNMENT == 0:
        return values
    memory = np.empty(values.nbytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    step = max(8, len(values) * (1 << 20) // values.nbytes)
    tiles = [slice(row, row + step) for row in range(0, len(values), step)]
    in_parallel(lambda index: np.copyto(copy[tiles[index]], values[tiles[index]]), len(tiles), 2)
    return copy


@contextmanager
def _without_preallocation() -> Iterator[None]:
    """JAX would otherwise take most of the card's memory as it starts, leaving PyTorch none."""
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    unset = name not in os.environ
    os.environ.setdefault(name, "false")
    try:
        yield
    finally:
        if unset:
            del os.environ[name]


@partial(jax.jit, static_argnums=(0, 1, 2))
def _sum_tiles(kernel: Kernel, rows: int, widen: bool, X: Array, y: Array, constants: Any) -> Any:
    def results(start: Any, count: int) -> list[Array]:
        tile = [jax.lax.dynamic_slice_in_dim(part, start, count) for part in (X, y)]
        tile = [part.astype("float64") for part in tile] if widen else tile
        return [part.astype("float64") for part in kernel(*tile, *constants)]

    def add_tile(index: Any, totals: list[Array]) -> Any:
        return jax.tree.map(jnp.add, totals, results(first + index * rows, rows))

    first = len(X) % rows or rows  # the odd rows go first, as a slice past the end would shift
    totals = results(0, first)
    return (
        jax.lax.fori_loop(0, (len(X) - first) // rows, add_tile, totals)
        if first < len(X)
        else totals
    )

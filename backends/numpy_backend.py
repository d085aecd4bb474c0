"""NumPy. A pass gives each core its own tiles, with one BLAS thread each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from linbench.solvers.backend import Array, Backend, Host, Kernel, add_up

Result = TypeVar("Result")
THREADED_BYTES = 1 << 22  # below this, starting threads costs more than they save
_blas_limit = Lock()  # BLAS thread counts are global, so one pass at a time may change them


class NumPyBackend(Backend):
    tile_bytes = 1 << 19
    step_flops = 1e5

    def array(self, values: Host) -> Array:
        return values

    def numpy(self, array: Array) -> Host:
        return np.asarray(array)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype, copy=False)

    def take(self, array: Array, rows: Array) -> Array:
        return array.take(rows, 0) if array.flags.c_contiguous else array[rows]

    def join(self, matrices: Sequence[Array]) -> Array:
        joined = np.empty((len(matrices[0]), sum(m.shape[1] for m in matrices)), self.dtype)
        return np.concatenate(matrices, axis=1, out=joined)

    def at_least(self, array: Array, floor: float) -> Array:
        return np.maximum(array, floor)

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        from scipy.linalg import qr  # np.linalg would widen float32

        orthogonal, triangle = qr(matrix, mode="economic", check_finite=False)
        return orthogonal, triangle

    def tile(self, rows: Array, widen: bool) -> Array:
        """A block of rows as a kernel should get it."""
        return self.cast(rows, "float64") if widen else rows

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        compiled, size = self.compile(kernel), self.tile_rows(X.shape[1])

        def sum_rows(start: int, stop: int) -> list[Host]:
            tiles = (slice(row, min(row + size, stop)) for row in range(start, stop, size))
            return add_up(
                compiled(self.tile(X[rows], widen), self.tile(y[rows], widen), *constants)
                for rows in tiles
            )

        if X.nbytes < THREADED_BYTES:
            return sum_rows(0, len(X))
        return add_up(self.share_rows(sum_rows, len(X), size))

    def share_rows(
        self, work: Callable[[int, int], Result], rows: int, tile_rows: int
    ) -> Iterator[Result]:
        """`work(start, stop)` for ranges of rows, on all cores, with the results in order."""

        def quietly(start: int, stop: int) -> Result:
            with np.errstate(all="ignore"):
                return work(start, stop)

        with _blas_limit:
            blas = self.blas()
            threads = max((pool["num_threads"] for pool in blas.info()), default=1)
            # Several shares a thread even out a busy core; how they are cut fixes the rounding.
            shares = threads * max(1, min(4, rows // (4 * threads * tile_rows)))
            edges = sorted({rows * share // shares for share in range(shares + 1)})
            with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
                yield from pool.map(quietly, edges[:-1], edges[1:])

    @cache  # noqa: B019 - backends are themselves cached
    def blas(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

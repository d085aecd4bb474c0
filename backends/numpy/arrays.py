"""NumPy. A pass gives each core its own tiles, with one BLAS thread each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.functions import HOST_FUNCTIONS
from linbench.solvers.backend import LONGEST_SUM, Backend, Kernel, Result, add_up
from linbench.solvers.closed_form.correct import residual_sums
from linbench.solvers.closed_form.dependence import combination_sums
from linbench.solvers.closed_form.gram import gram_sums
from linbench.solvers.sgd.runners import Runner, Training
from linbench.solvers.sgd.tuned import keep_freed_tiles
from linbench.solvers.threads import in_parallel

from .. import blocks
from ..blas import for_factoring, inverse_cholesky, one_blas_thread
from . import kernels
from .tiled import TILED_FROM_BYTES, TiledRows, stays_in_place, take_rows
from .training import InPlaceRunner

BYTES_PER_THREAD = 1 << 21  # less than this is done before a second thread has woken
# On less of a narrow table, the threads mostly wait for each other's calls.
NARROW_TILE_BYTES = 3 << 19


class NumPyBackend(Backend):
    functions = HOST_FUNCTIONS
    tile_bytes = 1 << 19
    step_flops = 5e4
    mixed_from_features = 450
    host_factoring = staticmethod(for_factoring)
    inverse_cholesky = staticmethod(inverse_cholesky)

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        keep_freed_tiles()

    def array(self, values: Host) -> Array:
        return values

    def features(self, values: Host) -> Array:
        is_large = values.nbytes >= TILED_FROM_BYTES and len(values) > values.shape[1]
        if is_large and values.dtype != self.dtype:
            return TiledRows(values, lambda rows: rows.astype(self.dtype))
        return super().features(values)

    def numpy(self, array: Array) -> Host:
        return np.asarray(array)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype, copy=False)

    def take(self, array: Array, rows: Array) -> Array:
        return take_rows(array, rows)

    def join(self, matrices: Sequence[Array]) -> Array:
        return np.concatenate(matrices, axis=1)

    def at_least(self, array: Array, floor: float) -> Array:
        return np.maximum(array, floor)

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        if matrix.dtype == "float32" and find_spec("scipy"):  # np.linalg works in float64
            from scipy.linalg import qr

            orthogonal, triangle = qr(matrix, mode="economic", check_finite=False)
        else:
            orthogonal, triangle = np.linalg.qr(matrix)
        return orthogonal, triangle

    def compile(self, kernel: Kernel) -> Kernel:
        own: dict[Kernel, Kernel] = {
            gram_sums: kernels.gram_sums,
            residual_sums: kernels.residual_sums,
            combination_sums: kernels.combination_sums,
        }
        return own.get(kernel, kernel)

    def runner(self, style: str, training: Training) -> Runner | None:
        return InPlaceRunner(training) if style == "tuned" else None

    def row_major(self, matrix: Array) -> Array:
        if isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous:
            return matrix
        return self._converted(np.ascontiguousarray, matrix)

    def map_rows(self, kernel: Kernel, X: Array, *constants: Array) -> Array:
        compiled = self.compile(kernel)
        return self._converted(lambda rows: compiled(self.tile(rows, False), *constants), X)

    def _converted(self, convert: Callable[[Host], Host], X: Array) -> Array:
        tiled, size = TiledRows(X, convert), max(8, self.tile_bytes // (8 * X.shape[1]))
        if stays_in_place(tiled):
            return tiled
        result = np.empty(tiled.shape, tiled.dtype)

        def fill(start: int, stop: int) -> None:
            for rows in _tiles(start, stop, size):
                result[rows] = tiled[rows]

        self.share(fill, len(X), X.nbytes)
        return result

    def tile_rows(self, columns: int) -> int:
        if columns > blocks.MOST_FEATURES:
            return -(-super().tile_rows(columns) // kernels.FOLD) * kernels.FOLD
        rows = min(NARROW_TILE_BYTES // (self.dtype.itemsize * columns), LONGEST_SUM)
        return rows - rows % blocks.BLOCK_ROWS

    def longest_sum(self, columns: int) -> int:
        return blocks.BLOCK_ROWS if columns <= blocks.MOST_FEATURES else self.tile_rows(columns)

    def tile(self, rows: Array, widen: bool) -> Array:
        """A block of rows as a kernel should get it."""
        return self.cast(rows, "float64") if widen else rows

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        compiled = self.compile(kernel)

        def of_tile(rows: slice) -> Any:
            return compiled(self.tile(X[rows], widen), self.tile(y[rows], widen), *constants)

        return self._sum(of_tile, X, self.tile_rows(X.shape[1]))

    def _sum(self, of_tile: Callable[[slice], Any], X: Array, size: int) -> list[Host]:
        def sum_rows(start: int, stop: int) -> list[Host]:
            return add_up(map(of_tile, _tiles(start, stop, size)))

        shares = self.share(sum_rows, len(X), X.nbytes, self.tile_rows(X.shape[1]))
        return shares[0] if len(shares) == 1 else add_up(shares)

    def share(
        self, work: Callable[[int, int], Result], count: int, nbytes: int, tile: int = 1
    ) -> list[Result]:
        if nbytes < 2 * BYTES_PER_THREAD:
            return [work(0, count)]
        with one_blas_thread() as allowed:
            threads = min(allowed, nbytes // BYTES_PER_THREAD, count)
            # Several shares a thread even out a busy core; how they are cut fixes the rounding.
            most = min(count // (4 * tile), nbytes // BYTES_PER_THREAD)
            shares = threads * max(1, min(4, most // threads))
            edges = [count * share // shares for share in range(shares + 1)]
            return in_parallel(lambda index: work(*edges[index : index + 2]), shares, threads)


def _tiles(start: int, stop: int, size: int) -> Iterator[slice]:
    return (slice(row, min(row + size, stop)) for row in range(start, stop, size))

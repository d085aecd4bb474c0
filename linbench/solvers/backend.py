"""What a framework must supply for the solvers to run on it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias, TypeVar

import numpy as np

from linbench.arrays import Array, Host
from linbench.models.functions import Functions
from linbench.models.objective import Objective
from linbench.solvers.cholesky import inverse_cholesky
from linbench.solvers.methods import SGD

# A function of arrays that uses only the operations above, so any backend can run or compile it.
Kernel: TypeAlias = Callable[..., Any]
Result = TypeVar("Result")

# Libraries may add a product's terms one after another; longer sums than this lose digits.
LONGEST_SUM = 1 << 14


class Unavailable(RuntimeError):
    """A backend or device cannot be used here. The message gives the reason and the remedy."""


class Backend(ABC):
    """One framework on one device, at one precision.

    The abstract methods are enough for `loop`, `vectorized` and a generic `tuned`.
    """

    #: What classifiers and networks need. Without them, a backend fits only least squares.
    functions: Functions | None = None
    #: Size of the block of rows that a pass over the data handles at a time.
    tile_bytes = 1 << 22
    #: Arithmetic that takes as long as issuing the calls of one SGD step. `tuned` composes
    #: steps as affine maps where that costs less than this.
    step_flops: float = 2e5
    #: From this many features, a float64 fit forms X'X in float32 and then corrects the solution.
    mixed_from_features: float = math.inf

    def __init__(self, device: str, dtype: str) -> None:
        self.device = device
        self.dtype = np.dtype(dtype)
        self.eps = float(np.finfo(dtype).eps)

    @abstractmethod
    def array(self, values: Host) -> Array:
        """The values on the device, with their dtype. The solvers never write to the result."""

    @abstractmethod
    def numpy(self, array: Array) -> Host:
        """The array on the host, once it has been computed."""

    @abstractmethod
    def cast(self, array: Array, dtype: str) -> Array:
        """The array at another precision."""

    @abstractmethod
    def take(self, array: Array, rows: Array) -> Array:
        """The rows named by a vector of int64 indices."""

    @abstractmethod
    def join(self, matrices: Sequence[Array]) -> Array:
        """The matrices side by side."""

    @abstractmethod
    def at_least(self, array: Array, floor: float) -> Array:
        """The elementwise maximum with a number."""

    @abstractmethod
    def qr(self, matrix: Array) -> tuple[Array, Array]:
        """The reduced QR factors of a tall matrix."""

    def why_unsupported(self, objective: Objective) -> str | None:
        if self.functions is None and not objective.is_least_squares:
            return f"{type(self).__name__} has no `functions`, so it fits only least squares"
        return None

    def settings(self) -> AbstractContextManager[Any]:
        """The framework settings that a fit needs, undone on exit."""
        return nullcontext()

    def features(self, values: Host) -> Array:
        """A caller's matrix of floats on the device, at the working precision."""
        if values.dtype == self.dtype:
            return self.array(values)
        with np.errstate(over="ignore"):
            return self.array(values.astype(self.dtype))

    def beside(self, values: Any) -> AbstractContextManager[Any]:
        """Work on the card that holds these values, where there are several."""
        return nullcontext()

    def host_factoring(self, size: int) -> AbstractContextManager[Any]:
        """The settings under which the host factors a square matrix of this size."""
        return nullcontext()

    def compilations(self) -> int | None:
        """How many so far, for a backend that may load compiled code from disk instead."""
        return None

    def solve_small(self, X: Array, y: Array, intercept: bool) -> tuple[Host, Host, Host] | None:
        """A shortcut for plain least squares of full rank: weight, bias and standard errors."""
        return None

    def inverse_cholesky(self, gram: Host) -> Host | None:
        """The inverse of the lower factor, or None if there is none. `gram` may be overwritten."""
        return inverse_cholesky(gram)

    def fetch(self, arrays: Sequence[Array]) -> list[Host]:
        """Several arrays on the host, with one wait where the framework allows."""
        return [self.numpy(array) for array in arrays]

    def unique(self, labels: Array) -> tuple[Host, Array]:
        """The distinct values of a vector in order, and each entry's position among them."""
        classes, codes = np.unique(self.numpy(labels), return_inverse=True)
        return classes, self.array(codes)

    def flatnonzero(self, vector: Array) -> Array:
        return self.array(np.flatnonzero(self.numpy(vector)))

    def wait(self, array: Array) -> None:  # noqa: B027
        """Block until the array has been computed."""

    def owns(self, values: Any) -> bool:
        """Whether these values already lie on this backend's accelerator."""
        return False

    def describe(self) -> dict[str, Any]:
        """Facts for a run's record, such as threads and the device's name."""
        return {}

    def device_peak_bytes(self) -> int | None:
        """How far the accelerator's memory in use has risen since the last call, if it counts."""
        return None

    def release_memory(self) -> None:  # noqa: B027
        """Give the accelerator's unused memory back, for other processes."""

    def compile(self, kernel: Kernel) -> Kernel:
        """The framework's fastest equivalent of a kernel."""
        return kernel

    def runner(self, style: str, training: Any) -> Any:
        """The framework's own `Runner` of a `Training` in a style; None selects the shared one."""
        return None

    def row_major(self, matrix: Array) -> Array:
        """The matrix with each row in one piece of memory, so that gathering rows is fast."""
        return matrix

    def map_rows(self, kernel: Kernel, X: Array, *constants: Array) -> Array:
        """`kernel(X, *constants)`, for a kernel that turns each row into another."""
        return self.compile(kernel)(X, *constants)

    def share(self, work: Callable[[int, int], Result], count: int, nbytes: int) -> list[Result]:
        """`work(start, stop)` for ranges that cover `count` items of `nbytes` in all, in order."""
        return [work(0, count)]

    def orders(self, method: SGD, rows: int) -> Iterator[Host]:
        """Exactly `method.orders(rows)`, by quicker means if there are any."""
        return method.orders(rows)

    def floats(self, values: Any) -> Array:
        """Host numbers on the device, at the working precision."""
        return self.array(np.array(values, self.dtype, order="C"))

    def tile_rows(self, columns: int) -> int:
        # Wide tiles are kept tall, so that adding up their square products stays a small cost.
        rows = max(self.tile_bytes // (self.dtype.itemsize * columns), min(4 * columns, 4096))
        return min(rows, LONGEST_SUM)

    def longest_sum(self, columns: int) -> int:
        """The most terms that the closed form's pass over a large table adds one after another."""
        return self.tile_rows(columns)

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        """Add up, in float64, what `kernel(X, y, *constants)` returns for each tile of rows."""
        compiled, rows = self.compile(kernel), self.tile_rows(X.shape[1])

        def results(start: int) -> list[Host]:
            tile = X[start : start + rows], y[start : start + rows]
            if widen:
                tile = self.cast(tile[0], "float64"), self.cast(tile[1], "float64")
            return self.fetch(compiled(*tile, *constants))

        return add_up(map(results, range(0, len(X), rows)))


def add_up(results: Iterable[Sequence[Any]]) -> list[Host]:
    """The float64 sums of equally shaped sequences of arrays."""
    remaining = iter(results)
    totals = [np.array(part, np.float64) for part in next(remaining)]
    for parts in remaining:
        for total, part in zip(totals, parts, strict=True):
            total += part
    return totals

"""MXNet's NDArray, with the `@` and NumPy-like indexing that the shared solvers are written in."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from mxnet import nd


def _elementwise(apply: Callable[[Any, Any], Any]) -> Callable[[Operand, Any], Operand]:
    return lambda self, other: Operand(apply(self.nd, getattr(other, "nd", other)))


class Operand:
    """Forwards each operation to one `mxnet.nd` operator. Transposing is deferred to products."""

    def __init__(self, array: Any, transposed: bool = False) -> None:
        self.stored, self.transposed = array, transposed

    @property
    def nd(self) -> Any:
        return self.stored.swapaxes(-1, -2) if self.transposed else self.stored

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.stored.shape
        return (*shape[:-2], shape[-1], shape[-2]) if self.transposed else shape

    @property
    def T(self) -> Operand:
        return Operand(self.stored, not self.transposed)

    def swapaxes(self, first: int, second: int) -> Operand:
        if sorted([first, second]) == [self.stored.ndim - 2, self.stored.ndim - 1]:
            return self.T
        return Operand(self.nd.swapaxes(first, second))

    def reshape(self, *shape: int) -> Operand:
        return Operand(self.nd.reshape(shape))

    def sum(self, axis: int | None = None) -> Operand:
        return Operand(self.nd.sum() if axis is None else self.nd.sum(axis))

    def __len__(self) -> int:
        return self.shape[0]

    def __abs__(self) -> Operand:
        return Operand(self.nd.abs())

    def __float__(self) -> float:
        return float(self.stored.asscalar())

    def __getitem__(self, index: Any) -> Operand:
        if not isinstance(index, slice):
            return Operand(self.nd[index])
        start, stop, step = index.indices(len(self))  # MXNet rejects a slice past the end
        if self.transposed and self.stored.ndim == 2:
            return Operand(self.stored[:, start:stop:step], True)
        if step == 1:
            return Operand(self.nd[start:stop])
        return Operand(nd.take(self.nd, nd.arange(start, stop, step, dtype="int64")))

    def __matmul__(self, other: Operand) -> Operand:
        ranks = self.stored.ndim, other.stored.ndim
        left = self.stored.reshape(1, -1) if ranks[0] == 1 else self.stored
        right = other.stored.reshape(-1, 1) if ranks[1] == 1 else other.stored
        if left is right and left.ndim == 2 and self.transposed != other.transposed:
            return Operand(nd.linalg.syrk(left, transpose=self.transposed))
        product = nd.linalg.gemm2(
            left, right, transpose_a=self.transposed, transpose_b=other.transposed
        )
        return Operand(product.reshape(-1) if 1 in ranks else product)

    __add__ = __radd__ = _elementwise(operator.add)
    __mul__ = __rmul__ = _elementwise(operator.mul)
    __sub__ = _elementwise(operator.sub)
    __truediv__ = _elementwise(operator.truediv)
    __rtruediv__ = _elementwise(lambda array, other: other / array)
    __pow__ = _elementwise(operator.pow)

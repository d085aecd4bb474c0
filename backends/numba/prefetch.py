"""Reading shuffled rows without waiting for memory."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from linbench.arrays import Host

ROWS_AHEAD = 8


def emit_prefetch(builder: Any, address: Any) -> None:
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(
        function, [builder.inttoptr(address, cgutils.voidptr_t), word(0), word(3), word(1)]
    )


def _prefetch(_: Any, address: Any) -> Any:
    """Ask for a cache line early; shuffled rows defeat the processor's own prediction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, arguments[0])

    return types.void(address), generate


prefetch: Any = intrinsic(_prefetch)


@njit(inline="always")
def next_row(X: Host, y: Host, order: Host, position: int) -> Any:
    """The index of a row, having asked for the start of a later one."""
    ahead = order[min(position + ROWS_AHEAD, len(order) - 1)]
    prefetch(np.intp(y.ctypes.data) + ahead * y.strides[0])
    for offset in range(0, min(X.strides[0], 1024) + 63, 64):
        prefetch(np.intp(X.ctypes.data) + ahead * X.strides[0] + offset)
    return np.uintp(order[position])

"""A small matrix product whose sums stay in vector registers, as those of a loop would not."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .prefetch import emit_prefetch

VECTOR_BYTES, LINE_BYTES = 32, 64
HEIGHT, MOST_VECTORS = 4, 3  # twelve sums, three operands and a broadcast fill 16 registers


def _product_of(vectors: int) -> Any:
    """`out[I, J] += left[:count, I].T @ right[:count, J]`, for HEIGHT indices I from i.

    J fills this many vectors from j. Meanwhile, `count` cache lines are fetched from `ahead`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        i, j, count, ahead = arguments[3:]
        number = context.get_value_type(signature.args[0].dtype)
        size = context.get_abi_sizeof(number)
        lanes = VECTOR_BYTES // size
        vector = ir.VectorType(number, lanes)
        name = f"llvm.fmuladd.v{lanes}f{8 * size}"
        kind = ir.FunctionType(vector, [vector] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, kind, name)

        def plus(index: Any, offset: int) -> Any:
            return builder.add(index, index.type(offset))

        def address(operand: int, row: Any, column: Any, of: Any) -> Any:
            array_type = signature.args[operand]
            array = context.make_array(array_type)(context, builder, arguments[operand])
            pointer = cgutils.get_item_pointer(context, builder, array_type, array, [row, column])
            return builder.bitcast(pointer, of.as_pointer())

        def broadcast(value: Any) -> Any:
            first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))

        places = [(m, v) for m in range(HEIGHT) for v in range(vectors)]
        sums = {place: cgutils.alloca_once_value(builder, vector(None)) for place in places}
        with cgutils.for_range(builder, count) as loop:
            k = loop.index
            emit_prefetch(builder, builder.add(ahead, builder.mul(k, k.type(LINE_BYTES))))
            for m, v in places:  # LLVM merges the repeated loads
                left = broadcast(builder.load(address(1, k, plus(i, m), number)))
                right = builder.load(address(2, k, plus(j, v * lanes), vector), align=size)
                total = builder.call(multiply_add, [left, right, builder.load(sums[m, v])])
                builder.store(total, sums[m, v])
        for m, v in places:
            out = address(0, plus(i, m), plus(j, v * lanes), vector)
            total = builder.fadd(builder.load(out, align=size), builder.load(sums[m, v]))
            builder.store(total, out, align=size)

    def typed(
        _: Any, out: Any, left: Any, right: Any, i: Any, j: Any, count: Any, ahead: Any
    ) -> Any:
        return types.void(out, left, right, *[types.intp] * 4), generate

    return intrinsic(typed)


add_one_vector, add_two_vectors, add_three_vectors = map(_product_of, (1, 2, 3))

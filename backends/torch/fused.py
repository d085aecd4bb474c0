"""The closed form's passes over a narrow table as one Triton kernel, which reads each row once.

Separate calls write the shifted rows and read them twice more: four times the traffic.
"""

from typing import Any

import torch
import triton
import triton.language as tl

from linbench.arrays import Array, Host

LAUNCH = {16: (32, 1), 32: (16, 1), 64: (16, 4)}  # by width: rows a step, and warps


@triton.jit  # type: ignore[untyped-decorator]
def _block_sums(  # type: ignore[no-untyped-def]
    X,
    y,
    shift,
    y_shift,
    coefs,
    level,
    results,
    rows,
    row_stride,
    column_stride,
    y_stride,
    FEATURES: tl.constexpr,
    WIDTH: tl.constexpr,  # a power of two that holds the features
    BLOCK: tl.constexpr,
    STEP: tl.constexpr,
    LINES: tl.constexpr,  # of a block's result
):
    """Write t'Z, 1'Z and (t't, t'1), then Z'Z. With `coefs`, t is the residuals, with no Z'Z."""
    dtype = X.dtype.element_ty
    block, columns = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)
    is_column, offsets = columns < FEATURES, columns.to(tl.int64) * column_stride
    shifts = tl.zeros((WIDTH,), dtype) if shift is None else tl.load(shift + columns, is_column, 0)
    gram = tl.zeros((WIDTH, WIDTH), dtype)
    cross, totals = tl.zeros((STEP, WIDTH), dtype), tl.zeros((STEP, WIDTH), dtype)
    target_squares, target_totals = tl.zeros((STEP,), dtype), tl.zeros((STEP,), dtype)
    for start in range(0, BLOCK, STEP):
        at = block * BLOCK + start + tl.arange(0, STEP)
        is_row = at < rows
        inside = is_row[:, None] & is_column[None, :]
        values = tl.load(X + at[:, None] * row_stride + offsets[None, :], inside, 0)
        Z = tl.where(inside, values - shifts[None, :], 0)
        target = tl.load(y + at * y_stride, is_row, 0) - tl.load(y_shift)
        if coefs is None:
            gram = tl.dot(tl.trans(Z), Z, gram, input_precision="ieee", out_dtype=dtype)
        else:
            coef = tl.load(coefs + columns, is_column, 0)
            target -= tl.sum(Z * coef[None, :], 1) + tl.load(level)
        target = tl.where(is_row, target, 0)
        cross += Z * target[:, None]
        totals += Z
        target_squares += target * target
        target_totals += target

    first_line = results + block * LINES * WIDTH + columns
    tl.store(first_line, tl.sum(cross, 0))
    tl.store(first_line + WIDTH, tl.sum(totals, 0))
    of_target = tl.where(columns == 0, tl.sum(target_squares), tl.sum(target_totals))
    tl.store(first_line + 2 * WIDTH, of_target)
    if coefs is None:
        tl.store(first_line[None, :] + (3 + columns[:, None]) * WIDTH, gram)


def fused_sums(
    X: Array,
    y: Array,
    block_rows: int,
    shift: Array | None,
    y_shift: Array,
    coefs: Array | None = None,
    level: Array | None = None,
) -> Array:
    """What `gram_sums` or `residual_sums` gives, as one matrix for `unpack`."""
    rows, features = X.shape
    width, blocks = max(16, triton.next_power_of_2(features)), triton.cdiv(rows, block_rows)
    step, warps = LAUNCH[width]
    results = X.new_empty(blocks, 3 + width if coefs is None else 3, width)
    _block_sums[(blocks,)](
        *(X, y, shift, y_shift, coefs, level, results, rows, *X.stride(), *y.stride()),
        *(features, width, block_rows, step, results.shape[1]),
        num_warps=warps,
        num_stages=1,  # staging rows of odd lengths through shared memory makes its banks conflict
    )
    return results.sum(0, dtype=torch.float64)


def unpack(sums: Host, features: int, with_gram: bool) -> tuple[Any, ...]:
    cross, totals = sums[:2, :features]
    target_square, target_total = sums[2, :2]
    if not with_gram:
        return cross, target_total
    return sums[3 : 3 + features, :features], cross, totals, target_square, target_total

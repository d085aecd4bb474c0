"""Compiling with XLA, and keeping what it has compiled within bounds."""

from __future__ import annotations

from functools import cache
from typing import Any

import jax

from linbench.arrays import Array
from linbench.solvers.backend import Kernel

MOST_SHAPES = 24
CUDA_OPTIONS = {
    # Products are left to cuBLAS. XLA's own take seconds to tune for each shape, and in JAX 0.11
    # compiling them aborts the process where an operand is a strided slice.
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_autotune_level": 0,  # timing its algorithms would make results vary between runs
    # Merging products that share an operand would copy the other operands.
    "xla_gpu_dot_merger_threshold_mb": 0,
}

_compiled_shapes: set[Any] = set()


@cache
def jit(function: Kernel, device: str, static: int = 0) -> Kernel:
    """`static` is how many of the first arguments the code is specialized to."""
    options = CUDA_OPTIONS if device == "cuda" else None
    return jax.jit(function, static_argnums=range(static), compiler_options=options)


def limit_compiled_code(X: Array) -> None:
    """JAX keeps megabytes of code for each shape that it meets, and can only drop all of it."""
    shape = X.shape, X.dtype
    if shape not in _compiled_shapes and len(_compiled_shapes) >= MOST_SHAPES:
        _compiled_shapes.clear()
        jax.clear_caches()
    _compiled_shapes.add(shape)

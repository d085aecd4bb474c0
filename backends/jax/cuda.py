"""JAX on a CUDA GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linbench.arrays import Array, Host
from linbench.solvers.backend import Kernel, Unavailable

from .. import gpu
from .arrays import JaxBackend
from .compiling import jit, limit_compiled_code

_card: ContextVar[Any] = ContextVar("card", default=None)  # that holds the caller's data


class JaxCudaBackend(JaxBackend):
    step_flops = gpu.STEP_FLOPS

    def __init__(self, device: str, dtype: str) -> None:
        try:
            super().__init__(device, dtype)
        except RuntimeError as error:
            raise Unavailable("jax sees no CUDA GPU; it needs one, and jax[cuda]") from error
        # Some of JAX's allocators keep no count.
        memory = (self.target.memory_stats() or {}).get("bytes_limit", 1 << 33)
        self.tile_bytes = memory // gpu.TILES_IN_MEMORY

    @property
    def target(self) -> Any:
        return _card.get() or self.devices[0]

    def array(self, values: Host) -> Array:
        return jax.device_put(values, self.target)

    def cast(self, array: Array, dtype: str) -> Array:
        """Also brings a caller's y to the card of X."""
        if not isinstance(array, jax.core.Tracer) and array.devices() != {self.target}:
            array = jax.device_put(array, self.target)
        return array.astype(dtype)

    def owns(self, values: Any) -> bool:
        on_cards = isinstance(values, jax.Array) and values.devices() <= set(self.devices)
        return on_cards and not jnp.iscomplexobj(values)

    @contextmanager
    def beside(self, values: Any) -> Iterator[None]:
        token = _card.set(min(values.devices(), key=lambda d: d.id) if self.owns(values) else None)
        try:
            yield
        finally:
            _card.reset(token)

    def inverse_cholesky(self, gram: Host) -> Host | None:
        if len(gram) < gpu.FACTORED_ON_CARD_FROM:
            return super().inverse_cholesky(gram)
        inverse = np.array(self.compile(_inverse_cholesky)(self.array(gram)))
        return inverse if np.isfinite(inverse.diagonal()).all() else None

    def describe(self) -> dict[str, Any]:
        return {"card": self.target.device_kind}

    def tile_rows(self, columns: int) -> int:
        return gpu.block_rows(columns)

    def sum_tiles(
        self, kernel: Kernel, X: Array, y: Array, *constants: Array, widen: bool = False
    ) -> list[Host]:
        limit_compiled_code(X)
        summed = jit(gpu.sum_blocks, self.device, static=5)
        totals = summed(self, jnp, jax.vmap, kernel, widen, X, y, constants)
        return [np.array(total) for total in self.fetch(totals)]


def _inverse_cholesky(gram: Array) -> Array:
    lower = jax.lax.linalg.cholesky(gram, symmetrize_input=False)
    return jax.lax.linalg.triangular_solve(lower, jnp.eye(len(gram)), left_side=True, lower=True)

"""MXNet's arrays. It narrows to float32 by default, so every array names its dtype."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from mxnet import nd

from linbench.arrays import Array, Host
from linbench.models.functions import Functions
from linbench.solvers.backend import Backend
from linbench.solvers.sgd.runners import Runner, Runners, Training
from linbench.solvers.sgd.tuned import keep_freed_tiles

from .operand import Operand
from .training import AutogradRunner, FusedRunner, GluonRunner

MAX_ELEMENTS = 2**31 - 1
SHARED_FROM_BYTES = 1 << 22


def _on_operands(operator: Callable[[Any], Any]) -> Callable[[Operand], Operand]:
    return lambda operand: Operand(operator(operand.nd))


def _softplus(values: Any) -> Any:
    """MXNet's own cuts off at 20, and works in float32."""
    return nd.relu(values) + nd.log1p(nd.exp(-nd.abs(values)))


class MXNetBackend(Backend):
    functions = Functions(
        exp=_on_operands(nd.exp),
        sign=_on_operands(nd.sign),
        tanh=_on_operands(nd.tanh),
        relu=_on_operands(nd.relu),
        sigmoid=_on_operands(nd.sigmoid),
        softplus=_on_operands(_softplus),
        log_softmax=_on_operands(nd.log_softmax),
    )
    tile_bytes = 1 << 21
    step_flops = 4e5

    def __init__(self, device: str, dtype: str) -> None:
        super().__init__(device, dtype)
        keep_freed_tiles()

    def array(self, values: Host) -> Array:
        if values.size > MAX_ELEMENTS:
            raise ValueError(f"an MXNet array holds at most {MAX_ELEMENTS:,} values")
        if values.size == 0 or values.ndim == 0:  # MXNet has neither; validation needs the shape
            return values
        if values.nbytes >= SHARED_FROM_BYTES:  # a view, since MXNet marks it as read-only
            return Operand(nd.from_numpy(np.require(values, requirements=["C", "A"]).view()))
        return Operand(nd.array(values, dtype=values.dtype))

    def numpy(self, array: Array) -> Host:
        values: Host = array.nd.asnumpy()
        return values

    def cast(self, array: Array, dtype: str) -> Array:
        return Operand(array.nd.astype(dtype, copy=False))

    def take(self, array: Array, rows: Array) -> Array:
        return Operand(nd.take(array.nd, rows.nd))

    def join(self, matrices: Sequence[Array]) -> Array:
        return Operand(nd.concat(*(matrix.nd for matrix in matrices), dim=1))

    def at_least(self, array: Array, floor: float) -> Array:
        return Operand(nd.maximum(array.nd, floor))

    def qr(self, matrix: Array) -> tuple[Array, Array]:
        orthogonal, lower = nd.linalg.gelqf(matrix.T.nd)
        return Operand(orthogonal).T, Operand(lower).T

    @contextmanager
    def settings(self) -> Iterator[None]:
        try:
            yield
        finally:
            nd.waitall()  # nothing may go on reading the caller's memory

    def wait(self, array: Array) -> None:
        array.stored.wait_to_read()

    def runner(self, style: str, training: Training) -> Runner | None:
        runners: Runners = {"autograd": AutogradRunner, "module": GluonRunner, "tuned": FusedRunner}
        return runners[style](training) if style in runners else None

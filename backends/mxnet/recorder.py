"""Records an unmodified gluon or `nd` script, at the one function that runs every operator."""

from __future__ import annotations

import ctypes
import os
from functools import cache, partial
from typing import Any

import mxnet as mx
from linbench.backends.mxnet.draws import Draws
from mxnet.base import _LIB
from mxnet.ndarray import NDArray, register

from linbench.arrays import Host
from linbench.ports.recording.patching import wrap
from linbench.ports.recording.recorder import Gradient, Listener, Recorder
from linbench.ports.recording.tape import Op

PRODUCTS = ["dot", "_np_dot", "_npi_matmul", "_linalg_gemm2", "_npi_tensordot", "_npi_einsum"]
MULTIPLICATIONS = "broadcast_mul elemwise_mul _mul_scalar _npi_multiply _npi_multiply_scalar"
# These make a view without running an operator.
VIEWS = ("reshape", "_slice", "_at", "detach", "as_nd_ndarray", "as_np_ndarray")


class MXNetRecorder(Recorder):
    ops = {
        "FullyConnected": Op.DENSE,
        "Convolution": Op.CONVOLUTION,
        **dict.fromkeys(PRODUCTS, Op.PRODUCT),
        **dict.fromkeys(("Embedding", "take"), Op.LOOKUP),
        **dict.fromkeys(("BatchNorm", "LayerNorm", "GroupNorm", "InstanceNorm"), Op.NORMALIZATION),
        **dict.fromkeys(MULTIPLICATIONS.split(), Op.MULTIPLICATION),
        **dict.fromkeys(("broadcast_add", "elemwise_add", "_npi_add"), Op.ADDITION),
        **dict.fromkeys(("transpose", "_np_transpose", "SwapAxis"), Op.TRANSPOSITION),
    }
    adds_epsilon_early = True

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self.draws, self.is_inside = Draws(self.stream), False
        mx.random.seed(0)  # for a script that sets none: its start is the same in every diff
        self.marked: dict[int, tuple[Any, str, str]] = {}  # each array, its grad_req and name
        wrap(register, "_imperative_invoke", self._invoke)
        for array_class in (NDArray, mx.np.ndarray):
            for name in {*VIEWS, "attach_grad"}.intersection(vars(array_class)):
                hook = self._attach if name == "attach_grad" else partial(self._call, name)
                wrap(array_class, name, hook)
        wrap(mx.autograd.Function, "__call__", partial(self._call, "Function"))
        wrap(mx.autograd, "mark_variables", self._mark)
        wrap(mx.gluon.Parameter, "data", self._data)
        wrap(NDArray, "backward", self._backward)
        wrap(mx.autograd, "backward", self._backward)
        # A hybridized block computes the same, out of sight. Only such a block can be exported.
        for name in ("hybridize", "export"):
            wrap(mx.gluon.HybridBlock, name, lambda *args, **kwargs: None)
        wrap(mx.gluon.data.DataLoader, "__init__", _without_workers)
        self._shadow_files()

    def to_host(self, array: Any) -> Host:
        values: Host = array.asnumpy()
        return values

    def write(self, parameter: Any, values: Host) -> None:
        if parameter.stype == "default":
            parameter._sync_copyfrom(values)

    def is_parameter(self, array: Any) -> bool:
        return id(array) in self.marked

    def name_of(self, parameter: Any) -> str:
        return self.marked[id(parameter)][2]

    def _register(self, array: Any, request: str, name: str = "") -> None:
        self.marked[id(array)] = array, request, name

    def _attach(self, attach: Any, array: Any, grad_req: str = "write", **options: Any) -> None:
        attach(array, grad_req, **options)
        self._register(array, grad_req)

    def _mark(self, mark: Any, variables: Any, gradients: Any, grad_reqs: Any = "write") -> None:
        mark(variables, gradients, grad_reqs)
        for i, array in enumerate(_listed(variables)):
            self._register(array, grad_reqs if isinstance(grad_reqs, str) else grad_reqs[i])

    def _data(self, data: Any, parameter: Any, ctx: Any = None) -> Any:
        array = data(parameter, ctx)
        if parameter._differentiable:
            self._register(array, parameter.grad_req, parameter.name)
        return array

    def _invoke(
        self, invoke: Any, handle: int, arrays: Any, keys: Any, values: Any, out: Any, *rest: Any
    ) -> Any:
        run = partial(invoke, handle, arrays, keys, values, out, *rest)
        if self.is_inside:
            return run()
        name, settings = _operator_name(handle), dict(zip(keys, values, strict=True))
        run = self.draws.shared(name, run, arrays, settings, out)
        is_training = mx.autograd.is_training() and str(settings.get("use_global_stats")) != "True"
        if name == "BatchNorm" and is_training and mx.autograd.is_recording():
            self.note_running_mean(arrays[3], 1 - float(settings.get("momentum", 0.9)))
        is_last = str(settings.get("layout", "")).endswith("C")
        return self._operate(name, arrays, run, channels_last=is_last)

    def _call(self, name: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        run = partial(original, *args, **kwargs)
        arrays = [each for each in args if isinstance(each, NDArray)]
        return run() if self.is_inside else self._operate(name, arrays, run)

    def _operate(self, name: str, arrays: list[Any], run: Any, **settings: Any) -> Any:
        is_taped = mx.autograd.is_recording() and self.is_taped(arrays)
        parents = self.parents(arrays) if is_taped else []
        self.is_inside = True
        try:
            result = run()
        finally:
            self.is_inside = False
        if is_taped:
            results = [each for each in _listed(result) if not self.is_parameter(each)]
            self.note(name, parents, results, **settings)
        return result

    def _backward(self, backward: Any, heads: Any, *args: Any, **kwargs: Any) -> None:
        def run(parameters: list[Any]) -> list[Gradient]:
            requests = [self.marked[id(each)][1] for each in parameters]
            held = [
                each.grad.asnumpy() if request == "add" else None
                for each, request in zip(parameters, requests, strict=True)
            ]
            backward(heads, *args, **kwargs)
            self._require_all(parameters)
            return [
                Gradient(
                    None if request == "null" else each.grad,
                    part if part is not None and part.any() else None,
                )
                for each, request, part in zip(parameters, requests, held, strict=True)
            ]

        for parameter, values in self.listener.backward(self, _listed(heads), run):
            self.write(parameter.grad, values)

    def _require_all(self, parameters: list[Any]) -> None:
        known = set(map(id, parameters))
        for identity, (array, request, _) in list(self.marked.items()):
            if identity not in known and request != "null" and array._fresh_grad:
                if not self.stream.passes:
                    self.listener.lost = "part of its model runs as a compiled graph"
                del self.marked[
                    identity
                ]  # a script that makes new arrays each step is done with it

    def _shadow_files(self) -> None:
        def redirect(position: int, find: Any, original: Any, *args: Any) -> Any:
            path = ctypes.c_char_p(os.fsencode(find(args[position].value)))
            return original(*args[:position], path, *args[position + 1 :])

        shadow = self.listener.shadow
        wrap(_LIB, "MXNDArraySave", partial(redirect, 0, shadow.to_write))
        wrap(_LIB, "MXSymbolSaveToFile", partial(redirect, 1, shadow.to_write))
        wrap(_LIB, "MXRecordIOWriterCreate", partial(redirect, 0, shadow.to_write))
        for name in ("MXNDArrayLoad", "MXSymbolCreateFromFile", "MXRecordIOReaderCreate"):
            wrap(_LIB, name, partial(redirect, 0, shadow.to_read))


@cache
def _operator_name(handle: int) -> str:
    name = ctypes.c_char_p()
    _LIB.MXSymbolGetAtomicSymbolName(ctypes.c_void_p(handle), ctypes.byref(name))
    return (name.value or b"").decode()


def _listed(arrays: Any) -> list[Any]:
    return list(arrays) if isinstance(arrays, list | tuple) else [arrays]


def _without_workers(start: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
    """Another process would not draw from the stream. The batches are the same."""
    start(loader, *args, **kwargs | {"num_workers": 0})

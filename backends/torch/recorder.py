"""Records an unmodified PyTorch script, through the hook that sees every call on a tensor."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from linbench.backends.torch.draws import Draws
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader, RandomSampler

from linbench.arrays import Host
from linbench.ports.recording.patching import wrap
from linbench.ports.recording.recorder import Gradient, Listener, Recorder
from linbench.ports.recording.tape import Node, Op

BACKWARD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
EVALUATES_IN_TRAINING_MODE = (
    "evaluates without model.eval(), so those rows enter BatchNorm's running statistics, and its "
    "saved model will differ"
)
IN_PLACE = ("__iadd__", "__isub__", "__imul__", "__itruediv__", "__idiv__", "__setitem__")


class TorchRecorder(Recorder):
    ops = {
        "linear": Op.DENSE,
        **dict.fromkeys(
            ["matmul", "__matmul__", "__rmatmul__", "mm", "mv", "dot", "addmm", "einsum"],
            Op.PRODUCT,
        ),
        **dict.fromkeys(("conv1d", "conv2d", "conv3d"), Op.CONVOLUTION),
        **dict.fromkeys(("embedding", "__getitem__"), Op.LOOKUP),
        **dict.fromkeys(
            ["batch_norm", "layer_norm", "group_norm", "instance_norm"], Op.NORMALIZATION
        ),
        **dict.fromkeys(("mul", "__mul__", "__rmul__", "rms_norm"), Op.MULTIPLICATION),
        **dict.fromkeys(("add", "add_", "__add__", "__radd__", "__iadd__"), Op.ADDITION),
        **dict.fromkeys(("T", "mT", "t", "transpose", "permute"), Op.TRANSPOSITION),
    }

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self.draws = Draws(self.stream)
        torch.manual_seed(0)  # for a script that sets none: its start is the same in every diff
        _Mode(self).__enter__()  # type: ignore[no-untyped-call]
        wrap(DataLoader, "__init__", _without_workers)
        wrap(RandomSampler, "__iter__", _one_order)
        wrap(torch, "compile", lambda _, model=None, **options: model or (lambda later: later))
        apply = torch.autograd.Function.apply.__func__  # type: ignore[attr-defined]
        torch.autograd.Function.apply = classmethod(  # type: ignore[assignment]
            lambda *args, **kwargs: self._operate(args[0].__name__, apply, args, kwargs)
        )
        self._shadow_files()

    def to_host(self, array: Any) -> Host:
        with torch._C.DisableTorchFunction():
            array = array.to_dense() if array.is_sparse else array
            values: Host = (array.float() if array.dtype == torch.bfloat16 else array).numpy(
                force=True
            )
            return values.copy()

    def write(self, parameter: Any, values: Host) -> None:
        with torch._C.DisableTorchFunction():
            parameter.data.copy_(torch.as_tensor(values))

    def is_parameter(self, array: Any) -> bool:
        return isinstance(array, torch.nn.Parameter) or (array.requires_grad and array.is_leaf)

    def name_of(self, parameter: Any) -> str:
        frame: Any = sys._getframe()
        names = [""]
        while frame:
            for module in [*frame.f_locals.values()]:
                if issubclass(type(module), torch.nn.Module):
                    names += [name for name, own in module.named_parameters() if own is parameter]
            frame = frame.f_back
        return max(names, key=len)

    def keep(self, array: Any, node: Node) -> None:
        """Only while the script has it: many evaluate with gradients on, and never go backward."""
        if id(array) not in self.nodes:
            weakref.finalize(array, self.nodes.pop, id(array), None)
        self.nodes[id(array)] = node

    def held(self, array: Any) -> Any:
        return array.detach()

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            return function(*args, **kwargs)  # our own operations would enter the trace
        if function in BACKWARD and not kwargs.get("create_graph"):
            return self._backward(function, args, kwargs)
        name = getattr(function, "__name__", "")
        if name == "__get__":
            name = getattr(function.__self__, "__name__", "")
            if name not in ("T", "mT"):
                return function(*args)
        return self._operate(name, self.draws.shared(name, function), args, kwargs)

    def _operate(self, name: str, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        with torch._C.DisableTorchFunction():
            operands = list(_tensors([args, list(kwargs.values())]))
            is_taped = torch.is_grad_enabled() and self.is_taped(operands)
            uses_batch = name == "batch_norm" and kwargs.get("training")
            moves_statistics = uses_batch and args[1] is not None
            if moves_statistics and self.stream.passes and not torch.is_grad_enabled():
                self.listener.remarks.add(EVALUATES_IN_TRAINING_MODE)
            if is_taped:
                parents = self.parents(operands)
                is_in_place = name.endswith("_") and not name.endswith("__")
                changes = is_in_place or name in IN_PLACE or kwargs.get("inplace")
                if changes and parents[0].op is not Op.PARAMETER:
                    parents[0].value = parents[0].value.clone()
                if uses_batch:
                    self.note_running_mean(args[1], kwargs["momentum"])
        result = function(*args, **kwargs)
        if is_taped:
            with torch._C.DisableTorchFunction():
                results = _tensors(operands[0] if name == "__setitem__" else result)
                self.note(name, parents, [each for each in results if not self.is_parameter(each)])
        return result

    def _backward(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        losses, returned = list(_tensors(args[0])), dict[int, Any]()
        result: Any = None

        def run(parameters: list[Any]) -> list[Gradient]:
            nonlocal result
            self._require_all(losses, parameters)
            held = [self._held_gradient(each) for each in parameters]
            result = function(*args, **kwargs)
            if result is None:
                return [Gradient(p.grad, part) for p, part in zip(parameters, held, strict=True)]
            result = tuple(each if each is None else each.clone() for each in result)
            returned.update(zip(map(id, _tensors(args[1])), result, strict=True))
            return [Gradient(returned.get(id(each))) for each in parameters]

        for parameter, values in self.listener.backward(self, losses, run):
            gradient = returned.get(id(parameter), parameter.grad)
            if not gradient.is_sparse:
                self.write(gradient, values)
        return result

    def _held_gradient(self, parameter: Any) -> Host | None:
        values = None if parameter.grad is None else self.to_host(parameter.grad)
        return values if values is not None and values.any() else None

    def _require_all(self, losses: list[Any], parameters: list[Any]) -> None:
        """TorchScript's operations, for one, pass the hook by."""
        known, seen = set(map(id, parameters)), set()
        waiting = [] if self.stream.passes else [each.grad_fn for each in losses]
        while waiting:
            step = waiting.pop()
            if step is None or step in seen:
                continue
            seen.add(step)
            waiting += [earlier for earlier, _ in step.next_functions]
            is_hidden = hasattr(step, "variable") and id(step.variable) not in known
            if is_hidden or step.name() == "CheckpointFunctionBackward":
                self.listener.lost = "part of its model is compiled or checkpointed"

    def _shadow_files(self) -> None:
        shadow = self.listener.shadow

        def first(original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
            return original(shadow.to_write(path), *args, **kwargs)

        def second(original: Any, saved: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
            return original(saved, shadow.to_write(f), *args, **kwargs)

        wrap(torch._C, "PyTorchFileWriter", first)
        wrap(torch._C.ScriptModule, "save", second)
        wrap(torch._C.ScriptFunction, "save", second)
        for owner in (torch, torch.jit):
            wrap(owner, "load", lambda load, f, *a, **k: load(shadow.to_read(f), *a, **k))


class _Mode(TorchFunctionMode):
    def __init__(self, recorder: TorchRecorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.recorder.call(function, args, kwargs or {})


def _tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple) and not (len(value) > 8 and isinstance(value[0], int)):
        for item in value:
            yield from _tensors(item)


def _without_workers(start: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
    """Another process would not draw from the stream. The batches are the same."""
    start(loader, *args, **kwargs)
    loader.num_workers, loader.timeout = 0, 0


def _one_order(orders: Any, sampler: Any) -> Iterator[int]:
    """Left to run out, it would draw a second order, and use none of it."""
    return islice(orders(sampler), len(sampler))

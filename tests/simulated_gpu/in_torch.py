"""PyTorch's cards hold tensors of a subclass that refuses NumPy, and operands from elsewhere."""

import sys
import threading
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch._C import DisableTorchFunctionSubclass as as_plain_tensors
from torch.utils._pytree import tree_leaves, tree_map

from simulated_gpu import count_fetch, traffic

READS = {"item", "tolist", "__float__", "__int__", "__bool__", "__index__"}
DATA_DEPENDENT_SHAPES = {"unique", "nonzero"}
real_to, real_vmap = torch.Tensor.to, torch.vmap


class State(threading.local):
    card = 0
    recording = None  # the calls of the graph that is being captured


state = State()


class OnCard(torch.Tensor):
    card = None
    is_cuda, is_cpu = True, False

    @property
    def device(self):
        return torch.device("cuda", self.card)

    def cpu(self):
        return self.to("cpu")

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert a cuda tensor to numpy")
        return self.detach().cpu().numpy()

    def __array__(self, *_, **__):
        return self.numpy()

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        name, options = function.__name__, options or {}
        _require_one_card(cls, name, tree_leaves((arguments, options)))
        if name in READS | DATA_DEPENDENT_SHAPES:
            _wait(arguments[0].numel() if name in READS else 0)
        is_in_place = name.endswith("_") and not name.endswith("__")
        with as_plain_tensors():
            if state.recording is not None and is_in_place:
                result = arguments[0]  # a capture runs nothing
            else:
                result = function(*arguments, **options)
            result = tree_map(lambda value: _tagged(value, cls), result)
        if isinstance(result, torch.Tensor) and name != "__get__":
            traffic["calls"] += 1
            if state.recording is not None:
                state.recording.append((function, arguments, options, result))
        return result


CARDS = [type(f"OnCard{index}", (OnCard,), {"card": index}) for index in range(2)]


def _tagged(value, kind):
    if type(value) is torch.Tensor:
        value.__class__ = kind
    return value


def _require_one_card(kind, name, operands):
    is_free = name in ("copy_", "__getitem__")  # these take a source or an index from the host
    for operand in operands:
        if isinstance(operand, OnCard):
            if operand.card != kind.card and name != "copy_":
                raise RuntimeError(f"{name} got tensors on cuda:0 and cuda:1")
        elif isinstance(operand, torch.Tensor) and operand.ndim > 0 and not is_free:
            raise RuntimeError(f"{name} got tensors on cuda:{kind.card} and the cpu")
        elif hasattr(operand, "__array_interface__") and operand.ndim > 0 and not is_free:
            raise TypeError(f"{name} got a cuda tensor and a NumPy array")


def _wait(values=0):
    if state.recording is not None:
        raise RuntimeError("operation not permitted when stream is capturing")
    count_fetch(values)


def _kind_on(device):
    device = torch.device(device)
    if device.type != "cuda":
        return torch.Tensor
    return CARDS[state.card if device.index is None else device.index]


def _to(tensor, *arguments, non_blocking=False, **options):
    kind, dtype = type(tensor), options.get("dtype")
    for argument in (*arguments, options.get("device")):
        if isinstance(argument, torch.Tensor):
            kind, dtype = _kind_on(argument.device), argument.dtype
        elif isinstance(argument, torch.dtype):
            dtype = argument
        elif argument is not None:
            kind = _kind_on(argument)
    if getattr(kind, "card", None) == getattr(tensor, "card", None):
        if isinstance(tensor, OnCard):
            return real_to(tensor, dtype or tensor.dtype)
        return real_to(tensor, *arguments, **options)
    if not non_blocking:
        _wait()
    if kind is torch.Tensor:
        count_fetch(tensor.numel(), waits=False)
    with as_plain_tensors():
        return _tagged(real_to(tensor, dtype or tensor.dtype, copy=True), kind)


def _placing(make):
    def placed(*arguments, device=None, pin_memory=False, **options):
        if device is None or _kind_on(device) is torch.Tensor:
            return make(*arguments, device=device, **options)
        return _tagged(make(*arguments, **options), _kind_on(device))

    return placed


def _vmap(function):
    """The real one drops subclasses, so one item shows the placement and it does the arithmetic."""

    def mapped(*batches):
        function(*(batch[0] for batch in batches))
        with as_plain_tensors():
            results = real_vmap(function)(*batches)
            return tree_map(lambda value: _tagged(value, type(batches[0])), results)

    return mapped


class Graph:
    """Replays the recorded calls on the same memory, with the same Python numbers."""

    def capture_begin(self, pool=None, capture_error_mode="global"):
        self.calls = state.recording = []

    def capture_end(self):
        state.recording = None

    def pool(self):
        return 0, 1

    def replay(self):
        traffic["calls"] += 1
        with as_plain_tensors():
            for function, arguments, options, result in self.calls:
                fresh = function(*arguments, **options)
                if fresh.data_ptr() != result.data_ptr():
                    result.copy_(fresh)


@contextmanager
def _on_device(device):
    before, state.card = state.card, torch.device(device).index
    try:
        yield
    finally:
        state.card = before


def install():
    import torch._dynamo  # the optimizers would load it later, and it would look for a real card

    sys.modules["linbench.backends.torch.fused"] = None  # test_fused.py runs it, interpreted
    torch.Tensor.to, torch.vmap = _to, _vmap
    for name in ("empty", "eye", "ones", "zeros"):
        setattr(torch, name, _placing(getattr(torch, name)))
    vars(torch.cuda).update(
        is_available=lambda: True,
        device_count=lambda: len(CARDS),
        device=_on_device,
        current_device=lambda: state.card,
        get_device_properties=lambda: SimpleNamespace(total_memory=1 << 28),
        current_stream=lambda: SimpleNamespace(synchronize=_wait),
        Stream=object,
        stream=nullcontext,
        CUDAGraph=Graph,
        memory_allocated=lambda: 0,
        max_memory_allocated=lambda: 0,
        reset_peak_memory_stats=lambda: None,
    )

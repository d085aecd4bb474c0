"""PyTorch's draws, taken from the shared stream."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import torch

from linbench.ports.recording.stream import Stream

FILLED = {
    **dict.fromkeys(("rand", "rand_like", "uniform_"), "uniform"),
    **dict.fromkeys(("randn", "randn_like", "normal", "normal_"), "normal"),
    **dict.fromkeys(("bernoulli", "bernoulli_"), "bernoulli"),
    "randint": "integers",
    "randperm": "order",
}
DROPOUT_AXES = {"dropout": None, "dropout1d": 2, "dropout2d": 2, "dropout3d": 2}
# These may draw in PyTorch's own code, where only their seed can be shared.
NATIVE = {
    "lstm",
    "gru",
    "rnn_tanh",
    "rnn_relu",
    "multi_head_attention_forward",
    "scaled_dot_product_attention",
    "multinomial",
    "poisson",
    "exponential_",
    "log_normal_",
    "cauchy_",
    "geometric_",
    "randint_like",
    "rrelu",
    "gumbel_softmax",
    "alpha_dropout",
    "_standard_gamma",
    "_sample_dirichlet",
    "binomial",
}


class Draws:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    def shared(self, name: str, function: Any) -> Any:
        """`function`, or if it draws, one that draws from the stream."""
        if getattr(function, "__module__", "") == "torch.nn.init":
            return function
        if name in FILLED:
            return partial(self._fill, name, function)
        if name in DROPOUT_AXES:
            return partial(self._dropout, name, function)
        return partial(self._reseed, name, function) if name in NATIVE else function

    def _fill(self, name: str, function: Any, *args: Any, **kwargs: Any) -> Any:
        drawn = function(*args, **kwargs)
        if isinstance(drawn, torch.nn.Parameter) or drawn.is_meta:  # a start, which is not shared
            return drawn
        numbers = [each for each in args if not isinstance(each, tuple | list)]
        numbers = numbers[1:] if name.endswith(("_", "_like")) else numbers
        if name.startswith(("rand_", "randn")) or name == "rand":
            numbers = []  # they were its shape
        shape, state = tuple(drawn.shape), _state(kwargs.get("generator"))

        def argument(position: int, key: str, default: float) -> Any:
            value = numbers[position] if position < len(numbers) else kwargs.get(key, default)
            return value.numpy(force=True) if isinstance(value, torch.Tensor) else value

        match FILLED[name]:
            case "uniform":
                low, high = argument(0, "from", 0), argument(1, "to", 1)
                values = low + (high - low) * self.stream.uniform(shape, state)
            case "normal":
                mean, spread = argument(0, "mean", 0), argument(1, "std", 1)
                values = mean + spread * self.stream.normal(shape, state)
            case "bernoulli":
                values = self.stream.kept(shape, argument(len(numbers) > 1, "p", 0.5), state)
            case "integers":
                bounds = [*numbers, *(kwargs[key] for key in ("low", "high") if key in kwargs)]
                low, high = [0, *map(int, bounds)][-2:]
                values = self.stream.integers(low, high, shape, state)
            case _:
                values = self.stream.order(len(drawn), state)
        drawn.data.copy_(torch.from_numpy(np.array(values)))
        return drawn

    def _dropout(
        self, name: str, function: Any, x: Any, p: float = 0.5, *args: Any, **kwargs: Any
    ) -> Any:
        is_training = args[0] if args else kwargs.get("training", kwargs.get("train", True))
        if not is_training or not 0 < p < 1:
            return function(x, p, *args, **kwargs)
        varying = x.shape[: DROPOUT_AXES[name]]
        shape = (*varying, *[1] * (x.ndim - len(varying)))
        mask = torch.from_numpy(self.stream.kept(shape, 1 - p, _state(None)) / (1 - p)).to(x)
        return x.mul_(mask) if kwargs.get("inplace") else x * mask

    def _reseed(self, name: str, function: Any, *args: Any, **kwargs: Any) -> Any:
        generator = kwargs.get("generator") or torch.default_generator
        seed, own = self.stream.seed_for(name, _state(generator)), generator.get_state()
        before = generator.manual_seed(seed).get_state()
        result = function(*args, **kwargs)
        if not torch.equal(before, generator.get_state()):
            self.stream.unshared.add(f"PyTorch's {name}")
        generator.set_state(own)
        return result


def _state(generator: Any) -> int:
    device = generator.device if generator else "cpu"
    return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))

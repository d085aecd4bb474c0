"""MXNet's draws, taken from the shared stream."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import mxnet as mx
import numpy as np

from linbench.ports.recording.stream import Stream

UNIFORM = ("_random_uniform", "_random_uniform_like", "_npi_uniform")
NORMAL = ("_random_normal", "_random_normal_like", "_npi_normal")
OTHER_DRAWS = ("_random_", "_sample_", "_image_random_", "_npi_choice", "_npi_multinomial")


class Draws:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    def shared(
        self,
        name: str,
        run: Callable[[], Any],
        arrays: list[Any],
        settings: dict[str, Any],
        out: Any,
    ) -> Callable[[], Any]:
        """`run`, or if the operator draws, a call that draws from the stream."""
        if name == "Dropout":
            return partial(self._dropout, run, arrays[0], settings)
        if name == "_shuffle":
            return partial(self._shuffle, run, arrays[0], out)
        takes_numbers = not arrays or name.endswith("_like")
        if name in (*UNIFORM, *NORMAL, "_random_randint") and takes_numbers:
            is_start = out is not None  # that is how initializers draw
            return run if is_start else partial(self._fill, name, run, settings)
        drops = name == "RNN" and float(settings.get("p", 0)) and mx.autograd.is_training()
        if name.startswith(OTHER_DRAWS) or drops:
            return partial(self._reseed, name, run)
        return run

    def _fill(self, name: str, run: Any, settings: dict[str, Any]) -> Any:
        drawn, state = run(), _state()
        low, high = float(settings.get("low", 0)), float(settings.get("high", 1))
        if name in UNIFORM:
            values = low + (high - low) * self.stream.uniform(drawn.shape, state)
        elif name in NORMAL:
            mean, spread = float(settings.get("loc", 0)), float(settings.get("scale", 1))
            values = mean + spread * self.stream.normal(drawn.shape, state)
        else:
            values = self.stream.integers(int(low), high, drawn.shape, state)
        drawn._sync_copyfrom(values)
        return drawn

    def _shuffle(self, run: Any, array: Any, out: Any) -> Any:
        values = array.asnumpy()[self.stream.order(len(array), _state(), out)]
        drawn = run()
        drawn._sync_copyfrom(values)
        return drawn

    def _dropout(self, run: Any, x: Any, settings: dict[str, Any]) -> Any:
        p = float(settings.get("p", 0.5))
        if not (mx.autograd.is_training() or settings.get("mode") == "always") or not 0 < p < 1:
            return run()
        shared_axes = np.atleast_1d(ast.literal_eval(str(settings.get("axes", "()"))))
        shape = [1 if axis in shared_axes else size for axis, size in enumerate(x.shape)]
        make = mx.np.array if isinstance(x, mx.np.ndarray) else mx.nd.array
        mask = self.stream.kept(shape, 1 - p, _state()) / (1 - p)
        return x * make(mask, ctx=x.ctx, dtype=x.dtype)

    def _reseed(self, name: str, run: Any) -> Any:
        self.stream.unshared.add(f"MXNet's {name.strip('_')}")
        state = _state()
        mx.random.seed(self.stream.seed_for(name, state))
        result = run()
        mx.random.seed(state % 2**31)
        return result


def _state() -> int:
    high, low = mx.nd.random.randint(0, 2**31 - 1, shape=2).asnumpy().tolist()
    return int(high << 31 | low)

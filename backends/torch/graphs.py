"""`tuned` SGD on a GPU: record a few steps as a CUDA graph, and replay them with one call."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
import torch

from linbench.arrays import Array, Host
from linbench.models.parameters import as_layers
from linbench.solvers.sgd.runners import Training

from .training import FusedRunner

STEPS_A_GRAPH = 8
MOST_BATCH_VALUES = 1 << 20  # a larger batch keeps the card busy between calls anyway


class _Recorders(threading.local):
    """For each card, a stream to record on and its latest graph, whose memory the next reuses."""

    def __init__(self) -> None:
        self.by_card: dict[int, tuple[Any, Any]] = {}


_recorders = _Recorders()


class GraphRunner(FusedRunner):
    """A graph repeats its calls on the same memory, so all that changes lives in fixed tensors."""

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.rate = self.ops.array(np.zeros(()))
        if not self.optimizer.plain:
            self.optimizer.steps = self.ops.array(np.zeros(()))
        self.fixed = list(self.arrays), list(self.optimizer.states)
        self.graphs: dict[tuple[int, ...], tuple[Any, Array] | None] = {}  # by shape of the batches

    def run(self, batches: Host, rate: float) -> None:
        if batches.shape[1] * self.X.shape[1] > MOST_BATCH_VALUES:
            super().run(batches, rate)
            with torch.inference_mode():
                self._keep_state()
            return
        self.rate.fill_(rate)
        for group in self.ops.array(batches).split(STEPS_A_GRAPH):
            if group.shape not in self.graphs:  # the first also warms the libraries up
                self.graphs[group.shape] = None
                self._take_steps(group)
                continue
            graph, rows = self.graphs[group.shape] or self._record(group.clone())
            rows.copy_(group)
            graph.replay()

    def _take_steps(self, batches: Array) -> None:
        X, y = self.X[batches], self.y[batches]
        weights = None if self.row_weights is None else self.row_weights[batches]
        for index in range(len(batches)):
            batch_weights = None if weights is None else weights[index]
            self.step(self.gradients(X[index], y[index], batch_weights), self.rate)
        self._keep_state()

    def _keep_state(self) -> None:
        arrays, states = self.fixed
        for kept, new in zip(arrays, self.arrays, strict=True):
            kept.copy_(new)
        for kept_pair, new_pair in zip(states, self.optimizer.states, strict=True):
            for kept, new in zip(kept_pair, new_pair, strict=True):
                kept.copy_(new)
        self.arrays, self.optimizer.states = list(arrays), list(states)
        self.layers = as_layers(arrays, self.biased)

    def _record(self, rows: Array) -> tuple[Any, Array]:
        """Not with `torch.cuda.graph`, which would empty the caller's cache of memory each time."""
        card, graph = torch.cuda.current_device(), torch.cuda.CUDAGraph()
        stream, latest = _recorders.by_card.get(card) or (torch.cuda.Stream(), None)
        with torch.cuda.stream(stream):
            graph.capture_begin(latest and latest.pool(), capture_error_mode="thread_local")
            try:
                self._take_steps(rows)
            finally:
                graph.capture_end()
        _recorders.by_card[card] = stream, graph
        recorded = self.graphs[rows.shape] = graph, rows
        return recorded

"""Run epochs at given rates, in any style on any backend."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from linbench.arrays import Host
from linbench.solvers.methods import SGD
from linbench.solvers.result import Deviation
from linbench.solvers.sgd.composed import ComposedRunner, composing_pays
from linbench.solvers.sgd.loop import LoopRunner, TextbookLoopRunner
from linbench.solvers.sgd.prepared import Prepared
from linbench.solvers.sgd.rules import recipe_of
from linbench.solvers.sgd.runners import Runner, Runners, TextbookRunner, Training, VectorizedRunner
from linbench.solvers.sgd.tuned import GatheredRunner
from linbench.solvers.threads import ahead

BACKGROUND_SHUFFLE_ROWS = 20_000  # from here a shuffle takes longer than waking a thread


class Descent:
    """Takes a fit's steps, and keeps what the fit should say of how it took them."""

    def __init__(self, style: str) -> None:
        self.style = style
        self.techniques: list[str] = []
        self.warnings: list[str] = []
        self.status = "epochs"  # why it ended, unless a stopping rule came first
        self.deviation = Deviation()

    def uses(self, *techniques: str) -> None:
        self.techniques += [each for each in techniques if each not in self.techniques]

    def epochs(
        self, data: Prepared, start: Host, method: SGD, rates: Iterable[float]
    ) -> Iterator[Host]:
        """The parameters after each of `method.epochs` epochs, from a new optimizer."""
        size = method.rows_per_batch(data.rows)
        whole = data.rows - data.rows % size
        training = Training(data, start, recipe_of(method))
        runner = _open_runner(training, self.style, size)
        self.uses(*runner.techniques)
        self.deviation = runner.deviation
        # At a default rate a row counts the same in a short batch, which could else undo the
        # epoch's work.
        short_share = 1.0 if method.lr else (data.rows - whole) / size
        for rate, order in zip(rates, _orders(data, method), strict=False):
            runner.run(order[:whole].reshape(-1, size), rate)
            if whole < data.rows:
                runner.run(order[None, whole:], rate * short_share)
            yield runner.parameters()


def _open_runner(training: Training, style: str, batch_size: int) -> Runner:
    if style == "tuned" and composing_pays(training, batch_size):
        return ComposedRunner(training)
    shared: Runners = {"loop": LoopRunner, "vectorized": VectorizedRunner, "tuned": GatheredRunner}
    if training.data.is_plain:
        shared |= {"loop": TextbookLoopRunner, "vectorized": TextbookRunner}
    own: Runner | None = training.data.ops.runner(style, training)
    return own or shared[style](training)


def _orders(data: Prepared, method: SGD) -> Iterator[Host]:
    if method.takes_all(data.rows):  # a full batch is the same in any order
        method = replace(method, shuffle=False)
    orders = data.ops.orders(method, data.rows)
    if method.shuffle and method.epochs != 1 and data.rows >= BACKGROUND_SHUFFLE_ROWS:
        return ahead(orders)
    return orders

"""One run of two scripts from a common start."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import numpy as np

from linbench.ports.recording.stream import Sharing
from linbench.ports.scripts.alignment import align
from linbench.ports.scripts.graph import Graph
from linbench.ports.scripts.lockstep import Lockstep
from linbench.ports.scripts.process import Process, Unaligned
from linbench.ports.scripts.script import Script
from linbench.ports.scripts.side import Side
from linbench.ports.scripts.starts import start_finding
from linbench.workers.pool import Pool

SHOWN_SHAPES = 8


@contextmanager
def attempt(
    scripts: tuple[Script, Script], sharings: tuple[Sharing, Sharing], pool: Pool, deadline: float
) -> Iterator[tuple[Lockstep, str]]:
    """Both at their first backward pass, and what was found of their own starts.

    Which parameter is which shows only in a whole pass. So the follower runs twice: first as a
    scout, as far as that pass, and then with the leader's start written in.
    """
    leads = int(scripts[1].leads > scripts[0].leads)
    follows = 1 - leads
    with ExitStack() as stack:
        leader, scout, follower = (
            stack.enter_context(closing(Process(scripts[i], pool, sharings[i], deadline)))
            for i in (leads, follows, follows)
        )
        graphs = {follows: _first_graph(scout, {})}
        scout.close()
        graphs[leads] = _first_graph(leader, {})
        alignment = align(graphs[0], graphs[1])
        if not alignment.old:
            raise Unaligned(unpaired_reason(graphs[0], graphs[1]))
        pairs = alignment.pairs(graphs[0], graphs[1])
        start = {
            pair[follows].use: pair[follows].layout.restored(pair[leads].value) for pair in pairs
        }
        graphs[follows] = _first_graph(follower, start)
        if not _took(graphs[follows], start):
            raise Unaligned(f"the start could not be written into {follower.script.name}")
        processes = {leads: leader, follows: follower}
        old = Side(processes[0], graphs[0], alignment.old)
        new = Side(processes[1], graphs[1], alignment.new)
        finding = start_finding(pairs, old.name)
        del pairs, start
        yield Lockstep(old, new, (old, new)[leads], alignment), finding


def unpaired_reason(old: Graph, new: Graph) -> str:
    def shapes(graph: Graph) -> str:
        shown = [str(parameter.layout.own) for parameter in graph.parameters.values()]
        more = ", ..." if len(shown) > SHOWN_SHAPES else ""
        return f"{graph.script} has {', '.join(shown[:SHOWN_SHAPES])}{more}"

    return f"the parameters cannot all be paired by shape: {shapes(old)}; {shapes(new)}"


def _first_graph(process: Process, start: dict[int, np.ndarray]) -> Graph:
    process.start(start)
    first = process.next_pass()
    if first is None:
        raise process.without_passes()
    graph = process.graph(first)
    if not graph.parameters:
        raise Unaligned(f"{graph.script}'s first backward pass meets no parameter with any data")
    return graph


def _took(graph: Graph, start: dict[int, np.ndarray]) -> bool:
    held = {p.use: graph.at.values[place] for place, p in graph.parameters.items()}
    return all(
        use in held and np.array_equal(held[use], values.astype(held[use].dtype), equal_nan=True)
        for use, values in start.items()
    )

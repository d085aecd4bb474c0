"""What a user of JAX would call instead of linbench, as its own documentation shows it."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from linbench.solvers.methods import SGD
from linbench.solvers.result import Fit
from linbench.workers.jobs import Call, Job, transfer

from ..peers import with_ones


def lstsq(job: Job) -> Call:
    """Its default cutoff grows with the row count, and in float32 soon discards everything."""
    return with_ones(lambda A, y: jnp.linalg.lstsq(A, y, rcond=10 * job.ops.eps)[0], job)


def plain_scan(job: Job) -> Call:
    method, (problem, seconds) = job.method, transfer(job)
    X, y = problem.X, problem.y
    assert isinstance(method, SGD)
    size = method.rows_per_batch(len(y))
    whole = len(y) - len(y) % size

    @jax.jit
    def steps(weights: Any, X: Any, y: Any, batches: Any) -> Any:
        def step(weights: Any, rows: Any) -> Any:
            slopes = jax.grad(lambda w: jnp.mean((X[rows] @ w[0] + w[1] - y[rows]) ** 2) / 2)(
                weights
            )
            return jax.tree.map(lambda w, slope: w - method.lr * slope, weights, slopes), None

        return jax.lax.scan(step, weights, batches)[0]

    def fit() -> Fit:
        with job.ops.settings():
            weights = jnp.zeros(X.shape[1], X.dtype), jnp.zeros((), X.dtype)
            for order in method.orders(len(y)):
                weights = steps(weights, X, y, order[:whole].reshape(-1, size))
                if whole < len(y):
                    weights = steps(weights, X, y, order[None, whole:])
            return Fit.linear(np.asarray(weights[0]), float(weights[1]))

    return Call(fit, fit, seconds)

"""A plain float64 replay of SGD, which shares no code with the solvers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linbench.solvers.backend import Host
from linbench.solvers.methods import SGD


@dataclass
class Replay:
    parameters: Host  # the coefficients, then the intercept
    losses: Host
    steps: int
    diverged: bool


def standardize(X: Host, intercept: bool) -> tuple[Host, Host, Host]:
    """The standardized features, their means and their scales."""
    Z, means = X.astype(float), np.zeros(X.shape[1])
    if intercept:  # from the first row, so that a constant column becomes exactly zero
        Z -= X[0]
        drift = _column_means(Z)
        Z -= drift
        means = X[0] + drift
    largest = np.abs(Z).max(axis=0)
    scales = np.ones(X.shape[1])
    varying = largest > 0
    squares = _column_means((Z[:, varying] / largest[varying]) ** 2)
    scales[varying] = largest[varying] * np.sqrt(squares)
    return Z / scales, means, scales


def _column_means(table: Host) -> Host:
    """A column at a time, as only then does NumPy sum pairwise; repeated values would drift."""
    return np.array([column.mean() for column in table.T])


def _default_rates(A: Host, y: Host, method: SGD, epochs: int) -> Host:
    """As docs/algorithms.md defines them. A's last column is ones, or zeros with no intercept."""
    lengths, constant = (A[:, :-1] ** 2).sum(axis=1), A[0, -1]
    trace, progress = lengths.mean() + constant, (np.arange(epochs) + 0.5) / epochs
    adaptive = {"adagrad": (0.5, 0.03), "rmsprop": (0.01, 1e-4), "adam": (0.02, 1e-4)}
    if method.optimizer in adaptive:
        share, final = adaptive[method.optimizer]
        size = np.sqrt(np.mean(y**2) * (A.shape[1] - 1 + constant) / (trace or 1)) or 1
        return np.asarray(share * size * final ** (progress**3) * (1 - progress))
    longest = np.linalg.norm(lengths / (trace or 1), 4) * trace + constant
    curvature = max(trace, longest / min(method.batch_size or len(A), len(A))) or 1
    return np.asarray((0.1 if method.optimizer == "momentum" else 1) / curvature * (1 - progress))


@np.errstate(all="ignore")
def replay(
    X: Host, y: Host, method: SGD, intercept: bool, epsilon_inside_root: bool = False
) -> Replay:
    """Not for a method with neither rate nor epochs, whose steps depend on its own progress."""
    rows, features = X.shape
    means, scales = np.zeros(features), np.ones(features)
    if method.standardize:
        X, means, scales = standardize(X, intercept)
    A = np.column_stack([X, np.full(rows, float(intercept))])
    start = np.zeros(features + 1)
    if method.init is not None:
        if len(method.init) not in (features, features + intercept):
            raise ValueError(
                f"init has {len(method.init)} values, but the data has {features} features"
            )
        start[: len(method.init)] = method.init
    w = np.append(start[:-1] * scales, start[-1] + means @ start[:-1])

    def loss() -> float:
        return float(np.mean((A @ w - y) ** 2) / 2)

    def root(squares: Host, epsilon: float) -> Host:
        return np.sqrt(squares + epsilon**2) if epsilon_inside_root else np.sqrt(squares) + epsilon

    random, size = np.random.default_rng(method.seed), method.batch_size or rows
    mean, squares, steps, losses = np.zeros_like(w), np.zeros_like(w), 0, [loss()]
    epochs = method.epoch_count(rows, features)
    for rate in [method.lr] * epochs if method.lr else _default_rates(A, y, method, epochs):
        order = random.permutation(rows) if method.shuffle else np.arange(rows)
        for first in range(0, rows, size):
            batch, steps = order[first : first + size], steps + 1
            chosen = A[batch]
            g = chosen.T @ (chosen @ w - y[batch]) / len(batch)
            if method.clip and np.linalg.norm(g) > method.clip:
                g = g * method.clip / np.linalg.norm(g)
            if method.optimizer == "momentum":
                g = mean = 0.9 * mean + g
            elif method.optimizer == "adagrad":
                squares = squares + g**2
                g = g / root(squares, 1e-10)
            elif method.optimizer == "rmsprop":
                squares = 0.99 * squares + 0.01 * g**2
                g = g / root(squares, 1e-8)
            elif method.optimizer == "adam":
                mean, squares = 0.9 * mean + 0.1 * g, 0.999 * squares + 0.001 * g**2
                g = mean / (1 - 0.9**steps) / root(squares / (1 - 0.999**steps), 1e-8)
            w = w - rate * g * (1 if method.lr else len(batch) / min(size, rows))
        losses.append(loss())
        if (
            not np.isfinite(w).all()
            or method.tol is not None
            and np.linalg.norm(A.T @ (A @ w - y) / rows) <= method.tol
            or method.loss_tol is not None
            and abs(losses[-1] - losses[-2]) <= method.loss_tol
        ):
            break
    diverged = not losses[-1] <= 100 * max(losses[0], float(np.mean(y**2) / 2))
    coef = w[:-1] / scales
    return Replay(np.append(coef, w[-1] - means @ coef), np.array(losses[1:]), steps, diverged)

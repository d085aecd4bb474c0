"""Facts about a data set from which studies choose their rates, and views of it."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np

from linbench.arrays import Host
from linbench.datasets.dataset import Dataset
from linbench.reference.least_squares import LeastSquares
from linbench.reference.units import standardize


def loss(X: Host, y: Host, parameters: Host) -> float:
    with np.errstate(all="ignore"):
        return float(np.mean((X @ parameters[:-1] + parameters[-1] - y) ** 2) / 2)


@lru_cache(maxsize=1)
def least_loss(data: Dataset) -> float:
    solved = LeastSquares(data.X, data.y, True, float(np.finfo(float).eps))
    return loss(data.X, data.y, solved.parameters)


def loss_at_zero(data: Dataset) -> float:
    return float(np.mean(data.y**2) / 2)


def close_enough(data: Dataset, share: float) -> float:
    """The loss that is a share above the least. Of a perfect fit no share can be taken."""
    return max(least_loss(data) * (1 + share), 1e-8 * loss_at_zero(data))


def standardized(data: Dataset) -> Dataset:
    return replace(data, X=standardize(data.X, True)[0], held_out=None)


def curvature(data: Dataset, batch_size: int | None = None, intercept: bool = True) -> float:
    """The largest eigenvalue of X'X/n. Full-batch descent is stable below a rate of 2 over it.

    A batch's own eigenvalue is larger, by about the trace over the batch size.
    """
    A = np.column_stack([data.X, np.full(len(data.y), float(intercept))])
    gram = (A.T @ A if len(A) >= A.shape[1] else A @ A.T) / len(A)
    sampling = gram.trace() / batch_size if batch_size and batch_size < len(A) else 0
    return float(np.linalg.eigvalsh(gram)[-1] + sampling)


def rounded(value: float, figures: int = 2) -> float:
    """Short enough to read, and the same whatever BLAS computed it."""
    return float(f"{value:.{figures}g}")


def strongest_feature(data: Dataset) -> Dataset:
    """Only the feature that correlates best with the target; an indicator only if all are."""
    strengths = np.abs(standardized(data).X.T @ (data.y - data.y.mean()))
    levels = [min(3, len(np.unique(column))) for column in data.X.T]
    best = max(range(len(levels)), key=lambda j: (levels[j], rounded(strengths[j], 9)))
    held_out = data.held_out and (data.held_out[0][:, [best]], data.held_out[1])
    return replace(data, X=data.X[:, [best]], features=(data.features[best],), held_out=held_out)

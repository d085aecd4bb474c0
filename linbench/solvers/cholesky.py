"""The inverse of a Cholesky factor, with NumPy alone."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Host


def inverse_cholesky(gram: Host) -> Host | None:
    """The inverse of the lower factor; None if the matrix is not positive definite."""
    try:
        return _invert_lower(np.linalg.cholesky(gram))
    except np.linalg.LinAlgError:
        return None


def _invert_lower(triangle: Host) -> Host:
    """In place, by halves: NumPy has no triangular solver, and its general one is slow."""
    half = len(triangle) // 2
    if half < 24:
        triangle[:] = np.linalg.inv(triangle)
    else:
        top = _invert_lower(triangle[:half, :half])
        bottom = _invert_lower(triangle[half:, half:])
        triangle[half:, :half] = -(bottom @ (triangle[half:, :half] @ top))
    return triangle

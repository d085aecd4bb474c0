"""Measuring the settings under which a replay comes closest."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from linbench.arrays import Host


@np.errstate(all="ignore")
def refine(misfit: Callable[[Host], Host], values: Host, enough: float) -> tuple[Host, float]:
    """Gauss-Newton from `values`, while it makes headway. Returns them, and the misfit's length."""
    rest = misfit(values)
    error = float(np.nan_to_num(np.linalg.norm(rest), nan=np.inf, posinf=np.inf))
    for _ in range(40):
        if not len(values) or not enough <= error < np.inf:
            break
        nudges = np.diag(1e-6 * np.maximum(np.abs(values), 1e-3))
        slopes = np.array([misfit(values + nudge) - rest for nudge in nudges])
        if not np.isfinite(slopes).all():
            break
        step = np.linalg.lstsq(slopes.T, rest)[0] @ nudges
        for share in (1, 0.25):
            tried = misfit(values - share * step)
            if np.linalg.norm(tried) < error:
                break
        else:
            break
        before, values, rest = error, values - share * step, tried
        error = float(np.linalg.norm(rest))
        if error > 0.9 * before:
            break
    return values, error

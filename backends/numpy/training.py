"""SGD in NumPy. Its `loop` and `vectorized` styles are the shared ones."""

from __future__ import annotations

import numpy as np

from linbench.arrays import Array
from linbench.solvers.sgd.tuned import GatheredRunner


class InPlaceRunner(GatheredRunner):
    """Steps with the cheapest calls that NumPy has: `.dot` costs half of what `@` does."""

    def descend_plainly(self, X: Array, y: Array, scale: float) -> None:
        ((weight, bias),) = self.layers
        coef, scales = weight[0], np.full(y.shape[1], scale, y.dtype)
        bias = None if bias is None else bias.reshape(())  # NumPy's quickest kind of operand
        for batch, targets in zip(X, y, strict=True):
            residuals = batch.dot(coef)
            residuals -= targets
            if bias is not None:
                residuals += bias
                bias[()] = bias[()] - residuals.dot(scales)
            residuals *= scales
            coef -= residuals.dot(batch)

"""Numba's decorators, with a disk cache that follows every source file that they compile."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

from linbench.solvers import columns
from linbench.solvers.backend import Kernel
from linbench.solvers.closed_form import slices
from linbench.solvers.sgd import rules

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), rules.__file__, slices.__file__]
_SOURCES.append(columns.__file__)
_DIGEST = hashlib.sha256(b"".join(Path(str(file)).read_bytes() for file in _SOURCES)).hexdigest()
_FUNCTIONS: list[Any] = []


def compilations() -> int:
    return sum(sum(function.stats.cache_misses.values()) for function in _FUNCTIONS)


def _cached(fastmath: Any) -> Callable[[Kernel], Kernel]:
    def decorate(function: Kernel) -> Kernel:
        # Numba watches only the function's own file, but names its cache after the function.
        function.__qualname__ += f"_{_DIGEST[:12]}"
        compiled: Kernel = njit(cache=True, nogil=True, fastmath=fastmath, error_model="numpy")(
            function
        )
        _FUNCTIONS.append(compiled)
        return compiled

    return decorate


# Sums may be reordered, so that they vectorize; NaN and infinity must still propagate.
vectorizing = _cached({"reassoc", "contract"})
exact = _cached(False)

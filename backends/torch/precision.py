"""Keep float32 products in float32, through a flag that all of a process's threads share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from linbench.solvers.threads import fork_safe_lock


class FullPrecision:
    """The first of several concurrent fits sets the flag, and the last puts it back."""

    def __init__(self, flags: Any) -> None:
        self.flags, self.lock = flags, fork_safe_lock()
        self.fits, self.before = 0, ""

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            self.fits += 1
            if (lowered := self.flags.fp32_precision) not in ("none", "ieee"):
                # "none" follows PyTorch's general flag, and reads as that flag's value.
                self.flags.fp32_precision = "none"
                self.before = "none" if self.flags.fp32_precision == lowered else lowered
                self.flags.fp32_precision = "ieee"
        try:
            yield
        finally:
            with self.lock:
                self.fits -= 1
                if self.fits == 0 and self.before:
                    self.flags.fp32_precision, self.before = self.before, ""


FULL_PRECISION = {
    "cpu": FullPrecision(torch.backends.mkldnn.matmul),  # type: ignore[attr-defined]
    "cuda": FullPrecision(torch.backends.cuda.matmul),
}

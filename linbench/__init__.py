"""One model in NumPy, PyTorch, JAX, MXNet and Numba, checked and timed."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linbench.api import check, diff, fit, load
    from linbench.models.functions import Functions
    from linbench.models.network import MLP
    from linbench.solvers.backend import Backend, Unavailable
    from linbench.solvers.methods import SGD, ClosedForm
    from linbench.solvers.registry import Registration
    from linbench.solvers.result import DivergenceError, Fit, FitWarning

__version__ = "0.2.0"
__all__ = [
    "MLP",
    "SGD",
    "Backend",
    "ClosedForm",
    "DivergenceError",
    "Fit",
    "FitWarning",
    "Functions",
    "Registration",
    "Unavailable",
    "check",
    "diff",
    "fit",
    "load",
]

_HOMES = {
    "api": ("check", "diff", "fit", "load"),
    "models.network": ("MLP",),
    "models.functions": ("Functions",),
    "solvers.backend": ("Backend", "Unavailable"),
    "solvers.methods": ("SGD", "ClosedForm"),
    "solvers.registry": ("Registration",),
    "solvers.result": ("DivergenceError", "Fit", "FitWarning"),
}

# In a checkout, linbench.backends lies beside this package rather than inside it.
if not os.path.isdir(os.path.join(__path__[0], "backends")):
    __path__.append(os.path.dirname(__path__[0]))


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"linbench.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'linbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

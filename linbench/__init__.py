"""One model in NumPy, PyTorch, JAX, MXNet and Numba, checked and timed."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linbench.api import check, dataset, diff, fit, load, load_fit, study
    from linbench.estimators import Classifier, Regressor
    from linbench.fitted import Fit
    from linbench.models.functions import Functions
    from linbench.models.network import MLP
    from linbench.solvers.backend import Backend, Unavailable
    from linbench.solvers.methods import SGD, ClosedForm, Newton
    from linbench.solvers.registry import Registration
    from linbench.solvers.result import DivergenceError, FitWarning

__version__ = "0.2.0"
__all__ = [
    "MLP",
    "SGD",
    "Backend",
    "Classifier",
    "ClosedForm",
    "DivergenceError",
    "Fit",
    "FitWarning",
    "Functions",
    "Newton",
    "Registration",
    "Regressor",
    "Unavailable",
    "check",
    "dataset",
    "diff",
    "fit",
    "load",
    "load_fit",
    "study",
]

_HOMES = {
    "api": ("check", "dataset", "diff", "fit", "load", "load_fit", "study"),
    "estimators": ("Classifier", "Regressor"),
    "fitted": ("Fit",),
    "models.network": ("MLP",),
    "models.functions": ("Functions",),
    "solvers.backend": ("Backend", "Unavailable"),
    "solvers.methods": ("SGD", "ClosedForm", "Newton"),
    "solvers.registry": ("Registration",),
    "solvers.result": ("DivergenceError", "FitWarning"),
}

# In a checkout, linbench.backends and linbench.bench lie beside this package rather than inside it.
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

"""The backends by name. Adapters are named by string and imported on use."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from linbench.solvers.backend import Backend, Unavailable

STYLES = ("loop", "vectorized", "autograd", "module", "tuned")
ARRAY_STYLES = ("loop", "vectorized", "tuned")
DTYPES = ("float64", "float32")
ENTRY_POINT_GROUP = "linbench.backends"


@dataclass(frozen=True)
class Registration:
    """What linbench knows of a backend without importing its framework."""

    adapter: str  # "module:Class"
    packages: tuple[str, ...]  # the framework first; their versions are recorded with each run
    styles: tuple[str, ...] = ARRAY_STYLES
    devices: tuple[str, ...] = ("cpu",)
    loop_budget: int = 20_000  # scalar operations that one `loop` case may spend
    isolated: tuple[str, ...] = ()  # requirements of its own environment, if it needs one
    python: str | None = None  # the Python version of that environment
    remedy: str = ""
    least_version: str = ""  # of the framework
    networks: bool = True  # whether the default run has time to compile one for it
    rounds_settings: bool = False  # whether its own optimizers take the rate as a float32
    compiles: bool = False  # whether a slow first call is compilation, rather than warming up
    caches_code: bool = False  # on disk, so that only a machine's first use compiles
    title: str = ""  # as its makers spell it
    cuda_adapter: str = ""  # if it is not `adapter`
    recorder: str = ""  # "module:Class", if `diff` can record its scripts
    libraries: tuple[str, ...] = ()  # built on it: a script that imports one is its script
    leads: int = 0  # in a diff, the higher sets the start, and the other script is started twice

    def styles_for(self, method_name: str) -> tuple[str, ...]:
        allowed = {"sgd": self.styles, "newton": ("tuned",)}.get(method_name, ARRAY_STYLES)
        return tuple(style for style in self.styles if style in allowed)


def _extra(name: str) -> str:
    return f"install it with `pip install '.[{name}]'` in the linbench checkout"


BUILT_IN = {
    "numpy": Registration(
        "linbench.backends.numpy.arrays:NumPyBackend",
        ("numpy", "scipy", "threadpoolctl"),
        loop_budget=600_000,
        title="NumPy",
    ),
    "torch": Registration(
        "linbench.backends.torch.arrays:TorchBackend",
        ("torch",),
        STYLES,
        ("cpu", "cuda"),
        loop_budget=45_000,
        remedy=_extra("torch"),
        least_version="2.9",
        cuda_adapter="linbench.backends.torch.cuda:TorchCudaBackend",
        recorder="linbench.backends.torch.recorder:TorchRecorder",
        title="PyTorch",
        leads=1,  # it is slow to import
    ),
    "jax": Registration(
        "linbench.backends.jax.arrays:JaxBackend",
        ("jax", "jaxlib", "optax"),
        STYLES,
        ("cpu", "cuda"),
        loop_budget=4_000,
        remedy=_extra("jax"),
        least_version="0.7",
        cuda_adapter="linbench.backends.jax.cuda:JaxCudaBackend",
        recorder="linbench.backends.jax.recorder:JaxRecorder",
        libraries=("flax", "optax", "haiku", "equinox"),
        title="JAX",
        leads=2,  # its arrays are not meant to be written to
        compiles=True,
    ),
    "mxnet": Registration(
        "linbench.backends.mxnet.arrays:MXNetBackend",
        ("mxnet",),
        STYLES,
        loop_budget=4_000,
        isolated=("mxnet==1.9.1", "numpy==1.23.5"),
        python="3.11",
        least_version="1.9",
        rounds_settings=True,
        title="MXNet",
        recorder="linbench.backends.mxnet.recorder:MXNetRecorder",
        libraries=("gluoncv", "gluonnlp"),
    ),
    "numba": Registration(
        "linbench.backends.numba.arrays:NumbaBackend",
        ("numba", "scipy", "threadpoolctl"),
        ("tuned",),
        remedy=_extra("numba"),
        least_version="0.61",
        networks=False,
        title="Numba",
        caches_code=True,
        compiles=True,
    ),
}


DEFAULT_BACKEND = next(iter(BUILT_IN))
FASTEST_ON_A_CPU = (DEFAULT_BACKEND, "numba")


def first_backend_on(device: str) -> str:
    return next(name for name, entry in BUILT_IN.items() if device in entry.devices)


@cache
def registrations() -> dict[str, Registration]:
    """The built-in backends, then those that installed packages add."""
    from importlib.metadata import entry_points

    added = {point.name: point.load() for point in entry_points(group=ENTRY_POINT_GROUP)}
    return BUILT_IN | {name: entry for name, entry in added.items() if name not in BUILT_IN}


def isolated_backends() -> list[str]:
    """Those with an environment of their own."""
    return [name for name, entry in registrations().items() if entry.isolated]


def registration(name: str) -> Registration:
    entry = BUILT_IN.get(name) or registrations().get(name)
    if entry is None:
        raise ValueError(f"unknown backend {name!r}; choose from {', '.join(registrations())}")
    return entry


def check_placement(device: str, dtype: str) -> None:
    if dtype not in DTYPES:
        raise ValueError(f"dtype must be 'float64' or 'float32', not {dtype!r}")
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")


def require_device(name: str, device: str) -> None:
    if device not in registration(name).devices:
        raise Unavailable(f"{name} runs only on the CPU; use torch or jax for {device}")


def require_version(package: str, least: str) -> None:
    """An absent package passes: importing it gives the better message."""
    from importlib.metadata import distributions

    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)[:3]]

    installed = next(iter(distributions(name=package)), None)
    if installed and numbers(installed.version) < numbers(least):
        raise Unavailable(f"linbench needs {package} {least} or later, not {installed.version}")


def open_backend(name: str, device: str = "cpu", dtype: str = "float64") -> Backend:
    """Import a backend's framework in this process. Each placement has one instance."""
    registration(name)
    check_placement(device, dtype)
    require_device(name, device)
    return _open(name, device, dtype)


@cache
def _open(name: str, device: str, dtype: str) -> Backend:
    entry = registration(name)
    if entry.least_version:
        require_version(entry.packages[0], entry.least_version)
    path = entry.cuda_adapter if device == "cuda" and entry.cuda_adapter else entry.adapter
    module, _, class_name = path.partition(":")
    try:
        adapter = getattr(import_module(module), class_name)
    except (ImportError, OSError, AttributeError) as error:  # the last, beside too new a NumPy
        remedy = entry.remedy or f"check the installation of {entry.packages[0]}"
        raise Unavailable(f"{name} does not import ({error}); {remedy}") from error
    backend: Backend = adapter(device, dtype)
    return backend

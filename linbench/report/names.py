"""What a reader calls each thing. Sentences, tables and legends all take their names from here."""

from __future__ import annotations

import re
from collections.abc import Iterable

from linbench.harness.record import Record, Role
from linbench.report.units import count, format_shape
from linbench.solvers.registry import BUILT_IN

MODELS = (
    "linear regression",
    "ridge regression",
    "logistic regression",
    "softmax regression",
    "neural network",
    "vector addition",
)
METHODS = {"closed_form": "closed form", "newton": "Newton", "sgd": "SGD", "vector_add": ""}
STYLES = {
    "loop": "Python loop",
    "module": "high-level API",
    "peer": "other library",
    "user": "your code",
}
LAYOUTS = {"F": "Fortran order", "frame": "DataFrame"}


def joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def framework(record: Record) -> str:
    """Or the name of another library's routine, or of the user's solver."""
    entry = BUILT_IN.get(record.backend) if record.role is Role.OURS else None
    name = entry.title if entry else record.backend
    place = joined(record.env, "GPU" if record.device == "cuda" else "")
    return f"{name} ({place})" if place else name


def framework_place(name: str) -> tuple[int, str]:
    """Its position among the built-in ones; others come after. Older runs saved 'jax@old'."""
    stem = re.split("[@ ]", name)[0]
    known = [stem in (backend, entry.title) for backend, entry in BUILT_IN.items()]
    return [*known, True].index(True), name


def style(record: Record) -> str:
    return STYLES.get(record.style, record.style)


def solver(record: Record) -> str:
    return f"{framework(record)} {style(record)}" if record.role is Role.OURS else framework(record)


def model(record: Record) -> str:
    settings = record.settings
    if record.method == "vector_add":
        return "vector addition"
    if "model" in settings:
        return "neural network"
    kind = settings.get("loss", "ridge" if "l2" in settings else "linear")
    return f"{kind} regression" if f"{kind} regression" in MODELS else MODELS[0]


def data(record: Record) -> str:
    """Its name and size, and what else sets the problem apart."""
    made = re.fullmatch(r"(generated|correlated) \d+x\d+ ?(.*)", record.dataset)
    name, traits = made.groups() if made else (record.dataset.removesuffix(", weighted"), "")
    settings, layers = record.settings, record.settings.get("model")
    return joined(
        f"{name} {format_shape(record.rows, record.features)}",
        re.sub("^at ", "correlation ", traits),
        "weighted" if "weighted" in settings else "",
        f"{settings['targets']} targets" if "targets" in settings else "",
        f"{'-'.join(map(str, layers['hidden']))} {layers['activation']} units" if layers else "",
        LAYOUTS.get(record.layout, ""),
    )


def schedule(record: Record) -> str:
    """'batch 32, 2 epochs', or nothing for a method without batches."""
    epochs = record.settings.get("epochs") or record.epochs
    if record.method != "sgd" or not epochs:
        return ""
    batch = record.settings.get("batch_size")
    return f"{f'batch {batch:,}' if batch else 'full batch'}, {count(epochs, 'epoch')}"


class Tasks:
    """Names a model and method. A host is named only where the report holds several."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._several_hosts = len({record.host for record in records}) > 1

    def __call__(self, record: Record) -> str:
        method = METHODS.get(record.method, record.method)
        dtype = "" if record.dtype == "float64" else record.dtype
        host = f"on {record.host}" if self._several_hosts else ""
        return capitalized(joined(model(record), method, dtype, host))

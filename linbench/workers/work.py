"""What a worker can be asked to compute, and its form in messages and saved runs."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, TypeAlias

from linbench.solvers.methods import METHODS, SGD, Method

# A case's key hashes these, so they are left out while at their defaults: baselines must match.
LATER_SETTINGS = ("momentum", "betas", "eps", "weight_decay")


@dataclass(frozen=True)
class VectorAdd:
    """The textbook's sum of two vectors, here the first feature and the target."""

    name: ClassVar[str] = "vector_add"


Work: TypeAlias = Method | VectorAdd


def to_json(work: Work) -> dict[str, Any]:
    settings = {
        name: value
        for name, value in asdict(work).items()
        if name not in LATER_SETTINGS or value != getattr(SGD, name)
    }
    return {"name": work.name, **settings}


def from_json(saved: dict[str, Any]) -> Work:
    kinds: dict[str, Any] = {**METHODS, VectorAdd.name: VectorAdd}
    work: Work = kinds[saved["name"]](**{k: v for k, v in saved.items() if k != "name"})
    return work

"""A run's options, in a form that is saved with it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from linbench.datasets.source import Source
from linbench.harness.bench import TIME_LIMIT
from linbench.harness.cases import Contender
from linbench.harness.gate import Gate
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.solvers.fitting import choose_method
from linbench.solvers.methods import METHODS, SGD
from linbench.solvers.registry import check_placement, registration, registrations
from linbench.workers.environments import Environment

SOLVER_TIME_LIMIT = 30.0  # for checking a user's solver, where a hang is a likely mistake
THRESHOLD = 0.1  # the slowdown that is allowed
PROFILES = ("default", "full", "gpu")


@dataclass(frozen=True)
class Settings:
    profile: str = "default"
    source: Source | None = None  # the built-in sets, if None
    backends: tuple[str, ...] = ()  # all, if none is named
    methods: tuple[str, ...] = ()
    objective: Objective = LEAST_SQUARES
    sgd: SGD | None = None  # by default, one made for checking
    device: str = "cpu"
    dtype: str = "float64"
    envs: tuple[str, ...] = ()  # as given to --env
    solvers: tuple[str, ...] = ()  # each as FILE:FUNCTION
    solver_env: str | None = None
    study: str | None = None
    timed: bool = True
    rounds: int | None = None
    time_limit: float = TIME_LIMIT
    cluster: str | None = None
    each_host: bool = False
    baseline: str | None = None  # the label of the environment that the others are held against
    threshold: float = THRESHOLD

    def __post_init__(self) -> None:
        check_placement(self.device, self.dtype)
        for name in self.backends:
            registration(name)
        for value, choices in (
            (self.profile, PROFILES),
            *((name, METHODS) for name in self.methods),
        ):
            if value not in choices:
                raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
        for name in self.methods:
            choose_method(METHODS[name](), self.objective)
        if not 0 < self.time_limit < 1e6:
            raise ValueError("--time-limit must be between 0 and a million seconds")
        if self.rounds is not None and self.rounds < 1:
            raise ValueError("--rounds must be 1 or more")
        if len({environment.label for environment in self.environments}) < len(self.envs):
            raise ValueError("each --env needs a label of its own")
        if self.baseline and self.baseline not in (each.label for each in self.environments):
            raise ValueError(f"--baseline takes the label of an --env, not {self.baseline!r}")
        if self.baseline and self.solver_env:
            raise ValueError(
                "--baseline runs a solver in every environment; leave --solver-env out"
            )

    @property
    def gate(self) -> Gate | None:
        return Gate(self.baseline, self.threshold) if self.baseline else None

    @property
    def gated(self) -> list[str]:
        """The labels that a gate compares. A lone baseline is held against this Python, ""."""
        labels = [environment.label for environment in self.environments]
        return labels if len(labels) > 1 else [*labels, ""]

    @property
    def is_whole_suite(self) -> bool:
        """Whether nothing narrows the run to data, a model, a method or code of the user's."""
        chosen = self.source or self.solvers or self.methods or self.sgd
        return not chosen and self.objective == LEAST_SQUARES

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"objective": self.objective.to_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Settings:
        values = {name: _frozen(value) for name, value in saved.items()}
        if solver := values.pop("solver", None):  # linbench 0.1 took only one
            values["solvers"] = (solver,)
        try:
            values["objective"] = Objective.from_json(values.get("objective", {"intercept": True}))
            values["sgd"] = SGD(**values["sgd"]) if values.get("sgd") else None
            if source := values.get("source"):
                values["source"] = Source(**{name: _frozen(each) for name, each in source.items()})
            return cls(**values)
        except (TypeError, AttributeError) as error:
            raise ValueError(f"the run's saved settings are damaged: {error}") from None

    @cached_property
    def environments(self) -> list[Environment]:
        return [Environment.parse(option) for option in self.envs]

    @cached_property
    def series(self) -> list[Contender]:
        """`tuned` for each backend in each environment."""
        usable = [name for name, entry in registrations().items() if self.device in entry.devices]
        names = list(dict.fromkeys(self.backends)) or usable
        series = [Contender(name, device=self.device) for name in names]
        for environment in self.environments:
            held = [name for name in environment.backends() if name in names]
            if not held:
                raise ValueError(f"--env {environment.label} holds none of {', '.join(names)}")
            series += [Contender(name, env=environment.label, device=self.device) for name in held]
        if self.baseline:
            held = [each.backend for each in series if each.env == self.baseline]
            series = [each for each in series if each.env in self.gated and each.backend in held]
        return series


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value

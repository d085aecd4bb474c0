"""What is known of why a solver disagrees, and the evidence that both methods share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, names_of
from linbench.ports.matching import Match, Trial
from linbench.ports.sgd_mistakes import FLOAT32
from linbench.ports.solver import Solver
from linbench.reference.errors import digits


@dataclass(frozen=True)
class Diagnosis:
    causes: tuple[Cause, ...]
    evidence: str

    @property
    def name(self) -> str:
        return names_of(self.causes)

    def __str__(self) -> str:
        return "\n".join([*map(str, self.causes), self.evidence]).strip()


def reproduced(match: Match, trials: Sequence[Trial], single: bool) -> Diagnosis:
    """`single` says that the solver was seen to hold values in float32."""
    causes, evidence = tuple(each.measured for each in match.mistakes), ""
    if causes:
        evidence = (
            f"Replaying the reference that way reproduces its numbers on {named(trials[0])} "
            f"to {int(digits(match.error))} digits."
        )
    if single and match.error > tolerance_of(trials, single=False):
        causes += (FLOAT32,)
    return Diagnosis(causes, evidence)


def tolerance_of(trials: Sequence[Trial], single: bool) -> float:
    """How closely a replay must match: as closely as the reference would have to."""
    problems = [replace(t.problem, dtype="float32") if single else t.problem for t in trials]
    return max(problem.expected.tolerance for problem in problems)


def uses_float32(solver: Solver, trial: Trial) -> bool:
    """Whether a float64 check's result is float32, or is blind to an input's further digits."""
    problem, parameters = trial.problem, trial.parameters
    if problem.dtype == "float32" or not parameters.any():
        return False
    if any(part.any() and (_rounded(part) == part).all() for part in np.split(parameters, [-1])):
        return True
    X, y = problem.arrays
    return any(
        np.array_equal(solver.parameters(rounded), parameters)
        for rounded in (problem.with_data(X=_rounded(X)), problem.with_data(y=_rounded(y)))
    )


def named(trial: Trial) -> str:
    return "the probe" if trial.problem.data.name == "probe" else "this data"


def side_by_side(trial: Trial, theirs: Host, reference: Host) -> str:
    """The parameter that is furthest off, as each of the two has it."""
    worst = int(np.argmax(np.abs(theirs - reference)))
    names = [f"the coefficient of {name}" for name in trial.problem.data.features]
    name = [*names, "the intercept"][worst]
    return f"{name} is {theirs[worst]:.15g}, and the reference has {reference[worst]:.15g}"


@np.errstate(over="ignore")
def _rounded(values: Host) -> Host:
    return values.astype("float32").astype(float)

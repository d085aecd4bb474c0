"""Say why a closed-form solver disagrees, by replays that reproduce its numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbench.arrays import Host
from linbench.ports.causes.cause import Cause, Stage
from linbench.ports.diagnosis import (
    Diagnosis,
    named,
    reproduced,
    side_by_side,
    tolerance_of,
    uses_float32,
)
from linbench.ports.matching import Mistake, Search, Trial
from linbench.ports.problems import Problem, probe
from linbench.ports.sgd_mistakes import intercept_mistake
from linbench.ports.solver import Solver
from linbench.ports.solver_steps import NONE_FITS
from linbench.reference.errors import digits
from linbench.reference.units import standardize
from linbench.solvers.result import Fit

BY_QR = "solve by QR or SVD, as np.linalg.lstsq does"
BY_SCALING = f"centre and scale the columns, {BY_QR}, and convert the answer back"


@dataclass(frozen=True)
class Behaviour:
    flip_intercept: bool = False
    penalty: float = 0.0
    penalized: tuple[str, ...] = ()  # "intercept" too, and "per row" for a penalty on the mean
    separately: bool = False
    rolled: int = 0
    left_standardized: int | None = None  # the ddof of the scales, which it does not undo
    mean_intercept: str = ""  # what it centres, before returning the target's mean


def _ridge(how: str, *penalized: str) -> Mistake:
    cause = "it adds a ridge penalty (weight decay) of {value:.4g} " + how
    fix = f"remove the penalty, and {BY_QR}"
    return Mistake(Cause("ridge", Stage.LOSS, cause, fix), {"penalized": penalized}, free="penalty")


KNOWN = (
    _ridge("to the diagonal of X'X"),
    _ridge("to the diagonal of X'X, the intercept's included", "intercept"),
    _ridge("to the diagonal of X'X/n", "per row"),
    _ridge("to the diagonal of X'X/n, the intercept's included", "per row", "intercept"),
    Mistake(
        Cause(
            "features fitted separately",
            Stage.MODEL,
            "it fits each feature alone, as if they were uncorrelated",
            f"use all of X'X, not its diagonal, or {BY_QR}",
        ),
        {"separately": True},
    ),
    *(
        Mistake(
            Cause(
                "standardized units",
                Stage.MODEL,
                "it standardizes the features, and returns the parameters in those units",
                "divide the coefficients by the scales, then take means @ coef from the intercept",
            ),
            {"left_standardized": ddof, "mean_intercept": ""},
        )
        for ddof in (0, 1)
    ),
    *(
        Mistake(
            Cause(
                "mean as intercept",
                Stage.MODEL,
                f"it returns the target's mean as the intercept, having centred {centred}",
                "fit on X - X.mean(0), and return y.mean() - X.mean(0) @ coef",
            ),
            {"mean_intercept": centred, "flip_intercept": False},
        )
        for centred in ("nothing", "only the target", "the features")
    ),
    *(
        Mistake(
            Cause(
                "intercept misplaced",
                Stage.MODEL,
                f"its column of ones comes {ones}, but it returns the {taken} value as the "
                "intercept",
                f"return the {ones} value as the intercept, and the others as the coefficients",
            ),
            {"rolled": shift},
        )
        for ones, taken, shift in (("first", "last", 1), ("last", "first", -1))
    ),
)


def diagnose(solver: Solver, failed: Trial, probed: bool) -> Diagnosis:
    """`probed` says that `failed` is the probe. If not, the probe showed nothing wrong."""
    problem = failed.problem
    if probed:
        second = probe(problem, rows=11, seed=1).as_given
        trials = [failed, Trial(second, solver.parameters(second))]
        single = uses_float32(solver, failed)
        search = Search(replay, trials, tolerance_of(trials, single))
        match = search.explain([*KNOWN, intercept_mistake(problem.intercept)])
        if match and (found := reproduced(match, trials, single)).causes:
            return found
    elif np.isfinite(failed.parameters).all() and (hard := _on_hard_data(failed)):
        return Diagnosis((hard,), "It agrees on the probe, which is well conditioned.")
    contrast = side_by_side(failed, failed.parameters, problem.expected.answer.parameters)
    return Diagnosis((), f"{NONE_FITS}\nOn {named(failed)} they part most here: {contrast}.")


def replay(problem: Problem, setting: dict[str, Any]) -> Host:
    """By the normal equations, which lose nothing on a probe."""
    behaviour = Behaviour(**setting)
    intercept = problem.intercept != behaviour.flip_intercept
    X, y = problem.judge.X, problem.judge.y
    if behaviour.left_standardized is not None:
        X = (X - X.mean(axis=0) * intercept) / X.std(axis=0, ddof=behaviour.left_standardized)
    if behaviour.mean_intercept:
        intercept = False
        X = X - X.mean(axis=0) if behaviour.mean_intercept == "the features" else X
        y = y - y.mean() if behaviour.mean_intercept == "only the target" else y
    A = _design(X, intercept)
    gram = A.T @ A
    penalty = np.full(
        len(gram), behaviour.penalty * (len(A) if "per row" in behaviour.penalized else 1)
    )
    if intercept and "intercept" not in behaviour.penalized:
        penalty[-1] = 0
    gram = np.diag(gram.diagonal()) if behaviour.separately else gram
    try:
        solution = np.linalg.solve(gram + np.diag(penalty), A.T @ y)
    except np.linalg.LinAlgError:
        solution = np.full(len(gram), np.nan)
    if behaviour.mean_intercept:
        solution = np.append(solution, problem.judge.y.mean())
    return np.roll(_padded(solution, problem), behaviour.rolled)


def _on_hard_data(trial: Trial) -> Cause | None:
    """The mistakes that only dependent, or nearly dependent, columns bring out."""
    problem, theirs = trial.problem, trial.parameters
    judge, expected = problem.judge, problem.expected
    A, fix = _design(judge.X, problem.intercept), _working_fix(problem)
    reference, rank = expected.answer.parameters, (expected.rank or 0) + problem.intercept
    _, singular, right = np.linalg.svd(A, full_matrices=False)
    for centred in {False, problem.intercept}:  # scikit-learn centres the data first
        for kept, count, dropped, solution in _truncations(problem, centred):
            if judge.error(theirs, solution) <= expected.tolerance:
                cause = (
                    f"it keeps {kept} of the {count} singular values, and drops those from "
                    f"{dropped:.1e} of the largest down"
                )
                return Cause("singular values cut off", Stage.UPDATE, cause, fix)
    if rank < A.shape[1]:
        moved = np.linalg.norm(A @ (theirs - reference)[: A.shape[1]]) / np.linalg.norm(judge.y)
        if moved > expected.tolerance:
            return None
        return Cause(
            "not least norm",
            Stage.UPDATE,
            "the columns are dependent, and it makes the right predictions from another of the "
            "many solutions than the shortest",
            fix,
        )
    # Rounding errors cannot be replayed digit for digit, but these have a size and a direction.
    condition, error = singular[0] / singular[-1], judge.error(theirs, reference)
    difference = right @ (theirs - reference)[: A.shape[1]]
    bound = 100 * judge.eps * np.linalg.norm(theirs) * (singular[0] / singular) ** 2
    if (np.abs(difference) > np.maximum(bound, bound[-1] / condition)).any():
        return None
    return Cause(
        "lost to conditioning",
        Stage.UPDATE,
        f"it keeps {int(digits(error))} digits where {int(digits(expected.tolerance))} can be had. "
        f"This data's condition number is {condition:.1e}, and the error is within what rounding "
        f"does to X'X, which squares that",
        fix,
    )


def _truncations(problem: Problem, centred: bool) -> Iterator[tuple[int, int, float, Host]]:
    """For each cutoff: how many singular values it keeps, of how many, the next, and the answer."""
    X, y = problem.judge.X, problem.judge.y
    A = X - X.mean(axis=0) if centred else _design(X, problem.intercept)
    count = (problem.expected.rank or 0) + A.shape[1] - X.shape[1]
    left, singular, right = np.linalg.svd(A, full_matrices=False)
    projected = (y - y.mean() if centred else y) @ left
    for kept in range(1, count):
        solution = _padded((projected[:kept] / singular[:kept]) @ right[:kept], problem)
        if centred:
            solution[-1] = y.mean() - X.mean(axis=0) @ solution[:-1]
        yield kept, count, singular[kept] / singular[0], solution


def _working_fix(problem: Problem) -> str:
    """The simplest advice that agrees when it is followed on this data, at this precision."""
    X, y = problem.arrays

    def agrees(features: Host, means: Host, scales: Host) -> bool:
        design = _design(features, problem.intercept).astype(X.dtype)
        solution = _padded(np.linalg.lstsq(design, y, rcond=None)[0], problem)
        coef = solution[:-1] / scales
        fit = Fit.linear(coef, solution[-1] - means @ coef)
        return problem.judge.judge(problem.method, fit, ours=False).verdict == "agree"

    if agrees(X, np.zeros(problem.features), np.ones(problem.features)):
        return f"{BY_QR} with its default cutoff"
    if agrees(*standardize(X, problem.intercept)):
        return BY_SCALING
    return "np.linalg.lstsq fails here too; drop the nearly dependent columns, or use linbench.fit"


def _design(X: Host, intercept: bool) -> Host:
    return np.column_stack([X, np.ones(len(X))]) if intercept else X


def _padded(solution: Host, problem: Problem) -> Host:
    """With an intercept of zero, if it has none."""
    return np.append(solution, 0.0)[: problem.features + 1]

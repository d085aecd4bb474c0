"""Hold a result against the reference, with a tolerance that follows from the problem."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbench.harness.reference_closed_form import LeastSquares
from linbench.harness.reference_sgd import Replay, replay, standardize
from linbench.solvers.backend import Host
from linbench.solvers.methods import SGD, VectorAdd, Work
from linbench.solvers.result import Deviation, DivergenceError, Fit

MARGIN = 100
INCONCLUSIVE_ABOVE = 1e-2
SMALL_PROBLEM = 100_000  # values; up to here sensitivity takes the worst of three trials


@dataclass
class Judgement:
    verdict: str
    reason: str = ""
    digits: float | None = None
    loss_digits: float | None = None
    tolerance: float | None = None


@dataclass
class Expected:
    answer: Replay
    tolerance: float
    loss_tolerance: float = 0.0
    rank: int | None = None


class Judge:
    """The reference answers for one data set at one precision. X and y have that dtype."""

    def __init__(self, X: Host, y: Host, intercept: bool = True) -> None:
        self.eps, self.intercept = float(np.finfo(X.dtype).eps), intercept
        self.X, self.y = X.astype(float, copy=False), y.astype(float, copy=False)
        self.loss_at_zero = float(np.mean(self.y**2) / 2)
        self.known: dict[tuple[Work, bool, bool], Expected] = {}

    def judge(self, method: Work, result: Fit | DivergenceError) -> Judgement:
        if isinstance(method, VectorAdd):
            assert isinstance(result, Fit)
            total = self.X[:, 0] + self.y
            return _compare(_relative(result.coef - total, _norm(total)), self.eps)
        expected = self.expected(
            method, result.deviation if isinstance(result, Fit) else Deviation()
        )
        answer, unsure = expected.answer, expected.tolerance > INCONCLUSIVE_ABOVE
        if isinstance(result, DivergenceError):
            if answer.diverged:
                return Judgement("diverged", str(result))
            return Judgement(
                "inconclusive" if unsure else "disagree",
                f"the reference does not diverge, but {result}",
            )
        parameters = np.append(result.coef, result.intercept).astype(float)
        if parameters.shape != answer.parameters.shape:
            return Judgement(
                "disagree",
                f"it returned {result.coef.size} coefficients for {self.X.shape[1]} features",
                0.0,
            )
        if answer.diverged:
            if not self.loss(parameters) <= 100 * self.loss_at_zero:  # code that has no such test
                return Judgement("diverged", "it diverges, as the reference does")
            return Judgement(
                "inconclusive" if unsure else "disagree", "the reference diverges", 0.0
            )
        if not np.isfinite(parameters).all():
            return Judgement("disagree", "its parameters are not finite", 0.0)
        judgement = _compare(self.error(parameters, answer.parameters), expected.tolerance)
        fault = ""
        if len(result.losses):
            loss_error = self._loss_error(result.losses, answer.losses)
            judgement.loss_digits = digits(loss_error)
            if len(result.losses) != len(answer.losses):
                fault = f"it ran {len(result.losses)} epochs, the reference {len(answer.losses)}"
            elif loss_error > expected.loss_tolerance:
                fault = f"an epoch's loss is {_off_by(loss_error, expected.loss_tolerance)}"
        if result.rank not in (None, expected.rank):
            fault = f"it found rank {result.rank}, the reference {expected.rank}"
        if fault and judgement.verdict == "agree":
            judgement.verdict, judgement.reason = "disagree", fault
        return judgement

    def expected(self, method: Work, deviation: Deviation = Deviation()) -> Expected:  # noqa: B008
        key = method, deviation.float32_settings, deviation.epsilon_inside_root
        if key not in self.known:
            self.known[key] = (
                self._replayed(method, deviation) if isinstance(method, SGD) else self._solved()
            )
        return self.known[key]

    def error(self, parameters: Host, reference: Host) -> float:
        """Relative error with each column scaled to unit size.

        The coefficients are also compared alone, by their columns' spreads: a large offset in
        one column would else hide any error in the others.
        """
        spreads, sizes = self._scales
        floor = self.eps * math.sqrt(2 * self.loss_at_zero)
        with np.errstate(all="ignore"):
            difference = parameters - reference
            return max(
                _relative(difference * sizes, max(_norm(reference * sizes), floor, self._noise)),
                _relative(
                    difference[:-1] * spreads,
                    max(_norm(reference[:-1] * spreads), floor, self._noise),
                ),
            )

    def loss(self, parameters: Host) -> float:
        with np.errstate(all="ignore"):
            return float(np.mean((self.X @ parameters[:-1] + parameters[-1] - self.y) ** 2) / 2)

    @cached_property
    def _scales(self) -> tuple[Host, Host]:
        _, means, spreads = standardize(self.X[:: max(1, len(self.X) // 10_000)], self.intercept)
        return spreads, np.append(np.hypot(means, spreads), 1)

    @cached_property
    def _noise(self) -> float:
        """A coefficient that chance alone could give: the yardstick where the true ones are 0."""
        spread = float(self.y.std()) or math.sqrt(2 * self.loss_at_zero)
        return spread / math.sqrt(len(self.y)) / 100

    def _solved(self) -> Expected:
        solved, features = LeastSquares(self.X, self.y, self.intercept, self.eps), self.X.shape[1]
        movement = solved.ambiguity
        for X, y in self._roundings(self.eps):
            if solved.rank == features:
                moved = solved.parameters + solved.correction(X, y, solved.parameters)
            else:
                moved = LeastSquares(X, y, self.intercept, self.eps).parameters
            movement = max(movement, self.error(moved, solved.parameters))
        tolerance = MARGIN * max(self.eps * math.sqrt(features + 1), movement)
        return Expected(
            Replay(solved.parameters, np.empty(0), 0, False), tolerance, rank=solved.rank
        )

    def _replayed(self, method: SGD, deviation: Deviation) -> Expected:
        eps = float(np.finfo("float32").eps) if deviation.float32_settings else self.eps
        answer = replay(self.X, self.y, method, self.intercept, deviation.epsilon_inside_root)
        movement = loss_movement = eps * math.sqrt(answer.steps)
        for X, y in self._roundings(eps, self.eps):
            moved = replay(X, y, method, self.intercept, deviation.epsilon_inside_root)
            if moved.diverged != answer.diverged:
                movement = math.inf
            elif not answer.diverged:
                movement = max(movement, self.error(moved.parameters, answer.parameters))
                loss_movement = max(loss_movement, self._loss_error(moved.losses, answer.losses))
                movement = math.inf if len(moved.losses) != len(answer.losses) else movement
        return Expected(answer, MARGIN * movement, MARGIN * max(movement, loss_movement))

    def _roundings(self, eps: float, feature_eps: float | None = None) -> list[tuple[Host, Host]]:
        """Copies of the data, each value moved by about one rounding. Constant columns stay so."""
        random = np.random.default_rng(0)
        varying = self.X.max(axis=0) > self.X.min(axis=0)

        def rounded(values: Host, size: Host | float) -> Host:
            moved = random.uniform(-1, 1, values.shape)
            moved *= size
            moved *= values
            moved += values
            return moved

        trials = 3 if self.X.size <= SMALL_PROBLEM else 1
        return [
            (rounded(self.X, (feature_eps or eps) * varying), rounded(self.y, eps))
            for _ in range(trials)
        ]

    def _loss_error(self, losses: Host, reference: Host) -> float:
        if len(losses) != len(reference) or not np.isfinite(losses).all():
            return math.inf
        scales = np.maximum(reference, self.loss_at_zero)
        return float((np.abs(losses - reference) / np.where(scales > 0, scales, 1)).max())


def digits(error: float) -> float:
    """Correct digits for a relative error, from 0 to 16."""
    return round(-math.log10(min(1.0, max(error, 1e-16))), 2) + 0.0


def _compare(error: float, tolerance: float) -> Judgement:
    judgement = Judgement("agree", "", digits(error), None, min(tolerance, 1.0))
    if tolerance > INCONCLUSIVE_ABOVE:
        judgement.verdict = "inconclusive"
        judgement.reason = (
            "this precision cannot determine the answer: one rounding of the data moves it too far"
        )
    elif error > tolerance:
        judgement.verdict = "disagree"
        judgement.reason = f"the parameters are {_off_by(error, tolerance)}"
    return judgement


def _off_by(error: float, tolerance: float) -> str:
    return f"off by {error:.1e}; {tolerance:.1e} is allowed"


def _norm(values: Host) -> float:
    return math.hypot(*values.tolist())


def _relative(difference: Host, size: float) -> float:
    error = _norm(difference)
    return 0.0 if error == 0 else error / size if size and math.isfinite(error) else math.inf

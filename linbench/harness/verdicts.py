"""Hold a result against the reference, with a tolerance that follows from the problem."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbench.harness.reference_closed_form import LeastSquares
from linbench.harness.reference_sgd import Replay, replay, standardize
from linbench.solvers.backend import Host
from linbench.solvers.methods import SGD, ClosedForm, VectorAdd, Work
from linbench.solvers.result import Deviation, DivergenceError, Fit

MARGIN = 100
INCONCLUSIVE_ABOVE = 1e-2
PROMISED_EXCESS = 0.01  # of default SGD's loss over the least
SMALL_PROBLEM = 100_000  # values; up to here sensitivity takes the worst of three trials


@dataclass
class Judgement:
    verdict: str
    reason: str = ""
    digits: float | None = None
    loss_digits: float | None = None
    tolerance: float | None = None
    note: str = ""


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

    def judge(self, method: Work, result: Fit | DivergenceError, ours: bool = True) -> Judgement:
        """Our own closed form is held to more than the backward stability asked of other code."""
        if isinstance(method, SGD) and method.seeks_optimum:
            return self._judge_optimum(method, result)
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
        if isinstance(method, ClosedForm) and not ours:
            return self._judge_stable(parameters)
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

    def _judge_optimum(self, method: SGD, result: Fit | DivergenceError) -> Judgement:
        """Default SGD adapts its steps to its progress, so it is held to its promise instead."""
        if isinstance(result, DivergenceError):
            return Judgement("disagree", str(result))
        expected, (spreads, sizes) = self.expected(ClosedForm()), self._scales
        best = expected.answer.parameters
        # A perfect fit has no loss to compare with but that of rounding the predictions.
        terms = _norm(best * sizes) + float(self.y.std() * (sizes[:-1] / spreads).max())
        least = self.loss(best) + (MARGIN * self.eps * terms) ** 2 / PROMISED_EXCESS
        loss = self.loss(np.append(result.coef, result.intercept))
        excess = (loss - self.loss(best)) / least if loss != self.loss(best) else 0.0
        note = "With no lr or epochs, SGD is held to the least loss and not to a replay."
        judgement = Judgement("agree", "", None, digits(abs(excess)), PROMISED_EXCESS, note)
        if not excess <= PROMISED_EXCESS:
            held_back = result.status != "epochs" or method.clip is not None
            unsure = held_back or expected.tolerance > INCONCLUSIVE_ABOVE
            judgement.verdict = "inconclusive" if unsure else "disagree"
            judgement.reason = f"its loss is {excess:.1%} above the least"
            judgement.reason += "; tol, loss_tol or clip stopped it short" if held_back else ""
        return judgement

    def _judge_stable(self, parameters: Host) -> Judgement:
        reference = self.expected(ClosedForm()).answer.parameters
        judgement = _compare(self.error(parameters, reference), self.stable_tolerance)
        if judgement.verdict == "disagree":
            for how, other in self._other_shortest_solutions():
                if (error := self.error(parameters, other)) <= self.stable_tolerance:
                    judgement = _compare(error, self.stable_tolerance)
                    judgement.note = f"Of the many solutions, it gives the shortest {how}."
                    break
        return judgement

    def _other_shortest_solutions(self) -> Iterator[tuple[str, Host]]:
        """Where columns are dependent, what counts as least norm is a matter of convention."""
        if self.least_squares.rank == self.X.shape[1]:
            return
        if self.intercept:
            design = np.column_stack([self.X, np.ones(len(self.y))])
            with_ones = LeastSquares(design, self.y, False, self.eps).parameters[:-1]
            yield "with the intercept counted in its length", with_ones
        scales = standardize(self.X, self.intercept)[2]
        scaled = LeastSquares(self.X / scales, self.y, self.intercept, self.eps).parameters
        yield "in standardized units", scaled / np.append(scales, 1)

    @cached_property
    def stable_tolerance(self) -> float:
        """How far a backward-stable solver may err: it rounds [X, 1] as a whole, not by value.

        Badly scaled columns can raise that without limit, but a wrong answer stays wrong.
        """
        expected = self.expected(ClosedForm())
        best, factor = expected.answer.parameters, self.least_squares.design_factor()
        if len(factor) == 0:
            return expected.tolerance
        _, singular, right = np.linalg.svd(factor, full_matrices=False)
        residual, target = (
            math.sqrt(2 * self.loss(each) * len(self.y)) for each in (best, 0 * best)
        )
        length = _norm(best)
        with np.errstate(all="ignore"):
            along = (target + singular[0] * (length + residual / singular)) / singular
            moves = self.eps * np.sqrt(along**2 @ right**2)
            if len(singular) < right.shape[1]:  # the directions left open turn as well
                moves += self.eps * length * singular[0] / singular[-1]
        movement = self._relative_size(np.pad(moves, (0, len(best) - len(moves))), best)
        stable = MARGIN * movement if math.isfinite(movement) else math.inf
        return max(expected.tolerance, min(stable, INCONCLUSIVE_ABOVE))

    @cached_property
    def least_squares(self) -> LeastSquares:
        return LeastSquares(self.X, self.y, self.intercept, self.eps)

    def expected(self, method: Work, deviation: Deviation = Deviation()) -> Expected:  # noqa: B008
        key = method, deviation.float32_settings, deviation.epsilon_inside_root
        if key not in self.known:
            self.known[key] = (
                self._replayed(method, deviation) if isinstance(method, SGD) else self._solved()
            )
        return self.known[key]

    @np.errstate(all="ignore")
    def error(self, parameters: Host, reference: Host) -> float:
        return self._relative_size(parameters - reference, reference)

    def _relative_size(self, difference: Host, reference: Host) -> float:
        """With each column scaled to unit size.

        The coefficients are also compared alone, by their columns' spreads: a large offset in
        one column would else hide any error in the others.
        """
        spreads, sizes = self._scales
        floor = self.eps * math.sqrt(2 * self.loss_at_zero)
        with np.errstate(all="ignore"):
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
        solved, features = self.least_squares, self.X.shape[1]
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

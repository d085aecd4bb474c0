"""Hold a result against the reference."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linbench.arrays import Host
from linbench.models.objective import LEAST_SQUARES, Objective
from linbench.reference import newton, tolerances
from linbench.reference.errors import Ruler, digits, norm, relative
from linbench.reference.factors import Factors
from linbench.reference.least_squares import LeastSquares
from linbench.reference.problem import Matrices, Problem
from linbench.reference.replay import Variation
from linbench.reference.tolerances import INCONCLUSIVE_ABOVE, MARGIN, Expected
from linbench.reference.units import standardize
from linbench.solvers.methods import SGD, ClosedForm, Method, Newton
from linbench.solvers.result import Deviation, DivergenceError, Fit

PROMISED_EXCESS = 0.01  # of default SGD's objective over the least
FLOAT32_EPS = 2.0**-23
COSTLY_VALUES = 10**7  # to factor


@dataclass
class Judgement:
    verdict: str
    reason: str = ""
    digits: float | None = None
    loss_digits: float | None = None
    tolerance: float | None = None
    note: str = ""


class Judge:
    """The reference answers for one problem at one precision, which is that of X.

    `unrounded` is the judge of the same data at another precision, whose factors may serve again.
    """

    def __init__(
        self,
        X: Host,
        y: Host,
        objective: Objective = LEAST_SQUARES,
        weights: Host | None = None,
        unrounded: Judge | None = None,
    ) -> None:
        self.eps, self.problem = float(np.finfo(X.dtype).eps), Problem.of(X, y, objective, weights)
        self.X, self.y, self.objective = self.problem.X, self.problem.y, objective
        self.ruler = Ruler(self.problem, self.eps)
        self.known: dict[tuple[Method, bool, bool], Expected] = {}
        self.factors: Factors | None = None
        earlier = unrounded.factors if unrounded and X.size > COSTLY_VALUES else None
        if earlier and earlier.serve_after_rounding(FLOAT32_EPS):
            self.factors = earlier

    def judge(self, method: Method, result: Fit | DivergenceError, ours: bool = True) -> Judgement:
        """Our own closed form is held to more than the backward stability asked of other code."""
        if isinstance(method, SGD) and method.seeks_optimum and self.objective.is_linear:
            return self._judge_optimum(method, result)
        if isinstance(method, Newton):
            assert isinstance(result, Fit), "only SGD diverges"
            return self._judge_newton(result)
        deviation = result.deviation if isinstance(result, Fit) else Deviation()
        expected = self.expected(method, deviation)
        unsure = "inconclusive" if expected.tolerance > INCONCLUSIVE_ABOVE else "disagree"
        if isinstance(result, DivergenceError):
            if expected.answer.diverged:
                return Judgement("diverged", str(result))
            return Judgement(unsure, f"the reference does not diverge, but {result}")
        layers = _matrices(result)
        if [each.shape for each in layers] != [each.shape for each in self.problem.start]:
            return Judgement("disagree", "its parameters have the wrong shapes", 0.0)
        if expected.answer.diverged:
            # Other code has no test for divergence, and returns what it came to.
            if not self.problem.value(layers) <= 100 * self.problem.value_at_zero:
                return Judgement("diverged", "it diverges, as the reference does")
            return Judgement(unsure, "the reference diverges", 0.0)
        if not all(np.isfinite(each).all() for each in layers):
            return Judgement("disagree", "its parameters are not finite", 0.0)
        if isinstance(method, ClosedForm) and not ours:
            excess = self._excess_by_target(layers[0])
            return replace(self._judge_stable(layers), loss_digits=digits(abs(excess)))
        amplifies = unsure == "inconclusive" and not self.objective.is_linear
        if isinstance(method, SGD) and amplifies and len(result.path) > 1:
            return self._judge_by_epoch(method, result)
        error = self.ruler.error(layers, expected.answer.path[-1])
        return self._with_history(_compare(error, expected.tolerance), result, expected)

    def expected(self, method: Method, deviation: Deviation = Deviation()) -> Expected:  # noqa: B008
        key = method, deviation.float32_settings, deviation.epsilon_inside_root
        if key not in self.known:
            if isinstance(method, SGD):
                self.known[key] = self._replayed(method, deviation)
            elif isinstance(method, ClosedForm) and self.objective.is_least_squares:
                self.known[key] = tolerances.expect_solution(self.ruler, self.solutions)
            else:
                raise ValueError(f"the reference has no answer to {self.objective} by {method}")
        return self.known[key]

    def error(self, parameters: Host, reference: Host) -> float:
        """Between two vectors of one target's coefficients and intercept."""
        return self.ruler.error([parameters[None]], [reference[None]])

    @cached_property
    def solutions(self) -> list[LeastSquares]:
        self.factors = self.factors or tolerances.factor(self.problem)
        return tolerances.least_squares(self.problem, self.eps, self.factors)

    @cached_property
    def stable_tolerance(self) -> float:
        rulers = [Ruler(each, self.eps) for each in self.problem.targets()]
        stable = map(tolerances.stable_tolerance, rulers, self.solutions)
        return max(self.expected(ClosedForm()).tolerance, *stable)

    @cached_property
    def optimum(self) -> Matrices:
        if self.objective.is_least_squares:
            return tolerances.as_layers(self.solutions)
        return newton.minimize(self.problem)

    def _replayed(self, method: SGD, deviation: Deviation, *restarts: Matrices) -> Expected:
        eps = FLOAT32_EPS if deviation.float32_settings else self.eps
        variation = Variation(deviation.epsilon_inside_root, restarts=restarts)
        return tolerances.expect_replay(self.ruler, method, eps, variation)

    def _with_history(self, judgement: Judgement, fit: Fit, expected: Expected) -> Judgement:
        fault, losses = "", expected.answer.losses
        if len(fit.losses):
            error = tolerances.loss_error(self.problem, fit.losses, losses)
            judgement.loss_digits = digits(error)
            if len(fit.losses) != len(losses):
                fault = f"it ran {len(fit.losses)} epochs, the reference {len(losses)}"
            elif error > expected.loss_tolerance:
                fault = f"an epoch's loss is {_off_by(error, expected.loss_tolerance)}"
        if fit.rank not in (None, expected.rank):
            fault = f"it found rank {fit.rank}, the reference {expected.rank}"
        if fault and judgement.verdict == "agree":
            return replace(judgement, verdict="disagree", reason=fault)
        return judgement

    def _judge_by_epoch(self, method: SGD, fit: Fit) -> Judgement:
        path = [self.problem.unflatten(row) for row in fit.path]
        expected = self._replayed(method, fit.deviation, *path[:-1])
        error = tolerances.path_error(self.ruler, path, expected.answer.path, every_epoch=True)
        note = "Its trajectory amplifies rounding, so each epoch is replayed from a shared start."
        judgement = replace(_compare(error, expected.tolerance), note=note)
        return self._with_history(judgement, fit, expected)

    def _judge_optimum(self, method: SGD, result: Fit | DivergenceError) -> Judgement:
        """Default SGD adapts its steps to its progress, so it is held to its promise instead."""
        if isinstance(result, DivergenceError):
            return Judgement("disagree", str(result))
        note = "With no lr or epochs, SGD is held to the least loss and not to a replay."
        (reached,), (best,) = _matrices(result), self.optimum
        if result.status == "separable" and self.problem.is_separated_by(reached):
            return Judgement("agree", note=f"{note} These classes are separable, so it has none.")
        if self.objective.is_least_squares:
            excess = self._excess_by_target(reached)
        else:
            excess = self._excess(self.problem, reached, best)
        judgement = Judgement("agree", "", None, digits(abs(excess)), PROMISED_EXCESS, note)
        if not excess <= PROMISED_EXCESS:
            judgement.verdict = "disagree"
            judgement.reason = f"its loss is {excess:.1%} above the least"
            if result.status in ("tol", "loss_tol") or method.clip is not None:
                judgement.verdict = "inconclusive"
                judgement.reason += "; tol, loss_tol or clip stopped it short"
            elif self.objective.is_least_squares and self._rounding_hides_the_solution():
                judgement.verdict = "inconclusive"
        return judgement

    def _judge_newton(self, fit: Fit) -> Judgement:
        """By its loss, as a classifier's best parameters need not be unique, or finite."""
        (reached,), (best,) = _matrices(fit), self.optimum
        if fit.status == "separable" and self.problem.is_separated_by(reached):
            return Judgement("agree", note="These classes are separable, so there is no optimum.")
        least = self.problem.value([best])
        excess = self.problem.value([reached]) - least
        allowed = tolerances.allowed_excess(self.ruler, best, least)
        judgement = _compare(excess, allowed, "its loss is")
        correct = digits(abs(excess) / (least or 1))
        note = "Newton's method is held to the least loss, and its digits are those of the loss."
        return replace(judgement, digits=correct, loss_digits=correct, note=note)

    def _rounding_hides_the_solution(self) -> bool:
        return self.expected(ClosedForm()).tolerance > INCONCLUSIVE_ABOVE

    def _excess_by_target(self, reached: Host) -> float:
        pairs, (best,) = enumerate(self.problem.targets()), self.optimum
        return max(self._excess(each, reached[[k]], best[[k]]) for k, each in pairs)

    def _excess(self, problem: Problem, reached: Host, best: Host) -> float:
        # A perfect fit has no loss to compare with but that of rounding the predictions.
        spreads, sizes = self.ruler.spreads, self.ruler.sizes
        terms = norm(best * sizes) + float(problem.y.std() * (sizes[:-1] / spreads).max())
        least, value = problem.value([best]), problem.value([reached])
        rounding = (MARGIN * self.eps * terms) ** 2 / PROMISED_EXCESS
        return 0.0 if value == least else (value - least) / (least + rounding)

    def _judge_stable(self, layers: Matrices) -> Judgement:
        judgement = _compare(self.ruler.error(layers, self.optimum), self.stable_tolerance)
        if judgement.verdict == "disagree":
            for how, other in self._other_shortest_solutions():
                if (error := self.error(layers[0][0], other)) <= self.stable_tolerance:
                    note = f"Of the many solutions, it gives the shortest {how}."
                    return replace(_compare(error, self.stable_tolerance), note=note)
        return judgement

    def _other_shortest_solutions(self) -> Iterator[tuple[str, Host]]:
        """Where columns are dependent, what counts as least norm is a matter of convention."""
        X, y, intercept = self.X, self.y, self.objective.intercept
        if self.solutions[0].rank == X.shape[1] or y.ndim > 1:
            return
        if intercept:
            with_ones = LeastSquares(np.column_stack([X, np.ones(len(y))]), y, False, self.eps)
            yield "with the intercept counted in its length", with_ones.parameters[:-1]
        scales = standardize(X, intercept)[2]
        scaled = LeastSquares(X / scales, y, intercept, self.eps).parameters
        yield "in standardized units", scaled / np.append(scales, 1)


def judge_sum(a: Host, b: Host, total: Host, eps: float) -> Judgement:
    return _compare(relative(total - (a + b), norm(a + b)), eps)


def _matrices(fit: Fit) -> Matrices:
    return [np.column_stack([weight, bias]).astype(float) for weight, bias in fit.layers]


def _compare(error: float, tolerance: float, what: str = "the parameters are") -> Judgement:
    judgement = Judgement("agree", "", digits(error), None, min(tolerance, 1.0))
    if tolerance > INCONCLUSIVE_ABOVE:
        judgement.verdict = "inconclusive"
        judgement.reason = (
            "this precision cannot determine the answer: one rounding of the data moves it too far"
        )
    elif not error <= tolerance:
        judgement.verdict = "disagree"
        judgement.reason = f"{what} {_off_by(error, tolerance)}"
    return judgement


def _off_by(error: float, tolerance: float) -> str:
    return f"off by {error:.1e}; {tolerance:.1e} is allowed"

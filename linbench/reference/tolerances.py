"""What the reference expects, and how closely: by how far rounding the problem moves its answer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linbench.arrays import Host
from linbench.reference.errors import Ruler, norm
from linbench.reference.factors import Factors
from linbench.reference.least_squares import LeastSquares
from linbench.reference.problem import Matrices, Problem
from linbench.reference.replay import Replay, Variation, replay
from linbench.solvers.methods import ADAPTIVE, SGD
from linbench.tiles import filled, over_tiles

MARGIN = 100
KINK_MARGIN = 4  # a ReLU that flips has a known effect, where a rounding's is only sampled
INCONCLUSIVE_ABOVE = 1e-2
SMALL_PROBLEM = 100_000  # values; up to here sensitivity takes the worst of three trials


@dataclass
class Expected:
    answer: Replay
    tolerance: float
    loss_tolerance: float = 0.0
    rank: int | None = None


def factor(problem: Problem) -> Factors:
    return Factors(problem.X, problem.objective.intercept, problem.weights, problem.objective.l2)


def least_squares(problem: Problem, eps: float, factors: Factors) -> list[LeastSquares]:
    """One for each target."""
    intercept, l2 = problem.objective.intercept, problem.objective.l2
    return [
        LeastSquares(problem.X, each.y, intercept, eps, problem.weights, l2, factors)
        for each in problem.targets()
    ]


def as_layers(solutions: list[LeastSquares]) -> Matrices:
    return [np.array([each.parameters for each in solutions])]


def expect_solution(ruler: Ruler, solutions: list[LeastSquares]) -> Expected:
    answer, first, features = as_layers(solutions), solutions[0], ruler.problem.X.shape[1]
    movement = 0.0 if first.unstacked_strength else first.ambiguity
    for rounding in _roundings(ruler.problem, ruler.eps, ruler.eps):
        if first.rank == features:
            pairs = zip(solutions, rounding.y.reshape(len(rounding.y), -1).T, strict=True)
            steps = [each.correction(rounding.rows, y, each.parameters) for each, y in pairs]
            moved = [answer[0] + np.array(steps)]
        else:
            rounded = rounding.problem()
            moved = as_layers(least_squares(rounded, ruler.eps, factor(rounded)))
        movement = max(movement, ruler.error(moved, answer))
    tolerance = MARGIN * max(ruler.eps * math.sqrt(features + 1), movement)
    return Expected(Replay([answer], np.empty(0), 0, False), tolerance, rank=first.rank)


def allowed_excess(ruler: Ruler, best: Host, least: float) -> float:
    """How far Newton's method may leave a classifier's objective above the least."""
    eps, logit_terms = ruler.eps, norm(best * ruler.sizes)
    promised = 10 * eps ** (2 / 3) * least
    # A row's loss is the log of a sum near 1, and the reference's own logits are rounded too.
    of_the_loss = MARGIN * (eps + float(np.finfo(float).eps) * logit_terms)
    of_the_parameters = (MARGIN * eps * logit_terms) ** 2
    return float(promised + of_the_loss + of_the_parameters)


@np.errstate(all="ignore")
def stable_tolerance(ruler: Ruler, solution: LeastSquares) -> float:
    """How far a backward-stable solver may err: it rounds [X, 1] as a whole, not by value.

    Badly scaled columns can raise that without limit, but a wrong answer stays wrong.
    """
    problem, best, factor = ruler.problem, solution.parameters, solution.design_factor()
    if len(factor) == 0:
        return 0.0
    _, singular, right = np.linalg.svd(factor, full_matrices=False)
    residual = math.sqrt(2 * len(problem.y) * problem.value([best[None]]))
    along = (
        np.linalg.norm(problem.y) + singular[0] * (norm(best) + residual / singular)
    ) / singular
    moves = ruler.eps * np.sqrt(along**2 @ right**2)
    if len(singular) < right.shape[1]:  # the directions left open turn as well
        moves += ruler.eps * norm(best) * singular[0] / singular[-1]
    movement = ruler.size([np.pad(moves, (0, len(best) - len(moves)))[None]], [best[None]])
    return min(MARGIN * movement, INCONCLUSIVE_ABOVE)


def expect_replay(ruler: Ruler, method: SGD, eps: float, variation: Variation) -> Expected:
    """`eps` is that of the optimizer's settings, which may be coarser than the data's."""
    problem = ruler.problem
    answer = replay(problem, method, variation)
    movement = loss_movement = MARGIN * eps * math.sqrt(answer.steps)
    for margin, moved in _perturbed(ruler, method, eps, variation, answer.steps):
        if moved.diverged != answer.diverged:
            movement = math.inf
        elif not answer.diverged:
            error = loss_error(problem, moved.losses, answer.losses)
            loss_movement = max(loss_movement, margin * error)
            error = path_error(ruler, moved.path, answer.path, every_epoch=bool(variation.restarts))
            movement = max(movement, margin * error)
    return Expected(answer, movement, max(movement, loss_movement))


def path_error(
    ruler: Ruler, path: list[Matrices], reference: list[Matrices], every_epoch: bool
) -> float:
    if len(path) != len(reference):
        return math.inf
    pairs = list(zip(path, reference, strict=True))
    return max(ruler.error(*pair) for pair in (pairs if every_epoch else pairs[-1:]))


def loss_error(problem: Problem, losses: Host, reference: Host) -> float:
    if len(losses) != len(reference) or not np.isfinite(losses).all():
        return math.inf
    scales = np.maximum(reference, problem.value_at_zero)
    return float((np.abs(losses - reference) / np.where(scales > 0, scales, 1)).max())


def _perturbed(
    ruler: Ruler, method: SGD, eps: float, variation: Variation, steps: int
) -> Iterator[tuple[float, Replay]]:
    """Replays that a correct solver might as well have given, each with its margin."""
    problem, random = ruler.problem, np.random.default_rng(1)
    for rounding in _roundings(problem, ruler.eps, eps):
        restarts = [[_rounded(random, m, ruler.eps) for m in each] for each in variation.restarts]
        rates = method.lr
        if rates is not None and not problem.objective.is_least_squares:
            # Labels cannot be rounded, so the rates stand in for the arithmetic's errors.
            rates = _rounded(random, np.array(method.rates(*problem.X.shape)), eps).tolist()
        moved = replace(variation, restarts=tuple(restarts))
        yield MARGIN, replay(rounding.problem(), replace(method, lr=rates), moved)
    if method.rule in ADAPTIVE and not problem.objective.is_least_squares:
        # Such a rule takes a whole step on a gradient that is nothing but rounding.
        yield MARGIN, replay(problem, method, replace(variation, rounding=ruler.eps))
    if not problem.objective.is_linear and not problem.is_tanh:
        for side in (1, -1):  # a sum within rounding of zero may fall on either side of it
            kink = side * eps * (10 + math.sqrt(steps))
            yield KINK_MARGIN, replay(problem, method, replace(variation, kink=kink))


@dataclass(frozen=True)
class Rounding:
    """The data with each value moved by about one rounding. Constant columns and labels stay."""

    original: Problem
    sizes: Host  # of each feature's rounding
    y: Host
    seed: int

    def rows(self, tile: slice) -> Host:
        random = np.random.default_rng([self.seed, 1 + tile.start])
        return _rounded(random, self.original.X[tile], self.sizes)

    def problem(self) -> Problem:
        return replace(self.original, X=filled(self.rows, self.original.X.shape), y=self.y)


def _roundings(problem: Problem, feature_eps: float, target_eps: float) -> Iterator[Rounding]:
    X, y = problem.X, problem.y
    varying = np.any(over_tiles(lambda tile: (X[tile] != X[0]).any(axis=0), X.shape), axis=0)
    for seed in range(3 if X.size <= SMALL_PROBLEM else 1):
        random = np.random.default_rng(seed)
        moved = y if problem.objective.classifies else _rounded(random, y, target_eps)
        yield Rounding(problem, feature_eps * varying, moved, seed)


def _rounded(random: np.random.Generator, values: Host, size: Host | float) -> Host:
    moved = random.uniform(-1, 1, values.shape)
    moved *= size
    moved *= values
    moved += values
    return moved

"""Seeded properties of the shared draws, the replayed optimizers and the replayed losses."""

from dataclasses import replace

import numpy as np
import pytest

from linbench.ports.causes.history import History
from linbench.ports.causes.identify import ADAM, identify
from linbench.ports.causes.losses import BY_CLASS, known_losses
from linbench.ports.causes.rules import Clip, Coordinates, Decayed, Kind, Optimizer, Place, Rule
from linbench.ports.recording.stream import Sharing, Stream


def test_one_state_gives_one_draw_and_another_state_another():
    first, second = Stream(Sharing()), Stream(Sharing())
    second.normal((7,), "a draw of another size")
    draws = [first.normal((4, 3), 1), first.normal((4, 3), 1), first.normal((4, 3), 2)]
    assert (draws[0] == draws[1]).all() and (draws[0] != draws[2]).all()
    assert (second.normal((12,), "any") == draws[0].ravel()).all()


def test_images_get_one_mask_in_either_layout():
    first = Stream(Sharing()).kept((5, 3, 8, 8), 0.7, 0)
    last = Stream(Sharing()).kept((5, 8, 8, 3), 0.7, 0, last=True)
    assert (first == last.transpose(0, 3, 1, 2)).all() and 0.65 < first.mean() < 0.75


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("cumulative", [False, True])
def test_every_way_of_shuffling_visits_the_same_rows(in_place, cumulative):
    fresh, stream = Stream(Sharing()), Stream(Sharing(undoes_last=cumulative))
    index, rows = np.arange(30), np.arange(30)
    for epoch in range(4):
        index = index if in_place else np.arange(30)
        index[:] = index[stream.order(30, epoch, index)]
        rows = rows[index] if cumulative else index
        assert (rows == fresh.order(30, epoch)).all()


RULES = [
    Rule(momentum=0.95, decay=5e-4),
    Rule(momentum=0.7, nesterov=True, decay=0.02, decayed=Decayed.WEIGHTS),
    Rule(momentum=0.9, clip=Clip.NORM, limit=5),
    Rule(clip=Clip.VALUE, limit=0.5),
    Rule(Kind.RMSPROP, square_decay=0.95, epsilon=1e-3, place=Place.INSIDE),
    Rule(Kind.ADAGRAD, epsilon=1e-7, place=Place.INSIDE, first_square=0.1),
    replace(ADAM, momentum=0.5, decay=0.05, decoupled=True),
    replace(ADAM, square_decay=0.98, epsilon=1e-4, clip=Clip.NORM, limit=5),
]


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.parametrize("seed", range(len(RULES)))
def test_a_rule_is_recovered_from_float32_steps(seed, scheduled):
    random, rule = np.random.default_rng(seed), RULES[seed]
    tensors = np.repeat([0, 1], [40, 10])
    coordinates = Coordinates(tensors, tensors == 0, tensors == 1)
    gradients = random.normal(size=(16, 50)) * 10 ** random.uniform(-3, 0.5, 50)
    rates = 0.05 * 0.5 ** (np.arange(16) // 5 * scheduled)
    optimizer, values = Optimizer(rule, coordinates), [random.normal(size=50).astype("float32")]
    for gradient, rate in zip(gradients, rates, strict=True):
        values.append((values[-1] - optimizer.step(values[-1], gradient, rate)).astype("float32"))
    values = np.array(values, float)
    norms = np.column_stack([np.linalg.norm(gradients[:, tensors == i], axis=1) for i in (0, 1)])
    moves, rows = np.diff(values, axis=0), np.full(16, 8)
    found = identify(History(values[:-1], gradients, moves, norms, rows, coordinates, 1e-4, 1.2e-7))
    assert found.rule == rule
    np.testing.assert_allclose(found.rates, rates, rtol=1e-3)


@pytest.mark.parametrize("outputs", [1, 3])
def test_each_loss_has_the_gradient_of_its_value(outputs):
    random = np.random.default_rng(outputs)
    z, direction = random.normal(size=(2, 6, outputs))
    for loss in known_losses(6, outputs):
        y = np.eye(outputs)[np.arange(6) % outputs] if loss.form in BY_CLASS else z[::-1] > 0
        change = (
            loss.at(z + 1e-6 * direction, y * 1.0)[0] - loss.at(z - 1e-6 * direction, y * 1.0)[0]
        )
        slope = np.vdot(loss.at(z, y * 1.0)[1], direction)
        assert change / 2e-6 == pytest.approx(slope, abs=1e-7), loss

"""What every loss must satisfy. A new one is covered as soon as it is listed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linbench.models.functions import HOST_FUNCTIONS
from linbench.models.losses import LOSSES, LabelLoss


@pytest.fixture(params=LOSSES.values(), ids=list(LOSSES))
def case(request):
    loss, random = request.param, np.random.default_rng(0)
    targets = random.normal(size=(50, 2))
    if isinstance(loss, LabelLoss):
        targets = loss.targets(np.arange(50) % 2, 2).astype(float).reshape(50, -1)
    return (
        loss,
        random.normal(0, 2, targets.shape),
        targets,
        1e-6 * random.normal(size=targets.shape),
    )


def test_the_gradient_is_that_of_the_terms(case):
    loss, outputs, targets, nudge = case
    above, below = (loss.terms(HOST_FUNCTIONS, outputs + each, targets) for each in (nudge, -nudge))
    slopes = loss.gradient(HOST_FUNCTIONS, outputs, targets)
    assert_allclose((above - below).sum(1) / 2, (slopes * nudge).sum(1), rtol=1e-5, atol=1e-14)


def test_the_curvature_is_within_both_bounds(case):
    loss, outputs, targets, nudge = case
    above, below = (
        loss.gradient(HOST_FUNCTIONS, outputs + each, targets) for each in (nudge, -nudge)
    )
    curvature = ((above - below) * nudge).sum(1) / (2 * nudge**2).sum(1)
    assert (curvature <= 1.001 * loss.curvature(HOST_FUNCTIONS, outputs)).all()
    assert 0.5 * loss.most_curvature < curvature.max() <= 1.001 * loss.most_curvature

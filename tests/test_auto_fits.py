"""The small solvers inside the default estimator's fits, and its search for clusters."""

import numpy as np
import pytest

from fastknn.estimators.auto.clusters import find_mixture
from fastknn.estimators.auto.curves import _line
from fastknn.estimators.auto.linear import _newton_step
from fastknn.estimators.auto.sample import NORMAL_ENTROPY, Sample


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_line_is_the_weighted_least_squares_fit(rng, count):
    design, weights = rng.normal(size=(count + 1, 300)).cumsum(axis=0), rng.random(300)
    scaled = design * np.sqrt(weights)
    slopes = np.linalg.lstsq(scaled[:-1].T, scaled[-1])[0]
    assert np.allclose(_line(design, weights), slopes @ design[:-1])


@pytest.mark.parametrize("size", [0.01, 3])
def test_a_newton_step_solves_each_pair_of_sources(rng, size):
    d = 4
    unmixing, curvatures = rng.normal(size=(d, d)), rng.uniform(1, 5, d)
    gradient = np.eye(d) + size * rng.normal(size=(d, d)) * (1 - np.eye(d))
    step = np.zeros((d, d))
    for i, j in zip(*np.triu_indices(d, 1), strict=True):
        hessian = [[curvatures[i] + 0.1, 1], [1, curvatures[j] + 0.1]]
        step[i, j], step[j, i] = np.linalg.solve(hessian, [gradient[i, j], gradient[j, i]])
    step /= max(1, 2 * np.linalg.norm(step, axis=1).max())
    moved = unmixing - step @ unmixing
    moved /= np.linalg.norm(moved, axis=1, keepdims=True)
    assert np.allclose(_newton_step(unmixing, gradient, curvatures), moved)


def test_the_search_for_clusters_gives_up_only_on_those_that_overlap(rng):
    blob = rng.normal(size=(4, 2000))
    assert find_mixture(Sample.of(blob), to_beat=4 * NORMAL_ENTROPY - 0.5) is None
    apart = blob + 20 * np.eye(4)[:, rng.integers(4, size=2000)]
    mixture = find_mixture(Sample.of(apart), to_beat=-np.inf)
    assert len(mixture.gaussians.means) == 4
    assert mixture.cost == pytest.approx(4 * NORMAL_ENTROPY + np.log(4), abs=0.1)

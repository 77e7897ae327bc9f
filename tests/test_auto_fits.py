"""The fits inside the default estimator, each beside a library's or a plain twin."""

import numpy as np
import pytest
from scipy import stats
from scipy.cluster import hierarchy

from benchmarks.families import FAMILIES
from fastknn.estimators.adaptive.maps import chain
from fastknn.estimators.adaptive.maps.linear import _newton_step, _rotate
from fastknn.estimators.adaptive.maps.mixture import APART, Mixture, _fit, posterior
from fastknn.estimators.adaptive.maps.radial import _fit as fit_radial
from fastknn.estimators.adaptive.maps.regression import _refit_line
from fastknn.estimators.adaptive.maps.ward import _merge, ward
from fastknn.estimators.adaptive.sample import Sample
from fastknn.estimators.adaptive.scaling import whiten
from fastknn.numerics.scores import NORMAL_ENTROPY


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_line_is_the_weighted_least_squares_fit(rng, count):
    terms, weights = rng.normal(size=(count + 1, 300)).cumsum(axis=0), rng.random(300)
    scaled = terms * np.sqrt(weights)
    expected = np.r_[-np.linalg.lstsq(scaled[:-1].T, scaled[-1])[0], 1]
    slopes, residual = np.r_[np.zeros(count), 1], terms[-1].copy()
    _refit_line(terms, weights, slopes, residual)
    assert np.allclose(slopes, expected)
    assert np.allclose(residual, expected @ terms)


@pytest.mark.parametrize("family", ["simplex", "funnel", "sines", "clayton"])
def test_a_stored_chain_repeats_its_fit(rng, family):
    sample = Sample.of(FAMILIES[family](rng, 1500, 5)[0].T.copy())
    fitted = chain.chain(sample, sample.scaling)
    repeated = fitted.extend(sample)
    assert fitted.value < sample.independent.mean() - 0.3
    assert np.allclose(repeated.local, fitted.local, atol=1e-4)
    assert np.array_equal(repeated.ranks, fitted.ranks)


@pytest.mark.parametrize("wild", [1, 1e9])
def test_whitening_reaches_thin_directions_and_ignores_a_wild_row(rng, wild):
    columns = np.array([[1, 0, 0], [1, 1e-10, 0], [0, 0, 1]]) @ rng.normal(size=(3, 1000))
    columns[:, 0] = wild, 0, 0
    matrix, offset, winsorized = whiten(columns)
    assert np.allclose(np.cov(winsorized, bias=True), np.eye(3), atol=1e-6)
    assert np.allclose(np.cov(matrix @ columns[:, 1:] - offset[:, None]), np.eye(3), atol=0.1)


def test_a_rotation_finds_the_sources(rng):
    mixing = stats.ortho_group.rvs(5, random_state=rng)
    rotation = _rotate(mixing @ rng.uniform(-(3**0.5), 3**0.5, (5, 3000)), 8)
    assert np.allclose(rotation @ rotation.T, np.eye(5))
    assert np.abs(rotation @ mixing).max(axis=1).min() > 0.99


def test_a_radial_fit_makes_a_shell_round(rng):
    shell = stats.uniform_direction(3).rvs(2000, random_state=rng).T * rng.normal(1, 0.02, 2000)
    columns = np.ascontiguousarray(shell * [[1.05], [1], [0.95]] + 0.03)
    matrix, offset = fit_radial(columns, np.eye(3), np.zeros(3))
    assert np.log(np.linalg.norm(matrix @ columns - offset[:, None], axis=0)).std() < 0.021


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


@pytest.mark.parametrize(("size", "d"), [(17, 1), (96, 2), (256, 9)])
def test_ward(rng, size, d):
    labels = rng.integers(2, size=size)
    columns = rng.normal(size=(d, size))
    heights = hierarchy.linkage(columns.T, "ward")[:, 2]
    assert np.allclose(np.sort(_merge(columns.copy())[1]), heights**2)
    members = ward(columns + 100 * labels)
    expected = hierarchy.cut_tree(hierarchy.linkage(columns.T + 100 * labels[:, None], "ward"))
    assert np.array_equal(members.argmax(axis=0), expected[:, size - len(members)])
    assert all(np.ptp(labels[rows > 0]) == 0 for rows in members)


def test_a_round_of_em(rng):
    d, n = 3, 200
    columns, shares = rng.normal(size=(d, n)).cumsum(axis=0), rng.dirichlet([1, 2, 1e-3], n).T
    densities = []
    for weights in shares[:2]:  # the last cluster is too small to keep
        trust = weights.sum() / (weights.sum() + d)
        covariance = np.cov(columns, aweights=weights, bias=True)
        covariance *= trust + (1 - trust) * np.eye(d)
        law = stats.multivariate_normal(columns @ weights / weights.sum(), covariance)
        densities.append(weights.mean() * law.pdf(columns.T))
    found, entropy = posterior(columns, _fit(columns, shares.copy(), 6))
    assert np.allclose(found, densities / np.sum(densities, axis=0))
    assert entropy == pytest.approx(-np.log(np.sum(densities, axis=0)).mean())


def test_only_clusters_that_stand_apart_are_refined_for_their_own_sake(rng):
    blob = rng.normal(size=(4, 2000))
    mixture = Mixture(Sample.of(blob))
    first = mixture.gaussians
    mixture.refine()
    assert mixture.gaussians is first
    mixture = Mixture(Sample.of(blob + 20 * np.eye(4)[:, rng.integers(4, size=2000)]))
    mixture.refine()
    assert len(mixture.gaussians[0]) == 4 and mixture.overlap < APART
    assert mixture.cost == pytest.approx(4 * NORMAL_ENTROPY + np.log(4), abs=0.1)

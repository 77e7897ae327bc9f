"""The default estimator's kernels, each beside a plain NumPy twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import digamma

from fastknn.estimators.auto.algebra import combine, moments
from fastknn.estimators.auto.curves import _smooth, _vote, places
from fastknn.estimators.auto.neighbors import total_correlation
from fastknn.estimators.auto.sample import Sample
from fastknn.estimators.auto.slopes import density_slopes

generators = st.integers(0, 2**32).map(np.random.default_rng)


def naive_spacings(column):
    n, ordered = len(column), np.sort(column)
    values = np.empty(n)
    for i in range(n):
        reach = np.clip(min(i, n - 1 - i) // 3, 1, 1 + round(n ** (1 / 3) / 2))
        margin = int(0 < i < n - 1 and n > 3)
        a, b = max(i - reach, margin), min(i + reach, n - 1 - margin)
        values[i] = np.log(ordered[b] - ordered[a]) - digamma(b - a) + digamma(n + 1)
    inner = min(4, (n - 1) // 2)
    trend = (values[[0, -1]] - values[[inner, -1 - inner]]).clip(-4, 4)
    values[[0, -1]] += min(0.6, 2 / np.cbrt(n)) * trend
    edge = 4
    if n > 2 * edge:
        radii = np.sort(np.abs(ordered[edge:-edge, None] - ordered))[:, 4]
        nearest = np.log(2 * radii) - digamma(4) + digamma(n + 1)
        rare = values[edge:-edge] - nearest > 1.4 + 0.2 * np.log(n)
        values[edge:-edge][rare] = nearest[rare]
        if (values[edge:-edge] - nearest).sum() > 2 * np.sqrt(n):
            values[edge:-edge] = nearest
    return values[column.argsort().argsort()]


@given(generators, st.integers(2, 300))
def test_spacings_and_ranks(rng, n):
    columns = np.array([rng.standard_cauchy(n), rng.random(n) + 1e3 * rng.integers(5, size=n)])
    sample = Sample.of(columns)
    assert sample.marginals == pytest.approx(np.array([naive_spacings(c) for c in columns]))
    assert np.array_equal(sample.ranks, columns.argsort().argsort())
    assert sample.ties == 0


def test_ties_are_counted(rng):
    column = np.sort(rng.random(1000))
    column[[300, 500]] = column[[301, 501]]
    assert Sample.of(column[None]).ties == 2
    column[600:650] = column[600]
    assert Sample.of(column[None]).ties == 1000


@given(generators, st.integers(1, 5), st.integers(1, 1200))
def test_products(rng, d, n):
    a, b, matrix = rng.normal(size=(d, n)), rng.normal(size=(3, n)), rng.normal(size=(2, d))
    assert np.allclose(moments(a, b), a @ b.T / n)
    assert np.allclose(moments(a, a), a @ a.T / n)
    assert np.allclose(combine(matrix, a), matrix @ a)


def test_lots_are_uniform_and_follow_their_rows(rng):
    columns, rows = rng.normal(size=(3, 5000)), rng.permutation(5000)
    lots = Sample.of(columns).lots
    assert stats.kstest(lots, "uniform").pvalue > 0.01
    assert np.array_equal(Sample.of(-columns[::-1].take(rows, axis=1)).lots, lots[rows])


def test_pair_tests(rng):
    n, bins = 1100, 11
    columns = rng.normal(size=(2, n))
    columns[1] += columns[0] ** 2
    sample = Sample.of(columns)
    z = sample.scores
    r = np.corrcoef(np.r_[z, np.abs(z)])
    table = np.histogram2d(*(sample.ranks + 0.5), bins, [[0, n]] * 2)[0]
    expected = (n - 1) * np.array([r[0, 1] ** 2, r[0, 3] ** 2 + r[1, 2] ** 2, r[2, 3] ** 2])
    assert sample.screen.tests[:3, 0, 1] == pytest.approx(expected)
    assert sample.screen.tests[3, 1, 0] == pytest.approx(stats.chi2_contingency(table).statistic)
    assert sample.screen.foretold[0, 1] > sample.screen.foretold[1, 0]


def test_the_screen_finds_groups_and_seldom_cries_wolf(rng):
    assert sum(Sample.of(x).screen.quiet for x in rng.normal(size=(200, 5, 300))) >= 190
    columns = rng.normal(size=(5, 1000))
    columns[3] *= columns[0]
    columns[4] += np.cos(4 * columns[1])
    groups = Sample.of(columns).screen.groups
    assert sorted(group.tolist() for group in groups) == [[0, 3], [1, 4], [2]]


def test_slopes_of_known_densities(rng):
    columns = np.array([rng.normal(size=200_000), rng.logistic(size=200_000)])
    slopes, curvatures = density_slopes(columns, 0.2)
    truth = np.array([columns[0], np.tanh(columns[1] / 2)])
    assert np.abs(slopes - truth).mean() < 0.04
    assert curvatures == pytest.approx([1, 1 / 3], rel=0.05)


@given(generators, st.integers(2, 12))
def test_places_and_curves(rng, count):
    values, target, weights = rng.normal(size=400), rng.normal(size=400), rng.random(400)
    knots = np.quantile(values, np.linspace(0, 1, count))
    guide, even = places(values, knots), np.linspace(0, 1, count)
    assert np.allclose(guide, np.interp(values, knots, even))
    hats = np.array([np.interp(guide, even, peak) for peak in np.eye(count)]).T
    heights = np.linalg.solve(hats.T * weights @ hats, hats.T * weights @ target)
    curve = np.empty(400)
    _smooth(guide, count, target, weights, curve)
    assert np.allclose(curve, hats @ heights, atol=1e-6)
    assert _smooth(guide, count, target + 5 * guide, weights, curve)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_votes(rng, scale):
    residual, precision, votes = scale * rng.normal(size=500), np.ones(500), np.empty(500)
    _vote(residual, precision, votes)
    size = np.abs(residual * precision)
    assert 0.5 < np.median(size) < 1
    assert np.allclose(votes, 5.4 * (1 / (1 + size) - np.mean(1 / (1 + size))))


@pytest.mark.parametrize("d", [2, 5, 12])
def test_independent_ranks_have_no_total_correlation(rng, d):
    found = [total_correlation(Sample.of(x).ranks, 4).mean() for x in rng.random((30, d, 1000))]
    assert np.mean(found) == pytest.approx(0, abs=0.025)

"""The default estimator's kernels, each beside a plain NumPy twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csgraph
from scipy.special import digamma

from fastknn.estimators.adaptive.maps.curves import add_curve, locate, opposing_curve
from fastknn.estimators.adaptive.maps.regression import _scale_scores
from fastknn.estimators.adaptive.maps.score_function import score_function
from fastknn.estimators.adaptive.neighbors import total_correlation
from fastknn.estimators.adaptive.sample import Sample
from fastknn.estimators.adaptive.screen import _CORRELATED, _shapes, _spanning_forest, _test_pairs
from fastknn.numerics.scores import normal_scores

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
        if (values[edge:-edge] - nearest).sum() > 2.8 * np.sqrt(n):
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


def test_row_hashes_are_uniform_and_follow_their_rows(rng):
    columns, rows = rng.normal(size=(3, 5000)), rng.permutation(5000)
    row_hash = Sample.of(columns).row_hash
    assert stats.kstest(row_hash, "uniform").pvalue > 0.01
    assert np.array_equal(Sample.of(-columns[::-1].take(rows, axis=1)).row_hash, row_hash[rows])


def test_pair_tests(rng):
    n, bins = 1100, 11
    columns = rng.normal(size=(2, n))
    columns[1] += columns[0] ** 2
    sample = Sample.of(columns)
    z = normal_scores(sample.ranks)
    r = np.corrcoef(np.r_[z, np.abs(z)])
    table = np.histogram2d(*(sample.ranks + 0.5), bins, [[0, n]] * 2)[0]
    expected = (n - 1) * np.array([r[0, 1] ** 2, r[0, 3] ** 2 + r[1, 2] ** 2, r[2, 3] ** 2])
    tests = _test_pairs(sample.ranks, sample.screen.correlations, _shapes(bins))[0][1, 0]
    assert tests == pytest.approx([*expected, stats.chi2_contingency(table).statistic])
    cells = sample.ranks * bins // n
    means = np.bincount(cells[0], cells[1]) / np.bincount(cells[0])
    explained = means.var() / cells[1].var() - np.corrcoef(cells)[0, 1] ** 2
    assert sample.screen.nonlinearity == pytest.approx(explained)
    assert sample.screen.predictability[0, 1] > sample.screen.predictability[1, 0]


@given(generators, st.integers(2, 9))
def test_the_forest_is_the_maximum_spanning_one(rng, d):
    tests = np.zeros((d, d, 4))
    tests[..., _CORRELATED] = np.tril(rng.uniform(50, 99, (d, d)) * (rng.random((d, d)) < 0.4), -1)
    forest, labels = _spanning_forest(tests, 10, 3.0)
    tree = csgraph.minimum_spanning_tree(-tests[..., _CORRELATED]).toarray()
    assert set(map(frozenset, forest.tolist())) == set(map(frozenset, np.argwhere(tree).tolist()))
    components = csgraph.connected_components(tree)[1]
    assert np.array_equal(labels[:, None] == labels, components[:, None] == components)


def test_the_screen_finds_groups_and_seldom_raises_a_false_alarm(rng):
    assert sum(Sample.of(x).screen.is_independent for x in rng.normal(size=(200, 5, 1000))) >= 190
    columns = rng.normal(size=(5, 1000))
    columns[3] *= columns[0]
    columns[4] += np.cos(4 * columns[1])
    assert Sample.of(columns).screen.groups == [[0, 3], [1, 4], [2]]


@given(generators, st.integers(20, 300), st.floats(0.05, 1.5))
def test_slopes(rng, n, width):
    column = rng.normal(size=n)
    positions = column / width
    cells = np.arange(-120, 121)
    counts = np.maximum(1 - np.abs(positions[:, None] - cells), 0).sum(axis=0)
    steps = -np.diff(np.log(np.convolve(counts, [1, 2, 1], "same") + 2)) / width
    slopes, _ = score_function(column[None], width)
    assert np.allclose(slopes[0], np.interp(positions, cells[1:] - 0.5, steps))


def test_slopes_of_known_densities(rng):
    columns = np.array([rng.normal(size=200_000), rng.logistic(size=200_000)])
    slopes, curvatures = score_function(columns, 0.2)
    truth = np.array([columns[0], np.tanh(columns[1] / 2)])
    assert np.abs(slopes - truth).mean() < 0.04
    assert curvatures == pytest.approx([1, 1 / 3], rel=0.05)


@given(generators, st.integers(2, 12))
def test_places_and_curves(rng, count):
    values, target, weights = rng.normal(size=400), rng.normal(size=400), rng.random(400)
    knots = np.quantile(values, np.linspace(0, 1, count))
    places, even = np.empty(400), np.linspace(0, 1, count)
    locate(values, knots, places)
    assert np.allclose(places, np.interp(values, knots, even))
    hats = np.array([np.interp(places, even, peak) for peak in np.eye(count)]).T
    heights = np.linalg.solve(hats.T * weights @ hats, hats.T * weights @ target)
    assert np.allclose(opposing_curve(places, count, target, weights, True), -heights, atol=1e-6)
    assert len(opposing_curve(places, count, target + 5 * places, weights, False)) == count
    rest = target - hats @ heights
    assert len(opposing_curve(places, count, rest, weights, False)) == 0
    add_curve(places, heights, rest)
    assert np.allclose(rest, target)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_scores(rng, scale):
    residual, log_scale = scale * rng.normal(size=500), rng.normal(size=500) / 3
    out, scores = np.empty((2, 500))
    unit = _scale_scores(residual, log_scale, 1.0, out, scores)
    assert np.allclose(out / scale, residual * np.exp(-log_scale) / scale)
    size = np.abs(out * unit)
    assert 0.5 < np.median(size) < 1
    assert np.allclose(scores, 5.4 * (1 / (1 + size) - np.mean(1 / (1 + size))))


@pytest.mark.parametrize("d", [2, 5, 12])
def test_independent_ranks_have_no_total_correlation(rng, d):
    samples = map(Sample.of, rng.random((30, d, 1000)))
    found = [total_correlation(sample.ranks, np.arange(d), 4).mean() for sample in samples]
    assert np.mean(found) == pytest.approx(0, abs=0.025)


@pytest.mark.parametrize(("n", "d"), [(300, 2), (1000, 3), (1000, 7)])
def test_strong_dependence_is_extrapolated_from_the_nearest_neighbour(rng, n, d):
    ranks = Sample.of(rng.normal(size=n) + 0.01 * rng.normal(size=(d, n))).ranks
    distances = np.sort(np.abs(ranks[:, :, None] - ranks[:, None]).max(axis=0))

    def local(k):
        radii = distances[:, k] - 0.25
        sides = np.minimum(radii, ranks + 0.25) + np.minimum(radii, n - 0.75 - ranks)
        return digamma(k) - digamma(n) - np.log(sides / (n - 0.5)).sum(axis=0)

    found = total_correlation(ranks, np.arange(d), 4)
    assert np.allclose(found, local(4) + 4 / 3 * (local(1) - local(4)))

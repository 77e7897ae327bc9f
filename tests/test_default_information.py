"""The default method on laws with known information. Tolerances are about three deviations."""

import numpy as np
import pytest
from scipy.special import digamma, ndtri
from scipy.stats import qmc

from fastknn import mutual_information, total_correlation
from fastknn.estimators.adaptive.information.regression import Design
from fastknn.estimators.adaptive.information.scores import normal_scores, score_column
from fastknn.numerics.columns import sort_column
from fastknn.search.sorting import sort_with_order

ISHIGAMI = [0.384, 0.495, 0.243, 0.0]


def pairs(rng, d, rho, n=2000):
    x, noise = rng.normal(size=(2, n, d))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def average(estimate, draws=12):
    return np.mean([estimate() for _ in range(draws)], axis=0)


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


@pytest.mark.parametrize(("d", "rho"), [(1, 0.3), (1, 0.999), (3, 0.9), (5, 0.9)])
@pytest.mark.parametrize("warp", [np.asarray, np.exp])
def test_gaussians(rng, d, rho, warp):
    value = average(lambda: mutual_information(*map(warp, pairs(rng, d, rho))))
    assert value == pytest.approx(-d / 2 * np.log(1 - rho**2), abs=0.05)


def test_independent_blocks_with_inner_structure(rng):
    def curve():
        t = rng.normal(size=2000)
        return np.c_[t, np.sin(2 * t), t * t] + 0.02 * rng.normal(size=(2000, 3))

    assert abs(average(lambda: mutual_information(curve(), curve()))) < 0.02


@pytest.mark.parametrize("width", [1, 3, 5])
def test_conditional_gaussians(rng, width):
    def estimate():
        z = rng.normal(size=(2000, width)).cumsum(axis=1)
        x, y = pairs(rng, 1, 0.7)
        return mutual_information(x[:, 0] + z.sum(1), y[:, 0] - z[:, -1], given=z)

    assert average(estimate) == pytest.approx(-np.log(0.51) / 2, abs=0.03)


def test_a_curved_common_cause_is_taken_out(rng):
    z, noise = rng.normal(size=(2000, 3)), 0.3 * rng.normal(size=(2, 2000))
    x, y = np.sin(2 * z).sum(1) + noise
    assert (
        abs(mutual_information(x, y, given=z))
        < 0.05
        < mutual_information(x, y, given=z, method="ksg")
    )


@pytest.mark.parametrize("frequency", [3, 10, 30])
def test_oscillations_are_no_worse_than_by_ksg(rng, frequency):
    x = rng.uniform(-1, 1, (2000, 2))
    y = np.sin(frequency * x) + 0.2 * rng.normal(size=x.shape)
    assert mutual_information(x, y, method="ksg") - 0.05 < mutual_information(x, y) < 2.5


@pytest.mark.parametrize(("d", "clusters"), [(2, 4), (3, 3), (5, 10)])
def test_shared_clusters_are_not_overestimated(rng, d, clusters):
    centers = 6 * rng.normal(size=(clusters, 2 * d))
    table = centers[rng.integers(clusters, size=2000)] + 0.2 * rng.normal(size=(2000, 2 * d))
    value = mutual_information(table[:, :d], table[:, d:])
    assert value == pytest.approx(np.log(clusters), abs=0.06)


def test_symmetric_and_free_of_units(rng):
    x = rng.normal(size=(1500, 2))
    y = x.prod(axis=1) + x[:, 0] + rng.normal(size=1500)
    value = mutual_information(x, y)
    assert mutual_information(y, x) == pytest.approx(value, abs=1e-9)
    assert mutual_information(x * [1e-300, 1e300], y - 1e3) == pytest.approx(value, abs=1e-3)


def test_ishigami(rng):
    x = rng.uniform(-np.pi, np.pi, (20_000, 4))
    y = ishigami(x)
    values = np.array([mutual_information(column, y) for column in x.T])
    assert (abs(values - ISHIGAMI) < [0.03, 0.03, 0.03, 0.015]).all()
    y[7] = 1e10
    np.testing.assert_allclose([mutual_information(column, y) for column in x.T], values, atol=0.01)


@pytest.mark.parametrize("design", [qmc.Sobol, qmc.LatinHypercube])
def test_designs_are_not_biased(design):
    values = [mutual_information(*design(2, seed=seed).random(2048).T) for seed in range(8)]
    assert abs(np.mean(values)) < 0.02


def test_linear_model_singles_and_pairs(rng):
    slopes, x = np.array([3, 2, 0.3]), rng.normal(size=(5000, 3))
    y, shares = np.exp(x @ slopes), slopes**2 / (slopes**2).sum()
    for group in ([0], [1], [2], [0, 1], [0, 2]):
        expected = -np.log(1 - shares[group].sum()) / 2
        assert mutual_information(x[:, group], y) == pytest.approx(expected, abs=0.05)


def test_columns_that_repeat_others_add_nothing(rng):
    x, y = pairs(rng, 1, 0.8)
    doubled = np.c_[x, 2 * x + 1]
    assert mutual_information(doubled, y) == pytest.approx(mutual_information(x, y), abs=0.04)
    assert mutual_information(x, y, given=3 * x) == 0
    assert total_correlation(np.c_[doubled, y]) == np.inf


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_the_cut_of_an_angle_does_not_matter(rng, method):
    x = rng.uniform(0, 2 * np.pi, 3000)
    y = x + 0.3 * rng.normal(size=3000)
    expected = np.log(2 * np.pi) - np.log(2 * np.pi * np.e * 0.09) / 2
    for shift in (0, 2, -40):
        value = mutual_information(x + shift, y, period=2 * np.pi, method=method)
        assert value == pytest.approx(expected, abs=0.06)


@pytest.mark.filterwarnings("ignore:.*lower bound")
@pytest.mark.parametrize("n", [10, 30, 100])
def test_small_samples_are_sane(rng, n):
    values = [mutual_information(*rng.normal(size=(2, n, 2))) for _ in range(100)]
    assert abs(np.mean(values)) < 0.04 and np.abs(values).max() < 1


def test_stderr_matches_the_spread(rng):
    results = [mutual_information(*pairs(rng, 2, 0.7, 500), full_output=True) for _ in range(100)]
    ratio = np.mean([r.stderr for r in results]) / np.std([r.value for r in results])
    assert 0.8 < ratio < 1.5


@pytest.mark.parametrize("n", [5, 77, 1000])
def test_scores_equal_their_twin(rng, n):
    values = rng.gamma(2, size=n)
    axis, ranks, log_slopes = normal_scores(*sort_with_order(values))
    np.testing.assert_array_equal(ranks, values.argsort().argsort())
    quantiles, ordered = ndtri((np.arange(n) + 0.5) / n), np.sort(values)
    np.testing.assert_allclose(axis.values, quantiles[ranks], rtol=1e-7)
    reach = np.clip(np.minimum(ranks, n - 1 - ranks) // 3, 1, 1 + int(n**0.5 / 2))
    low, high = np.maximum(ranks - reach, 0), np.minimum(ranks + reach, n - 1)
    slopes = (ordered[high] - ordered[low]) / (quantiles[high] - quantiles[low]) * (high - low)
    np.testing.assert_allclose(log_slopes, np.log(slopes) - digamma(high - low), atol=0.007)


@pytest.mark.parametrize("n", [300, 5000])
def test_a_fit_is_least_squares_on_the_terms_it_chose(rng, n):
    x = rng.uniform(-1, 1, (3, n))
    y = np.sin(4 * x[0]) + x[1] ** 2 + 0.1 * rng.normal(size=n)
    columns = [score_column(sort_column(values)) for values in x]
    design, predictors = Design(columns, None, 1), np.arange(3)
    fit = design.fit(y[design.rows], predictors)
    assert fit.weights[:2].any(axis=1).all() and fit.terms == np.count_nonzero(fit.weights)

    terms = []
    for column in columns:
        polynomials = np.polynomial.chebyshev.chebvander((2 * column.ranks + 1) / n - 1, 9).T[1:]
        scores = column.score_axis.values
        terms += [column.axis.values, scores, scores**2, *polynomials, 0 * scores]
    basis = np.c_[np.array(terms)[fit.weights.ravel() != 0].T, np.ones(n)]
    expected = basis @ np.linalg.lstsq(basis[design.rows], y[design.rows])[0]
    assert np.ptp(design.predict(fit, predictors) - expected) < 1e-8
    assert fit.variance * fit.unexplained == pytest.approx((y - expected)[design.rows].var())

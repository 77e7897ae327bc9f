"""The default method on laws with known information. Tolerances are about three deviations."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtri
from scipy.stats import qmc

from benchmarks.information import CASES, WIDE_CASES, gaussian, noisy, shared_clusters, sines
from fastknn import conditional_entropy, entropy, mutual_information, total_correlation
from fastknn.estimators.adaptive.information.residuals import Regression
from fastknn.estimators.adaptive.information.scores import normal_scores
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
    centers = 3.0 * np.array([rng.permutation(clusters) for _ in range(2 * d)]).T
    table = centers[rng.integers(clusters, size=2000)] + 0.2 * rng.normal(size=(2000, 2 * d))
    value = mutual_information(table[:, :d], table[:, d:])
    assert value == pytest.approx(np.log(clusters), abs=0.06)


def test_symmetric_and_free_of_units(rng):
    x = rng.normal(size=(1500, 2))
    y = x.prod(axis=1) + x[:, 0] + rng.normal(size=1500)
    value = mutual_information(x, y)
    assert mutual_information(y, x) == pytest.approx(value, abs=1e-9)
    assert mutual_information(x * [1e-300, 1e300], y - 1e3) == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize("name", [name for name in WIDE_CASES if "null" not in name])
def test_wide_variables(rng, name):
    case, n = WIDE_CASES[name]
    x, y, given, truth = case(rng, n)
    assert mutual_information(x, y, given=given) == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("case", [gaussian(3, 0.8), sines(1, 12), shared_clusters(8, 3)])
def test_columns_of_noise_lose_little(rng, case):
    x, y, _, _ = noisy(case, 20, 20)(rng, 2000)
    alone = mutual_information(x[:, :-20], y[:, :-20])
    assert mutual_information(x[:, ::-1], y) == pytest.approx(alone, abs=0.05)


def test_many_weak_common_causes_are_taken_out(rng):
    z = rng.normal(size=(3000, 80))
    x, y = z.sum(axis=1) / 9 + rng.normal(size=(2, 3000))
    assert abs(mutual_information(x, y, given=z)) < 0.04


def test_common_causes_that_interact_are_taken_out(rng):
    z = rng.normal(size=(3000, 4))
    x, y = 2 * z[:, 0] * z[:, 1] + z[:, 2] * z[:, 3] + 0.5 * rng.normal(size=(2, 3000))
    assert abs(mutual_information(x, y, given=z)) < 0.05


def test_a_twist_is_learned(rng):
    x, y, _, truth = CASES["spiral 3+3"](rng, 5000)
    result = mutual_information(x, y, full_output=True)
    assert abs(result.value - truth) < min(0.12, result.bias + 2 * result.stderr)


def test_clusters_with_dependence_inside(rng):
    x, y, _, inside = gaussian(5, 0.7)(rng, 2000)
    table = 6 * rng.normal(size=(4, 10))[rng.integers(4, size=2000)] + 0.2 * np.c_[x, y]
    value = mutual_information(table[:, :5], table[:, 5:])
    assert value == pytest.approx(np.log(4) + inside, rel=0.12)


def test_heavy_tails_share_nothing(rng):
    values = [mutual_information(*np.exp(3 * rng.normal(size=(2, 100, 5)))) for _ in range(40)]
    assert abs(np.mean(values)) < 0.03 and np.abs(values).max() < 0.2
    for d in 30, 100:
        assert abs(total_correlation(np.exp(3 * rng.normal(size=(1000, d))))) < 0.1


def test_the_measures_agree(rng):
    x = rng.gamma(3, size=(3000, 4)).cumsum(axis=1)
    assert total_correlation(x) == pytest.approx(sum(map(entropy, x.T)) - entropy(x), abs=0.01)
    chained = entropy(x[:, :3]) + conditional_entropy(x[:, 3], x[:, :3])
    assert chained == pytest.approx(entropy(x), abs=0.06)


def test_a_function_of_many_columns_is_flagged(rng):
    x = rng.uniform(-1, 1, (4000, 20))
    with pytest.warns(UserWarning, match="lower bound"):
        mutual_information(x, np.abs(x).max(axis=1))


@pytest.mark.parametrize("width", [3, 5])
def test_a_deterministic_model_is_flagged_and_a_noisy_one_is_not(rng, width):
    x = rng.uniform(-np.pi, np.pi, (4000, width))
    y = ishigami(x) + x[:, 3:].prod(axis=1)
    with pytest.warns(UserWarning, match="lower bound"):
        mutual_information(x[:, 0], y, given=x[:, 1:])
    noisy = y + 2 * rng.normal(size=len(y))
    assert mutual_information(x[:, 0], noisy, given=x[:, 1:], full_output=True).bias < 0.2


def test_bias_is_small_where_all_is_resolved(rng):
    for name in "gaussian 1+1", "gaussian 3+3", "8 shared clusters 3+3", "given 1", "sine":
        samples = (CASES[name](rng, 2000) for _ in range(5))
        results = [mutual_information(x, y, given=z, full_output=True) for x, y, z, _ in samples]
        assert np.median([result.bias for result in results]) < 0.05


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


@pytest.mark.parametrize("n", [15, 77, 1000])
def test_scores_equal_their_twin(rng, n):
    values = rng.gamma(2, size=n)
    axis, ranks, log_slopes = normal_scores(*sort_with_order(values))
    np.testing.assert_array_equal(ranks, values.argsort().argsort())
    np.testing.assert_allclose(axis.values, stats.zscore(ndtri((ranks + 0.5) / n)), atol=1e-6)
    # A change of variables: the slopes carry the normal law's entropy to the column's.
    assert log_slopes.mean() + stats.norm.entropy() == pytest.approx(entropy(values))


@pytest.mark.parametrize("n", [1000, 20_000])
def test_a_fit_recovers_location_and_scale(rng, n):
    x, noise = rng.uniform(-1, 1, (3, n)), rng.normal(size=n)
    y = np.sin(4 * x[0]) + x[1] ** 2 + 0.1 * np.exp(x[2]) * noise
    fit = Regression(None, 1).fit(y, [sort_column(values) for values in x])
    assert np.corrcoef(fit.left, noise)[0, 1] > 0.9 < np.corrcoef(fit.log_scales, x[2])[0, 1]
    assert Regression(None, 1).fit(x[0] - 2 * x[1], [sort_column(values) for values in x]) is None


@pytest.mark.parametrize("link", [0, 1])
def test_a_condition_that_acts_by_a_fast_wave(rng, link):
    z, e, f = rng.normal(size=(3, 4000))
    x, y = np.sin(60 * z) + 0.3 * e, np.sin(60 * z) + 0.3 * (f + link * e)
    assert mutual_information(x, y, given=z) == pytest.approx(np.log1p(link) / 2, abs=0.07)


def test_plain_neighbours_do_not_win_by_what_the_condition_explains(rng):
    samples = (CASES["given a fast wave, null"](rng, 2000) for _ in range(5))
    assert np.mean([mutual_information(x, y, given=z) for x, y, z, _ in samples]) < 0.13

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

from benchmarks.levels import NULLS, rejection_rate, series
from fastknn import independence_test, mutual_information
from fastknn.analysis.independence import null
from fastknn.analysis.independence.surrogates import Shifts, matched_ends, shuffles
from fastknn.estimators.classical.resampled import resampled_ksg, sorted_lists


def naive_ksg(x, y, z, k):
    def distances(*blocks):
        columns = np.concatenate(blocks)
        gaps = np.abs(columns[:, :, None] - columns[:, None]).max(axis=0, initial=0)
        np.fill_diagonal(gaps, np.inf)
        return gaps

    radii = np.sort(distances(x, y, z))[:, [k - 1]]
    n_xz, n_yz, n_z = ((distances(*b) < radii).sum(axis=1) for b in [(x, z), (y, z), (z,)])
    n_z = n_z if len(z) else x.shape[1] - 1
    return digamma(k) + np.mean(digamma(n_z + 1) - digamma(n_xz + 1) - digamma(n_yz + 1))


@given(
    n=st.integers(8, 90),
    k=st.integers(1, 7),
    widths=st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(0, 2)),
    count=st.integers(1, 17),
    scale=st.sampled_from([1e-300, 1.0, 1e300]),
    on_lattice=st.booleans(),
)
def test_lanes_equal_their_naive_twin(n, k, widths, count, scale, on_lattice):
    rng = np.random.default_rng(n)
    x, y, z = (rng.normal(size=(d, n)).round(0 if on_lattice else 15) * scale for d in widths)
    trend = rng.normal(size=x.shape) * scale * bool(len(z))
    rows = np.array([rng.permutation(n) for _ in range(count)], np.int32)
    found = resampled_ksg(x, rows, trend, sorted_lists(np.r_[y, z]), sorted_lists(z), k)
    expected = [naive_ksg(x[:, r] + (trend - trend[:, r]), y, z, k) for r in rows]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("method", ["auto", "ksg"])
@pytest.mark.parametrize("case", ["skewed blocks", "curved common cause", "common label"])
def test_large_samples_take_another_way_to_the_same_values(rng, monkeypatch, case, method):
    x, y, z = NULLS[case](rng, 400)
    by_lanes = independence_test(x, y, given=z, n_resamples=20, method=method)
    monkeypatch.setattr(null, "MOST_ROWS", 0)
    by_search = independence_test(x, y, given=z, n_resamples=20, method=method)
    np.testing.assert_allclose(by_search.null_distribution, by_lanes.null_distribution, atol=1e-12)


def test_shuffles_are_uniform_and_start_with_the_data():
    rows = shuffles(np.array([0, 1, 0, 0]), np.empty(0), 3).rows(range(6001))
    assert rows[0].tolist() == [0, 1, 2, 3]
    distinct, counts = np.unique(rows[1:], axis=0, return_counts=True)
    assert len(distinct) == 6 and (distinct[:, 1] == 1).all()
    assert np.abs(counts - 1000).max() < 100


def test_local_shuffles_stay_among_neighbors_of_one_stratum(rng):
    strata, z = np.arange(300) % 3, rng.permutation(100).repeat(3)
    rows = shuffles(strata, z[None] * 1.0, 0).rows(range(1, 50))
    assert (np.sort(rows) == np.arange(300)).all()
    assert (strata[rows] == strata).all()
    assert np.abs(z[rows] - z).max() < 8
    assert np.mean(rows == np.arange(300)) < 0.25


def test_a_short_series_uses_each_shift_once(rng):
    assert sorted(Shifts(9, 0).rows(range(9))[:, 0]) == list(range(9))
    result = independence_test(*rng.normal(size=(2, 50)), surrogates="shift")
    assert len(result.null_distribution) == 49


@pytest.mark.parametrize("method", ["auto", "ksg", "ksg2", "clipped", "kl"])
@pytest.mark.parametrize("conditional", [False, True])
def test_dependence_is_found_and_measured(rng, method, conditional):
    x, z, noise = rng.normal(size=(3, 400))
    options = {"given": z if conditional else None, "method": method, "base": 2}
    y = 2 * x + z + 0.5 * noise
    result = independence_test(x, y, n_resamples=39, **options)
    assert result.pvalue == 1 / 40
    assert result.information == result.statistic == mutual_information(x, y, **options)


@pytest.mark.parametrize("kind", ["shuffle", "local"])
def test_independent_rows_are_seldom_shifted(rng, kind):
    kinds = [
        independence_test(x, x + y, given=z if kind == "local" else None, n_resamples=1).surrogates
        for x, y, z in rng.normal(size=(100, 3, 400))
    ]
    assert kinds.count(kind) >= 95


def test_the_pvalue_follows_from_the_statistic_and_the_null(rng):
    for _ in range(20):
        x, y, z = NULLS["common cause"](rng, 100)
        result = independence_test(x, y, given=z, n_resamples=99)
        assert result.pvalue == (1 + np.sum(result.null_distribution >= result.statistic)) / 100


@pytest.mark.parametrize("case", ["common cause", "long memory", "bootstrapped", "common label"])
def test_true_nulls_are_seldom_rejected(case):
    assert 0.01 <= rejection_rate(case, 300, runs=200) <= 0.1


@pytest.mark.parametrize(
    "case", ["long memory", "changing volatility", "switching states", "series with common cause"]
)
@pytest.mark.filterwarnings("ignore:.*short for (their|its) memory")
def test_series_are_shifted(rng, case):
    x, y, z = NULLS[case](rng, 1000)
    assert independence_test(x, y, given=z, n_resamples=9).surrogates == "shift"


def test_shifts_find_coupled_series(rng):
    x, noise = series(rng, 2000, 2, 0.9)
    result = independence_test(x, x + noise, n_resamples=99)
    assert (result.surrogates, result.pvalue) == ("shift", 0.01)


def test_a_sorted_table_is_no_series(rng):
    x = np.linspace(0, 30, 500)
    result = independence_test(x, np.sin(x) + 0.3 * rng.normal(size=500), n_resamples=99)
    assert (result.surrogates, result.pvalue) == ("shuffle", 0.01)


def test_labels_are_counted(rng):
    x = rng.random(2000) < 0.5
    y = pd.Series(np.where(rng.random(2000) < 0.42 + 0.16 * x, "yes", "no"))
    assert independence_test(x, y, n_resamples=199).pvalue == 1 / 200


def test_nothing_to_share_gives_one(rng):
    x, z = rng.normal(size=(2, 200))
    for first, condition in (np.ones(200), None), (2 * z, z):
        result = independence_test(first, x + z, given=condition, n_resamples=19)
        assert (result.statistic, result.pvalue) == (0, 1)


def test_missing_values_and_seeds(rng):
    x, y = rng.normal(size=(2, 200))
    x[:5] = np.nan
    result = independence_test(x, y, nan_policy="omit", n_resamples=30)
    same, other = (independence_test(x[5:], y[5:], n_resamples=30, rng=seed) for seed in (None, 1))
    assert result.notes == ("left out 5 rows with missing values",)
    assert (result.null_distribution == same.null_distribution).all()
    assert (result.null_distribution != other.null_distribution).all()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"n_resamples": 0}, "n_resamples must be at least 1"),
        ({"surrogates": "phase"}, "surrogates must be one of"),
        ({"surrogates": "local"}, "needs `given`"),
        ({"surrogates": "shuffle", "given": np.arange(50)}, "use 'local'"),
        ({"given": np.ones((2, 50, 1))}, "one sample at a time"),
        ({"executor": 4}, "concurrent.futures.Executor"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        independence_test(*rng.normal(size=(2, 50)), **options)


@pytest.mark.parametrize("cycle", [2, 12])
@pytest.mark.parametrize("memory", [0, 0.9])
def test_a_repeating_design_has_power(rng, cycle, memory):
    x = np.arange(480) % cycle
    y = np.cos(2 * np.pi * x / cycle) + 0.3 * series(rng, 480, 1, memory)[0]
    assert independence_test(x, y).pvalue == 0.001


@pytest.mark.parametrize(
    "case",
    [
        "clock beside a series",
        "clock alone",
        "equal groups",
        "unequal groups",
        "low passed given the past",
    ],
)
def test_layouts_are_no_dependence(case):
    assert rejection_rate(case, 500, runs=40) <= 0.2


@pytest.mark.parametrize("case", ["closely the largest", "norm of causes", "largest of six"])
def test_joint_causes_are_no_dependence(case):
    assert rejection_rate(case, 300, runs=10) <= 0.2


def test_the_information_is_always_the_measure(rng):
    x, y = series(rng, 2000, 2, 0.95)
    for options in {}, {"thin": 3}, {"weights": rng.random(2000)}, {"given": np.roll(y, 1)}:
        result = independence_test(x, y, n_resamples=9, **options)
        assert result.information == mutual_information(x, y, **options)


def test_a_doubtful_pvalue_comes_with_a_warning(rng):
    walks = rng.normal(0.5, 1, (2, 500)).cumsum(axis=1)
    with pytest.warns(UserWarning, match="short for their memory"):
        independence_test(*walks, n_resamples=9)
    z = rng.normal(size=(300, 6))
    x, y = z.max(axis=1) + 0.001 * rng.normal(size=(2, 300))
    for method, message in ("auto", "more closely than"), ("ksg", "a sum of curves misses"):
        with pytest.warns(UserWarning, match=message):
            independence_test(x, y, given=z, n_resamples=9, method=method)


def test_ends_are_matched_in_value_and_direction():
    wave = np.sin(np.arange(400) * 2 * np.pi / 45)
    rows = matched_ends([np.arange(400.0)[None], wave[None]])
    assert len(rows) == 360


@pytest.mark.parametrize("shared", ["between", "within"])
def test_dependence_in_grouped_rows_is_found(rng, shared):
    means, noise = rng.normal(size=(2, 50)).repeat(10, axis=1), rng.normal(size=(2, 500))
    part = means if shared == "between" else noise
    part[1] = part[0] + 0.3 * part[1]
    result = independence_test(*(means + 0.1 * noise), n_resamples=99)
    assert result.pvalue == 0.01
    assert ("50 groups" in "".join(result.notes)) == (shared == "between")


@pytest.mark.parametrize("noise", [0, 0.003, 0.03, 0.3])
def test_a_curve_of_sorted_draws_is_found(rng, noise):
    xs = np.sort(rng.uniform(0, 30, (10, 500)))
    ys = np.sin(xs) + noise * rng.normal(size=xs.shape)
    pvalues = [independence_test(x, y, n_resamples=99).pvalue for x, y in zip(xs, ys, strict=True)]
    assert pvalues.count(0.01) >= 9  # the noise passes for memory in about one sample of 250


def test_dependence_beside_a_joint_cause_is_found(rng):
    z, (e, f) = rng.normal(size=(500, 3)), 0.1 * rng.normal(size=(2, 500))
    x, y = z.max(axis=1) + e, z.max(axis=1) + e + f
    assert independence_test(x, y, given=z, n_resamples=99).pvalue == 0.01


def test_spread_ties_in_given_are_not_shared(rng):
    z = rng.normal(size=500).round(1)
    x, y = z + 0.01 * rng.normal(size=(2, 500))
    assert abs(independence_test(x, y, given=z, n_resamples=99).statistic) < 0.06

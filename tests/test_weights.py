"""Weighted rows, and copied rows, which take the same path."""

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastknn
from fastknn import entropy, mutual_information
from fastknn.rows import weights as kernels
from tests.test_entropy import GAUSSIAN

MEASURES = {
    "entropy": lambda t, **o: entropy(t, **o),
    "clipped": lambda t, **o: entropy(t, method="clipped", **o),
    "information": lambda t, **o: mutual_information(t[:, 0], t[:, 1], **o),
    "ksg": lambda t, **o: mutual_information(t[:, 0], t[:, 1], method="ksg", **o),
    "conditional": lambda t, **o: fastknn.conditional_entropy(t[:, 0], t[:, 1], **o),
    "total": lambda t, **o: fastknn.total_correlation(t, **o),
    "renyi": lambda t, **o: fastknn.renyi_entropy(t, 2, **o),
    "tsallis": lambda t, **o: fastknn.tsallis_entropy(t, 2, **o),
    "pairwise": lambda t, **o: fastknn.pairwise_mi(t, **o)[0, 1],
    "sensitivity": lambda t, **o: fastknn.sensitivity(t[:, :1], t[:, 1], **o).single[0],
}
# Two standard normals, weighted by exp(−(x − y)² / 2), have variance 2/3 and correlation 1/2.
SHARED, JOINT = -np.log(0.75) / 2, 2 * GAUSSIAN - np.log(3) / 2
TRUTHS = dict.fromkeys(MEASURES, SHARED) | {
    "entropy": JOINT,
    "clipped": JOINT,
    "conditional": GAUSSIAN + np.log(0.5) / 2,
    "renyi": JOINT - 1 + np.log(2),
    "tsallis": 1 - np.exp(1 - JOINT) / 2,
}
every_measure = pytest.mark.parametrize("measure", MEASURES)


@every_measure
def test_a_measure_is_that_of_the_weighted_law(rng, measure):
    table = rng.normal(size=(100_000, 2))
    weights = np.exp(-np.square(table @ [1, -1]) / 2)
    assert MEASURES[measure](table, weights=weights) == pytest.approx(TRUTHS[measure], abs=0.03)


@every_measure
def test_equal_zero_and_whole_weights(rng, measure):
    table, estimate = rng.normal(size=(800, 2)).cumsum(axis=1), MEASURES[measure]
    assert estimate(table, weights=np.full(800, 0.3)) == estimate(table)
    counts = rng.poisson(1.5, 800)
    assert estimate(table, weights=counts > 0) == estimate(table[counts > 0])
    copied = estimate(table.repeat(counts, axis=0))
    for scale in 1, 2.0**-900, 2.0**900:
        assert estimate(table, weights=scale * counts) == pytest.approx(copied, abs=1e-9)


def test_importance_weights_in_ten_columns(rng):
    x = rng.normal(size=(20_000, 10)) * 1.5**0.5
    weights = np.exp(-np.square(x).sum(axis=1) / 6)
    found = entropy(x, weights=weights, full_output=True)
    assert found.value == pytest.approx(10 * GAUSSIAN, abs=0.1)
    assert np.average(found.local, weights=weights) == pytest.approx(found.value)


def test_nested_sampling(rng):
    d, live = 15, 2000
    shrinkage = np.arange(1, 75 * live) / live
    radii = np.exp(-rng.exponential(size=len(shrinkage)).cumsum() / live / d)
    directions = rng.normal(size=(len(radii), d))
    x = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    weights = np.exp(-np.square(radii / 0.02) / 2 - shrinkage)
    assert entropy(x, weights=weights) == pytest.approx(d * (GAUSSIAN + np.log(0.02)), abs=0.1)


def test_weights_that_say_nothing_of_the_rows(rng):
    x, weights = rng.normal(size=(20_000, 4)), rng.lognormal(size=20_000)
    assert entropy(x, weights=weights) == pytest.approx(4 * GAUSSIAN, abs=0.06)
    assert abs(mutual_information(x[:, :2], x[:, 2:], weights=weights)) < 0.03


def test_the_standard_error_is_that_of_the_effective_rows(rng):
    draws = [(rng.normal(size=(1000, 2)), rng.lognormal(size=1000)) for _ in range(100)]
    found = [entropy(x, weights=w, full_output=True) for x, w in draws]
    assert 0.75 < np.mean([e.stderr for e in found]) / np.std([e.value for e in found]) < 1.4


def test_two_samples_take_a_pair(rng):
    x, y = rng.normal(size=(2, 30_000))
    narrow = np.exp(-(x**2) / 2)  # halves the variance
    expected = (np.log(2) - 0.5) / 2
    assert fastknn.kl_divergence(x, y, weights=(narrow, None)) == pytest.approx(expected, abs=0.03)
    both = narrow, np.exp(-(y**2) / 2)
    found = fastknn.cross_entropy(x, y, weights=both)
    assert found == pytest.approx(GAUSSIAN - np.log(2) / 2, abs=0.03)
    with pytest.raises(ValueError, match="must be a pair"):
        fastknn.kl_divergence(x, y, weights=narrow)


def test_a_test_is_of_the_weighted_law(rng):
    x, y = rng.normal(size=(2, 1500))
    weights = np.exp(-2 * (x - y) ** 2)
    assert fastknn.independence_test(x, y, weights=weights, n_resamples=99).pvalue == 0.01


def test_a_batch_shares_its_weights_or_has_its_own(rng):
    frames, weights = rng.normal(size=(3, 300, 2)), rng.random((3, 300))
    for given, each in (weights, weights), (weights[0], [weights[0]] * 3):
        expected = [entropy(x, weights=w) for x, w in zip(frames, each, strict=True)]
        assert entropy(frames, weights=given).tolist() == expected


def test_rows_of_weight_zero_may_hold_anything(rng):
    x, weights = rng.normal(size=300), rng.random(300)
    x[7], weights[7] = np.nan, 0
    found = entropy(x, weights=weights, full_output=True)
    assert (found.n, found.notes) == (299, ("left out 1 rows of weight 0",))
    assert np.isnan(found.local[7])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[1, 1, -2, np.ones(97)], "negative value in row 2.*logarithms"),
        (np.r_[np.nan, np.ones(99)], "missing value"),
        (np.r_[np.inf, np.ones(99)], "infinite value"),
        (np.zeros(100), "all zero"),
        (np.ones(99), "each of the 100 rows"),
        (np.r_[1e9, np.ones(99)], "too few effective rows"),
        (pd.Series(np.arange(100.0))[::-1], "different orders"),
    ],
)
def test_bad_weights_are_named(rng, weights, message):
    with pytest.raises(ValueError, match=message):
        entropy(pd.Series(rng.normal(size=100)), weights=weights)


def weighted(x, weights):
    return (
        entropy(x, method="kl", weights=weights, thin=2),
        mutual_information(x[:, 0], x[:, 1], method="ksg", weights=weights),
    )


def test_compiled_code_gives_the_same_bits(rng):
    x, weights, compiled = (
        rng.normal(size=(900, 2)),
        rng.exponential(size=900),
        numba.njit(weighted),
    )
    weights[::7] = 0
    assert compiled(x, weights) == weighted(x, weights)
    for bad in -weights, weights[1:], 0 * weights:
        assert np.isnan(compiled(x, bad)).all()


@pytest.mark.parametrize("spread", [0.05, 0.5, 1.5])
def test_the_cap_is_the_lowest_whose_divergence_is_harmless(rng, spread):
    weights = rng.lognormal(0, spread, 5000)

    def is_harmless(cap):
        true, capped = (
            weights / weights.sum(),
            np.minimum(weights, cap) / np.minimum(weights, cap).sum(),
        )
        rows = np.minimum(weights / cap, 1).sum()
        return np.sum(true * np.log(true / capped)) <= 0.005 + 0.25 / np.sqrt(rows)

    histogram = kernels.weight_histogram(weights, weights.max())
    cap, _ = kernels.plan_draws(histogram, weights.min(), weights.max(), 8)
    assert is_harmless(cap) and (
        cap == pytest.approx(weights.min()) or not is_harmless(cap / 2**0.125)
    )


def test_rows_are_accepted_in_proportion_to_their_weights(rng):
    weights = rng.choice([0.1, 0.25, 0.6, 3], 40_000)
    accepted = kernels.accept(weights, 1.0, 4, 5)
    assert (accepted[:, weights == 0.25].sum(axis=0) == 1).all()
    for weight in np.unique(weights):
        assert_allclose(accepted[:, weights == weight].mean(axis=1), min(weight, 1), atol=0.02)

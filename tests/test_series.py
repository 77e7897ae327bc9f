"""Rows that follow each other in time, and rows that only look as if they did."""

import numba
import numpy as np
import pytest
from scipy.signal import butter, filtfilt, lfilter

import fastknn
from fastknn import entropy, mutual_information, transfer_entropy
from fastknn.rows import series
from tests.test_entropy import GAUSSIAN


def autoregression(rng, n, d, phi):
    noise = rng.normal(size=(n, d)) * np.sqrt(1 - phi**2)
    noise[0] = rng.normal(size=d)
    return lfilter([1], [1, -phi], noise, axis=0)


def metropolis(rng, n, d):
    chain, steps = [rng.normal(size=d)], 2.38 / d**0.5 * rng.normal(size=(n, d))
    for step, threshold in zip(steps, -2 * np.log(rng.random(n)), strict=True):
        x, y = chain[-1], chain[-1] + step
        chain.append(y if y @ y - x @ x < threshold else x)
    return np.array(chain)


def walkers(rng, count):
    return autoregression(rng, 40_000 // count, 10 * count, 0.95).reshape(-1, count, 10)


TRAJECTORIES = {
    "ten columns": lambda rng: autoregression(rng, 40_000, 10, 0.98),
    "thirty columns": lambda rng: autoregression(rng, 40_000, 30, 0.95),
    "rounded": lambda rng: autoregression(rng, 30_000, 6, 0.98).round(1),
    "rejected steps": lambda rng: metropolis(rng, 80_000, 20),
    "interleaved chains": lambda rng: walkers(rng, 32).reshape(-1, 10),
    "many interleaved chains": lambda rng: walkers(rng, 250).reshape(-1, 10),
    "joined chains": lambda rng: walkers(rng, 32).swapaxes(0, 1).reshape(-1, 10),
}


@pytest.mark.parametrize("kind", TRAJECTORIES)
def test_a_trajectory_has_the_entropy_of_its_stationary_law(rng, kind):
    x = TRAJECTORIES[kind](rng)
    found = entropy(x, full_output=True)
    assert found.value == pytest.approx(x.shape[1] * GAUSSIAN, abs=0.3)
    assert "thinned into strands" in " ".join(found.notes)
    assert np.nanmean(found.local) == pytest.approx(found.value, abs=0.01)


def test_independent_series_share_nothing(rng):
    x, y = np.split(autoregression(rng, 40_000, 6, 0.99), 2, axis=1)
    assert abs(mutual_information(x, y)) < 0.05
    assert abs(fastknn.total_correlation(np.c_[x, y])) < 0.05
    assert abs(fastknn.sensitivity(x, y, order=1).single).max() < 0.05
    assert fastknn.pairwise_mi(x, y)[0] == mutual_information(x[:, 0], y)


def test_coupled_series_keep_their_information(rng):
    x, noise = np.split(autoregression(rng, 40_000, 6, 0.95), 2, axis=1)
    assert mutual_information(x, x + noise) == pytest.approx(1.5 * np.log(2), abs=0.1)


@pytest.mark.parametrize(
    ("band", "history"), [((0.04,), 1), ((0.04,), 3), (([0.1, 0.2], "band"), 6)]
)
def test_filtered_noises_transfer_nothing(rng, band, history):
    x, y = filtfilt(*butter(4, *band), rng.normal(size=(2, 8000)))
    assert abs(transfer_entropy(x, y, history=history, source_history=history)) < 0.05


def test_intervals_allow_for_the_memory(rng):
    found = [entropy(autoregression(rng, 3000, 3, 0.9), full_output=True) for _ in range(60)]
    assert np.mean([abs(e.value - 3 * GAUSSIAN) < 1.96 * e.stderr for e in found]) >= 0.85


@pytest.mark.parametrize("method", ["auto", "clipped"])
def test_thin_averages_the_strands(rng, method):
    x = autoregression(rng, 1500, 2, 0.9)
    strands = [entropy(x[start::5], method=method, thin=1) for start in range(5)]
    assert entropy(x, method=method, thin=5) == pytest.approx(np.mean(strands), abs=1e-12)
    with pytest.raises(ValueError, match="too few effective rows"):
        entropy(x, method=method, thin=400)


def test_a_named_method_is_not_thinned(rng):
    x = autoregression(rng, 3000, 6, 0.98)
    assert entropy(x, method="kl") == entropy(x, method="kl", thin=1)


def test_a_strand_visits_every_season(rng):
    season = 2 * np.sin(np.arange(24_000)[:, None] * np.pi / 12 + np.arange(4))
    step = series.find_memory(autoregression(rng, 24_000, 4, 0.97) + season).step
    assert step == 1 or np.gcd(step, 24) <= 2


@pytest.mark.filterwarnings("ignore:.*resolve")
@pytest.mark.parametrize("d", [1, 3, 10])
def test_random_walks_get_a_warning(rng, d):
    x, y = rng.normal(size=(2, 5000, d)).cumsum(axis=1)
    with pytest.warns(UserWarning, match="does not settle"):
        mutual_information(x, y)


def in_groups(rng, size):
    centres = rng.normal(size=(3000 // size, 1, 3))
    return (centres + 0.3 * rng.normal(size=(len(centres), size, 3))).reshape(-1, 3)


def sorted_by(key, d):
    def make(rng):
        x = rng.normal(size=(3000, d))
        return x[np.lexsort(np.atleast_2d(key(x)))]

    return make


ORDERS = {
    "by a column": sorted_by(lambda x: x[:, 1], 3),
    "by its only column": sorted_by(lambda x: -x[:, 0], 1),
    "by a sum": sorted_by(lambda x: x.sum(axis=1), 2),
    "by distance": sorted_by(lambda x: np.square(x).sum(axis=1), 2),
    "by a rare class, then a column": sorted_by(lambda x: [x[:, 0], x[:, 1] > 2], 2),
    "within hidden classes": sorted_by(lambda x: [x[:, 0], np.arange(3000) % 3], 2),
    "by coarse cells": sorted_by(lambda x: np.floor(x).T, 3),
    "by fine cells": sorted_by(lambda x: np.floor(10 * x).T, 2),
    "by cells in six columns": sorted_by(lambda x: np.floor(3 * x).T, 6),
    **{f"in groups of {g}": lambda rng, g=g: in_groups(rng, g) for g in (3, 30, 1000)},
}


@pytest.mark.parametrize("order", ORDERS)
def test_sorted_or_grouped_rows_give_what_they_give_shuffled(rng, order):
    x = ORDERS[order](rng)
    found = entropy(x, full_output=True)
    assert not found.notes
    assert abs(found.value - entropy(rng.permutation(x))) < found.stderr


@pytest.mark.parametrize("lag", [1, 7, 64, 100])
def test_the_lag_is_that_of_the_interleaving(rng, lag):
    chains = autoregression(rng, 500, 3 * lag, 0.9).reshape(-1, 3)
    assert series.serial_lag(np.ascontiguousarray(chains)) == lag


@pytest.mark.parametrize(("lag", "pairs"), [(0, 64), (1, 50), (63, 200), (64, 512), (130, 129)])
def test_packed_products_equal_their_twin(rng, lag, pairs):
    values, words = rng.normal(size=lag + pairs), np.zeros((lag + pairs) // 64 + 2, np.uint64)
    found = _packed_products(values, words, lag, pairs)
    above = values > np.median(values[:: pairs // 9][:9])
    assert found == np.sum(above[:pairs] & above[lag:])


@numba.njit
def _packed_products(values, words, lag, pairs):
    series._pack_signs(values, pairs, words)
    return series._both_set(words, lag, pairs)


def test_drifts_equal_their_twin(rng):
    x = rng.normal(size=(900, 2)).cumsum(axis=0).round()
    for counts, gap in zip(series._drifts(x, 2), (2, 8), strict=False):
        a, b, c = x[: -2 * gap], x[gap:-gap], x[2 * gap :]
        outer, inner = abs(c - a), np.sort([abs(b - a), abs(c - b)], axis=0)
        expected = outer > inner[1], (inner[0] < outer) & (outer < inner[1])
        np.testing.assert_array_equal(counts.T, np.sum(expected, axis=1))


def test_ranks_keep_the_order_and_break_ties_at_random(rng):
    x = np.repeat(rng.permutation(10), 200)[:, None] * 1.0
    ranks = series._uniform_ranks(x)[:, 0]
    np.testing.assert_array_equal(np.floor(10 * ranks), x[:, 0])
    assert abs(np.corrcoef(ranks % 0.1, np.arange(2000) % 200)[0, 1]) < 0.1

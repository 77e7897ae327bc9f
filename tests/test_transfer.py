from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.levels import coupled, evoked, henon, rejection_rate
from fastknn import mutual_information, transfer_entropy, transfer_test
from fastknn.analysis.independence.surrogates import Exchanges, Shifts


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_a_sequence_of_lags_gives_each_single_lag(rng, method):
    source, noise = rng.normal(size=(2, 3, 400, 1))
    target, options = np.roll(source, 2, axis=1) + noise, {"method": method, "base": 2}
    found = transfer_entropy(source, target, lag=range(1, 5), **options)
    each = [transfer_entropy(source, target, lag=lag, **options) for lag in range(1, 5)]
    np.testing.assert_array_equal(found, np.transpose(each))
    assert (found.argmax(axis=1) == 1).all()
    full = transfer_entropy(source[0], target[0], lag=np.array([2, 4]), full_output=True, **options)
    np.testing.assert_array_equal(full.value, found[0, 1::2])
    assert np.isnan(full.local).sum(axis=1).tolist() == [2, 4]


def test_the_embedding_follows_its_definition(rng):
    x, y, z = rng.normal(size=(3, 300))
    options = {"method": "ksg", "rescale": False}
    found = transfer_entropy(x, y, given=z, lag=2, history=2, source_history=2, delay=3, **options)

    def back(series, *steps):
        return np.transpose([series[5 - step : 300 - step] for step in steps])

    past = np.c_[back(y, 1, 4), back(z, 1, 2, 4, 5)]
    assert found == mutual_information(back(x, 2, 5), y[5:], given=past, **options)


def test_a_common_driver_is_no_transfer(rng):
    driver, e, f = rng.normal(size=(3, 5000))
    source, target = driver + 0.5 * e, np.roll(driver, 3) + 0.5 * f
    assert transfer_entropy(source, target, lag=3) > 0.45
    assert abs(transfer_entropy(source, target, lag=3, given=driver)) < 0.03


def test_no_history_crosses_a_trial(rng):
    lengths = rng.integers(2, 9, 200)
    trials, starts = np.repeat([f"t{i}" for i in range(200)], lengths), lengths.cumsum() - lengths
    x, y = rng.normal(size=(2, len(trials)))
    options = {"method": "ksg", "rescale": False}
    result = transfer_entropy(x, y, trials=trials, full_output=True, **options)
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(result.local)), starts)
    now = np.delete(np.arange(len(x)), starts)
    assert result.value == mutual_information(x[now - 1], y[now], given=y[now - 1], **options)


def test_trials_may_take_turns_or_reuse_their_labels(rng):
    x, y = rng.normal(size=(2, 10, 50))
    trials = np.arange(10).repeat(50).reshape(10, 50)
    expected = transfer_entropy(x.ravel(), y.ravel(), trials=trials.ravel(), method="ksg")
    for order, labels in ("F", trials), ("C", trials % 5):
        source, target, labels = (each.ravel(order) for each in (x, y, labels))
        found = transfer_entropy(source, target, trials=labels, method="ksg")
        assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"lag": []}, "empty"),
        ({"lag": [1, 0]}, "lag must be at least 1"),
        ({"lag": "12"}, "lag must be a whole number"),
        ({"delay": 0}, "delay must be at least 1"),
        ({"trials": [0, 1]}, "one label for each of the 50 rows"),
        ({"trials": np.arange(50)}, "leaves 0 rows"),
        ({"trials": [None] + [1] * 49}, "trials has a missing value"),
    ],
)
@pytest.mark.parametrize("function", [transfer_entropy, transfer_test])
def test_bad_options(rng, function, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(*rng.normal(size=(2, 50)), **options)


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_a_transfer_is_found_at_its_lag(rng, method):
    source, target = coupled(rng, 600, 1, lag=3)
    options = {"method": method, "base": 2}
    result = transfer_test(source, target, lag=range(1, 7), n_resamples=99, **options)
    assert (result.lag, result.pvalue) == (3, 0.01)
    assert result.information == transfer_entropy(source, target, lag=3, **options)
    assert len(result.null_distribution) == 99 and result.statistic > result.null_distribution.max()


def test_weak_curved_and_symbolic_transfers_are_found(rng):
    source, noise = rng.normal(size=(2, 1000))
    symbols = rng.choice(list("acgt"), 1000)
    for pair in (
        coupled(rng, 1000, 0.2),
        henon(rng, 1000, 0.2),
        (source, np.cos(6 * np.roll(source, 1)) + noise / 2),
        (symbols, np.where(noise > 0, np.roll(symbols, 1), "a")),
    ):
        assert transfer_test(*pair, n_resamples=99).pvalue == 0.01


@pytest.mark.parametrize("case", ["AR(1)", "low-passed", "common driver", "evoked response"])
def test_true_nulls_are_seldom_rejected(case):
    assert rejection_rate(f"transfer, {case}", 300, runs=60) <= 0.15


def test_a_transfer_shows_beside_an_evoked_response(rng):
    source, target, options = evoked(rng, 1500)
    source[::97] = np.nan
    target += 0.5 * np.roll(np.nan_to_num(source), 1)
    options |= {"lag": [1, 2], "nan_policy": "omit", "weights": rng.uniform(1, 2, len(source))}
    result = transfer_test(source, target, n_resamples=99, **options)
    assert (result.surrogates, result.lag, result.pvalue) == ("trials", 1, 0.01)
    with ThreadPoolExecutor(2) as pool:
        same = transfer_test(source, target, n_resamples=99, executor=pool, **options)
        scan = transfer_entropy(source, target, executor=pool, **options)
    assert (same.null_distribution == result.null_distribution).all()
    assert scan[0] == result.information


def test_surrogates_are_permutations_that_start_with_the_data(rng):
    lengths = rng.integers(1, 9, 12)
    trial, time = np.arange(12).repeat(lengths), np.concatenate(list(map(np.arange, lengths)))
    for scheme in Shifts(len(time), 0, 7), Exchanges(trial, time, 0):
        rows = scheme.rows(range(30))
        assert (np.sort(rows) == rows[0]).all() and (rows[1:] != rows[0]).any(axis=1).all()
    assert (time[rows] == time).all()


def test_a_doubtful_pvalue_comes_with_a_warning(rng):
    noise = rng.normal(size=(2, 2000))
    with pytest.warns(UserWarning, match="too few to exchange"):
        transfer_test(*noise, trials=np.arange(2000) // 1000, n_resamples=9)
    with pytest.warns(UserWarning, match="take differences"):
        transfer_test(*noise.cumsum(axis=1).cumsum(axis=1), n_resamples=9)


def test_constants_transfer_nothing(rng):
    for pair in (np.ones(100), rng.random(100)), (rng.random(100), np.ones(100)):
        result = transfer_test(*pair, n_resamples=19)
        assert (result.information, result.pvalue) == (0, 1)


@pytest.mark.parametrize("method", ["auto", "fast", "ksg"])
def test_labels_keep_their_levels(rng, method):
    source = rng.choice(list("abcde"), 5000)
    found = transfer_entropy(source, np.roll(source, 1), method=method)
    assert found == pytest.approx(np.log(5), abs=0.05)

import numpy as np
import pytest

from fastknn import mutual_information, transfer_entropy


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
def test_bad_options(rng, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        transfer_entropy(*rng.normal(size=(2, 50)), **options)

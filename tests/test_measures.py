"""The other measures, against closed forms for Gaussians."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import digamma, gamma
from scipy.stats import norm

import fastknn
from tests import naive

N = 5000
NORMAL = np.log(2 * np.pi * np.e) / 2


@pytest.mark.parametrize("method", ["auto", "clipped", "kl"])
def test_conditional_entropy(rng, method):
    z, noise = rng.normal(size=(2, N))
    value = fastknn.conditional_entropy(z + 0.5 * noise, z, method=method)
    assert value == pytest.approx(NORMAL + np.log(0.5), abs=0.05)


def test_conditional_entropy_with_labels_and_gaps(rng):
    label = rng.integers(5, size=N)
    x, names = 3 * label + rng.normal(size=N), label.astype(str).astype(object)
    names[9] = None
    result = fastknn.conditional_entropy(x, names, nan_policy="omit", full_output=True)
    assert result.value == pytest.approx(NORMAL, abs=0.05) and np.isnan(result.local[9])
    with pytest.raises(TypeError, match="x holds labels"):
        fastknn.conditional_entropy(label.astype(str), x, method="kl")
    with pytest.warns(UserWarning, match="upper bound"):
        fastknn.conditional_entropy(x**2, x)


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_interaction_information(rng, method):
    a, b, noise = rng.normal(size=(3, N))
    synergy = fastknn.interaction_information(a, b, a + b + noise, method=method)
    assert synergy == pytest.approx(np.log(1.5) - np.log(3) / 2, abs=0.05)
    overlap = fastknn.interaction_information(noise + a, noise + b, noise, method=method)
    assert overlap == pytest.approx(np.log(2) - np.log(3) / 2, abs=0.05)


@pytest.mark.parametrize(("method", "d"), [("auto", 3), ("auto", 8), ("ksg", 3), ("ksg2", 3)])
def test_total_correlation(rng, method, d):
    x = rng.normal(size=(N, d)).cumsum(axis=1)
    expected = np.log(np.arange(1, d + 1)).sum() / 2
    assert fastknn.total_correlation(x, method=method) == pytest.approx(expected, abs=0.04 * d**0.7)
    assert abs(fastknn.total_correlation(rng.exponential(size=(N, d)), method=method)) < 0.05


@pytest.mark.parametrize("method", ["auto", "ksg"])
def test_transfer_entropy(rng, method):
    source, target = rng.normal(size=(2, N))
    for t in range(2, N):
        target[t] += 0.5 * target[t - 1] + source[t - 2]

    def transfer(*series, **options):
        return fastknn.transfer_entropy(*series, method=method, **options)

    assert transfer(source, target, lag=2) == pytest.approx(np.log(2) / 2, abs=0.05)
    assert transfer(source, target, source_history=2) == pytest.approx(np.log(2) / 2, abs=0.06)
    assert abs(transfer(source, target)) < 0.04 and abs(transfer(target, source, history=2)) < 0.04
    echo = source + rng.normal(size=N)
    assert abs(transfer(echo, target, lag=2, given=np.roll(source, 1), theiler=3)) < 0.04


def test_transfer_entropy_keeps_its_times(rng):
    source, target = rng.normal(size=(2, 300))
    source[100] = np.nan
    with pytest.raises(ValueError, match="source has a missing value .* row 100"):
        fastknn.transfer_entropy(source, target)
    result = fastknn.transfer_entropy(source, target, lag=3, nan_policy="omit", full_output=True)
    assert np.flatnonzero(np.isnan(result.local)).tolist() == [0, 1, 2, 103]
    with pytest.raises(ValueError, match="need 305"):
        fastknn.transfer_entropy(target, target, lag=300)


def test_transfer_entropy_of_symbols(rng):
    source = rng.choice(list("acgt"), N)
    value = fastknn.transfer_entropy(source, np.roll(source, 1), base=2)
    assert value == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("p", [np.inf, 2])
def test_cross_entropy_equals_its_twin(rng, p):
    x, y = rng.normal(size=(150, 2)), rng.normal(size=(90, 2))
    volume = 4 if p == np.inf else np.pi
    radii = naive.nearest(y, 3, queries=x, p=p)[:, -1]
    expected = digamma(91) - digamma(3) + np.log(volume * radii**2)
    np.testing.assert_allclose(
        fastknn.cross_entropy(x, y, k=3, p=p, full_output=True).local, expected
    )
    divergence = fastknn.kl_divergence(x, y, k=3, p=p, rescale=False)
    assert divergence == pytest.approx((expected - naive.kl(x, 3, p)).mean())


@pytest.mark.parametrize("treat", ["as drawn", "rounded", "resampled"])
def test_cross_entropy_and_divergence(rng, treat):
    x, y = rng.normal(size=(2 * N, 2)), rng.normal(0.5, 1.5, size=(4 * N, 2))
    if treat == "rounded":
        x, y = x.round(1), y.round(1)
    if treat == "resampled":
        x, y = rng.choice(x, len(x)), rng.choice(y, len(y))
    expected = 2 * (np.log(1.5) + 1.25 / 4.5 - 0.5)
    assert fastknn.kl_divergence(x, y) == pytest.approx(expected, abs=0.05)
    assert fastknn.cross_entropy(x, y) == pytest.approx(2 * NORMAL + expected, abs=0.05)


def test_divergence_of_a_law_from_itself(rng):
    draws = [(rng.normal(size=1000), rng.normal(size=250)) for _ in range(10)]
    assert abs(np.mean([fastknn.kl_divergence(x, y) for x, y in draws])) < 0.03
    assert fastknn.kl_divergence(draws[0][0], draws[0][0], k=1) == pytest.approx(0, abs=1e-12)


def test_divergence_is_free_of_units_and_matches_names(rng):
    x, y = rng.normal(size=(2, 500, 2))
    expected = fastknn.kl_divergence(x, y + [1, 0])
    first = pd.DataFrame(x * [1e6, 1e-6], columns=["a", "b"])
    second = pd.DataFrame((y + [1, 0]) * [1e6, 1e-6], columns=["a", "b"])[["b", "a"]]
    assert fastknn.kl_divergence(first, second) == pytest.approx(expected)
    np.testing.assert_allclose(fastknn.kl_divergence([x, x], y + [1, 0]), [expected] * 2)


def test_divergence_of_censored_samples(rng):
    x, y = rng.normal(size=(2, 2 * N, 2))
    x[:, 0], y[:, 0] = x[:, 0].clip(0), (y[:, 0] + 1).clip(0)
    before = x.copy()
    expected = np.log(0.5 / norm.cdf(-1)) / 2 + 0.25 - norm.pdf(0)
    assert fastknn.kl_divergence(x, y) == pytest.approx(expected, abs=0.04)
    assert (x == before).all()


def test_divergence_of_angles(rng):
    x, y = rng.vonmises(0, 2, 4 * N), rng.vonmises(1, 2, 4 * N)
    values = [fastknn.kl_divergence(x + turn, y + turn, period=2 * np.pi) for turn in (0, 3)]
    np.testing.assert_allclose(values, 2 * 0.69777 * (1 - np.cos(1)), atol=0.06)


@pytest.mark.parametrize("order", [0.8, 1, 1 + 1e-12, 1.5, 2])
def test_renyi_and_tsallis(rng, order):
    x = rng.normal(size=(2 * N, 2))
    near_one = abs(order - 1) < 1e-9
    renyi = np.log(2 * np.pi) + (1 if near_one else np.log(order) / (order - 1))
    tsallis = renyi if near_one else np.expm1((1 - order) * renyi) / (1 - order)
    assert fastknn.renyi_entropy(x, order) == pytest.approx(renyi, abs=0.06)
    assert fastknn.tsallis_entropy(x, order) == pytest.approx(tsallis, rel=0.03)


def test_renyi_follows_its_formula_at_any_scale(rng):
    x = rng.normal(size=(200, 3))
    volumes = 199 * (2 * naive.nearest(x, 4)[:, -1]) ** 3
    expected = np.log(gamma(4) / gamma(2) * np.mean(volumes**-2.0)) / -2
    result = fastknn.renyi_entropy(x, 3, method="kl", base=2, full_output=True)
    assert result.value == pytest.approx(expected / np.log(2)) == result.local.mean()
    scaled = fastknn.renyi_entropy([x, 1e-200 * x], 3, method="kl")
    np.testing.assert_allclose(scaled, [expected, expected + 3 * np.log(1e-200)])
    with pytest.raises(ValueError, match="less than k"):
        fastknn.renyi_entropy(x, 5)

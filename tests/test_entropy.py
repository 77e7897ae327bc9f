"""The named estimators against their formulas and known answers, and the options."""

import dataclasses

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from fastknn import entropy
from fastknn.estimators.classical.kl import scaled_logs
from fastknn.numerics.special import digamma
from tests import naive

GAUSSIAN = 0.5 * np.log(2 * np.pi * np.e)

samples = st.builds(
    lambda seed, n, d, power: np.random.default_rng(seed).random((n, d)) * 10.0**power,
    st.integers(0, 2**32),
    st.integers(45, 300),
    st.sampled_from([1, 2, 3, 9, 20]),
    st.sampled_from([-300, -20, 0, 0, 20, 300]),
)


def local(x, **options):
    return entropy(x, full_output=True, **options).local


@given(samples, st.integers(1, 9), st.sampled_from([np.inf, 1, 2, 3.5]))
def test_kl_equals_its_formula(x, k, p):
    assert_allclose(local(x, method="kl", k=k, p=p), naive.kl(x, k, p), rtol=1e-13, atol=1e-12)


@given(samples, st.integers(1, 9), st.sampled_from(["widened", "trim", "known", "half open"]))
def test_clipped_equals_its_formula(x, k, support):
    low, high, margin = x.min(0), x.max(0), np.ptp(x, axis=0) / (len(x) - 1)
    bounds, box = {
        "widened": (None, (low - margin, high + margin)),
        "trim": ("trim", (low, high)),
        "known": ((0, 2 * high), (0, 2 * high)),
        "half open": ((0, np.inf), (0, np.inf)),
    }[support]
    expected = naive.clipped(x, k, *box)
    if support == "trim":
        inside = ((low < x) & (x < high)).all(1)
        assume(inside.sum() > k)
        expected[:], expected[inside] = np.nan, naive.clipped(x[inside], k, *box)
    found = entropy(x, method="clipped", k=k, bounds=bounds, full_output=True)
    assert_allclose(found.local, expected, rtol=1e-13, atol=1e-12)
    plain = entropy(x, method="clipped", k=k, bounds=bounds)
    assert_allclose([found.value, plain], np.nanmean(expected), rtol=1e-13, atol=1e-12)


def test_a_periodic_axis_is_not_clipped_and_no_cube_is_wider_than_it(rng):
    x, period = rng.random((200, 3)) * [0.1, 1, 1], [0.1, None, 1]
    found = local(x, method="clipped", bounds=(0, 1), period=period)
    assert_allclose(found, naive.clipped(x, 4, 0, 1, period), atol=1e-12)
    found = local(x, method="kl", period=period)
    assert_allclose(found, naive.clipped(x, 4, -np.inf, np.inf, period), atol=1e-12)


@pytest.mark.parametrize("options", [{"method": "kl"}, {"method": "clipped", "rescale": True}])
def test_angles_do_not_depend_on_the_cut(rng, options):
    angles = rng.vonmises(0, 4, (2000, 6))
    on_the_cut = entropy(angles % (2 * np.pi), period=2 * np.pi, **options)
    assert on_the_cut == pytest.approx(entropy(angles + np.pi, period=2 * np.pi, **options))


def test_figures_from_the_documentation_of_infomeasure():
    rng = np.random.default_rng(692475)
    first = entropy(rng.normal(size=2000), method="kl", full_output=True)
    assert first.value == pytest.approx(1.4233444309368766, abs=1e-8)
    assert_allclose(first.local[:3], [0.56276484, 1.6673356, 0.18937589], atol=1e-6)
    second = entropy(rng.normal(size=(2000, 3)), method="kl")
    assert second == pytest.approx(4.237377089947204, abs=1e-8)


@pytest.mark.parametrize("d", [1, 2, 5, 10, 15, 20])
def test_clipping_removes_the_bias_on_the_uniform_cube(rng, d):
    cubes = rng.random((10, 1000, d))
    assert abs(entropy(cubes, method="clipped").mean()) < 0.1
    assert d < 20 or entropy(cubes, method="kl").mean() > 5


@pytest.mark.parametrize("method", ["kl", "clipped"])
def test_rescaling_makes_units_irrelevant(rng, method):
    x, units = rng.normal(size=(2000, 3)), np.array([1e-200, 1, 1e250])
    expected = entropy(x / x.std(0), method=method) + np.log(x.std(0) * units).sum()
    assert entropy(x * units, method=method, rescale=True) == pytest.approx(expected, abs=1e-9)


def test_known_bounds_are_rescaled_with_the_sample(rng):
    x, units = rng.random((500, 2)), np.array([1e-3, 1e3])
    found = entropy(x * units, method="clipped", bounds=(0, units), rescale=True)
    assert found == pytest.approx(entropy(x, method="clipped", bounds=(0, 1), rescale=True))


def test_more_columns_than_rows(rng):
    x = rng.normal(size=(50, 400))
    assert entropy(x, method="kl", p=2) == pytest.approx(naive.kl(x, 4, 2).mean())


def test_full_output_in_bits(rng):
    x = rng.normal(size=(500, 2))
    nats, bits = (entropy(x, method="kl", base=base, full_output=True) for base in (None, 2))
    assert (nats.method, nats.n, nats.notes) == ("kl", 500, ())
    assert nats.stderr == pytest.approx(nats.local.std(ddof=1) / np.sqrt(500))
    assert_allclose([bits.value, bits.stderr], np.array([nats.value, nats.stderr]) / np.log(2))
    assert_allclose(bits.local, nats.local / np.log(2))
    assert type(entropy(x, method="kl")) is float
    with pytest.raises(dataclasses.FrozenInstanceError):
        nats.value = 0


@pytest.mark.parametrize("method", ["auto", "clipped", "kl"])
@pytest.mark.parametrize("d", [1, 3])
def test_a_batch_equals_its_frames(rng, method, d):
    batch = rng.normal(size=(2, 3, 200, d))
    batch[1, 1] = batch[1, 1].round(1)
    expected = [[entropy(frame, method=method) for frame in row] for row in batch]
    assert_array_equal(entropy(batch, method=method), expected)
    full = entropy(batch, method=method, full_output=True)
    assert_allclose(full.local.mean(-1), expected)
    assert full.stderr.shape == (2, 3)
    batch[0, 2, 5, 0] = np.nan
    with pytest.raises(ValueError, match=r"x\[0, 2\] has a missing value"):
        entropy(batch, method=method)


def test_logarithm_and_digamma(rng):
    values = np.r_[10 ** rng.uniform(-323, 308, 5000), rng.uniform(0.5, 2, 5000), 1, np.inf]
    found = np.r_[values, 0]
    scaled_logs(0, len(found), found, 1.0, 0.0)
    assert_allclose(found, np.r_[np.log(values), -np.inf], rtol=5e-16)
    points = [0.5, 1, 2, 15, 16, 17, 1e3, 1e9]
    assert_allclose([digamma(v) for v in points], special.digamma(points), rtol=1e-14)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 2.5}, TypeError, "k must be a whole number"),
        ({"k": True}, TypeError, "k must be a whole number"),
        ({"k": 50}, ValueError, "50 rows, but .* 51"),
        ({"k": 10**30}, ValueError, "k"),
        ({"method": "KL"}, ValueError, "method must be one of 'auto'"),
        ({"method": "clipped", "p": 2}, ValueError, "use method='kl'"),
        ({"method": "kl", "p": np.nan}, ValueError, "p must be"),
        ({"method": "kl", "p": 2, "period": 1}, ValueError, "leave p at inf"),
        ({"method": "kl", "bounds": (0, 1)}, ValueError, "use method='clipped'"),
        ({"bounds": "trim"}, ValueError, "use method='clipped'"),
        ({"bounds": "box"}, ValueError, "bounds must be None, 'trim' or a pair"),
        ({"bounds": (1, 0)}, ValueError, "low < high"),
        ({"bounds": (0, [1, 1, 1])}, ValueError, "each of the 2 columns"),
        ({"bounds": (0, [1, 0.5])}, ValueError, "column 1 of x .* outside the bounds"),
        ({"base": 1}, ValueError, "base must be"),
        ({"base": "two"}, TypeError, "base must be a number"),
        ({"ties": "jitter"}, ValueError, "ties must be one of"),
        ({"nan_policy": "propagate"}, ValueError, "nan_policy must be one of"),
        ({"workers": 0}, ValueError, "workers must be at least 1"),
    ],
)
def test_bad_options_are_named(rng, options, error, message):
    with pytest.raises(error, match=message):
        entropy(rng.random((50, 2)), **options)


def test_trimming_is_low_by_what_the_sample_s_box_lacks(rng):
    found = entropy(rng.random((300, 100, 20)), method="clipped", k=1, bounds="trim")
    assert found.mean() == pytest.approx(-20 * (1 / 99 + 1 / 100), abs=0.04)


def test_trimming_every_row_is_an_error(rng):
    with pytest.raises(ValueError, match="leaves out every row"):
        entropy(rng.random((6, 100)), method="clipped", bounds="trim")

"""`method="fast"`, from Python, in compiled code and in batches."""

import numba
import numpy as np
import pytest

from benchmarks.families import FAMILIES
from fastknn import entropy, mutual_information, total_correlation
from tests.test_entropy import GAUSSIAN


@numba.njit
def compiled_entropy(x, weights=None, period=None, thin=None):
    return entropy(x, method="fast", weights=weights, period=period, thin=thin)


@numba.njit
def compiled_information(x, y, given):
    return mutual_information(x, y, given=given, method="fast")


def fast(x, **options):
    return entropy(x, method="fast", **options)


def chain(rng, n, d):
    x = rng.normal(size=(n, d))
    for t in range(1, n):
        x[t] = 0.95 * x[t - 1] + np.sqrt(1 - 0.95**2) * x[t]
    return x


def test_it_is_four_times_as_accurate_as_clipping(rng):
    errors = []
    for family in FAMILIES.values():
        x, truth = family(rng, 2000, 10)
        errors.append([fast(x) - truth, entropy(x, method="clipped") - truth])
    ours, clipped = np.abs(errors).mean(axis=0)
    assert ours < clipped / 4


@pytest.mark.parametrize("name", FAMILIES)
def test_compiled_code_agrees_and_units_do_not_matter(rng, name):
    x, units = FAMILIES[name](rng, 1200, 4)[0], np.array([1e-6, 1, 30, 1e9])
    value = fast(x, full_output=True).value
    assert compiled_entropy(np.ascontiguousarray(x)) == pytest.approx(value, abs=1e-9)
    assert fast(x * units) - np.log(units).sum() == pytest.approx(value, abs=1e-3)


def test_weights_angles_series_and_rounding(rng):
    x, series = rng.normal(size=(5000, 2)), chain(rng, 20_000, 6)
    for rows, options, expected in (
        (2 * x, {"weights": np.exp(-1.5 * np.square(x).sum(axis=1))}, 2 * GAUSSIAN),
        (x % 20, {"period": 20.0}, 2 * GAUSSIAN),
        (x.round(1), {}, 2 * GAUSSIAN),
        (series, {}, 6 * GAUSSIAN),
        (series, {"thin": 40}, 6 * GAUSSIAN),
    ):
        assert fast(rows, **options) == pytest.approx(expected, abs=0.04 * rows.shape[1])
        assert compiled_entropy(rows, **options) == pytest.approx(fast(rows, **options), abs=1e-9)
    assert np.isnan(compiled_entropy(series, thin=0))


def test_batches_and_prange_give_each_frames_value(rng):
    @numba.njit(parallel=True)
    def each(frames):
        values = np.empty(len(frames))
        for at in numba.prange(len(frames)):
            values[at] = entropy(frames[at], method="fast")
        return values

    frames = rng.normal(size=(40, 300, 3)).cumsum(axis=2)
    frames[1] = frames[1].round(1)
    expected = [fast(frame, full_output=True).value for frame in frames]
    np.testing.assert_allclose(fast(frames), expected, atol=1e-9)
    np.testing.assert_allclose(each(frames), expected, atol=1e-9)
    x, y = frames[..., :2], frames[..., 2:]
    expected = [mutual_information(*pair, method="fast") for pair in zip(x, y, strict=True)]
    np.testing.assert_allclose(mutual_information(x, y, method="fast"), expected, atol=1e-9)
    with pytest.warns(UserWarning, match="does not settle"):
        fast(rng.normal(size=(4, 2000, 2)).cumsum(axis=1))


def test_columns_that_determine_each_other(rng):
    a, b = rng.normal(size=(2, 500))
    for x in np.c_[a, b, a - 2 * b], np.c_[a, np.exp(a)]:
        assert np.isnan(compiled_entropy(x))
        with pytest.raises(ValueError, match="determine each other"):
            fast(x)
    assert fast(np.c_[a, a + 1e-5 * b]) == pytest.approx(2 * GAUSSIAN + np.log(1e-5), abs=0.2)
    for measure, variables in (mutual_information, (a, a)), (total_correlation, [np.c_[a, b, a]]):
        with pytest.warns(UserWarning, match="lower bound"):
            measure(*variables, method="fast")


@pytest.mark.parametrize(("d", "given"), [(1, 0), (1, 2), (5, 0), (3, 1)])
@pytest.mark.parametrize("noise", [0.05, 1, np.inf])
def test_information_of_noisy_copies(rng, d, given, noise):
    x, z = rng.normal(size=(4000, d)), rng.normal(size=(4000, given))
    y, common = x / noise + rng.normal(size=x.shape), z.sum(axis=1, keepdims=True)
    x, y = np.exp(x + common), 1e6 * (y + common)
    value = mutual_information(x, y, given=z if given else None, method="fast")
    assert value == pytest.approx(d / 2 * np.log1p(noise**-2), rel=0.06, abs=0.08)
    assert compiled_information(x, y, z) == pytest.approx(value, abs=1e-9)


def test_information_of_curves_angles_and_many_columns(rng):
    x, noise = rng.normal(size=(2, 5000))
    y = np.sin(2 * x) + 0.2 * noise
    expected = entropy(y) - GAUSSIAN - np.log(0.2)
    assert mutual_information(x, y, method="fast") == pytest.approx(expected, abs=0.06)
    angles = x % 20, (x + 0.02 * noise) % 20
    assert mutual_information(*angles, period=20, method="fast") == pytest.approx(3.91, abs=0.1)
    sums = rng.normal(size=(5000, 6)).cumsum(axis=1)
    assert total_correlation(sums, method="fast") == pytest.approx(np.log(720) / 2, abs=0.12)

"""Calls from users' `@njit` code."""

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

import fastknn
from fastknn import entropy, neighbor_distances

SAMPLES = {
    "small": lambda rng: rng.normal(size=(100, 3)),
    "large": lambda rng: rng.normal(size=(20_000, 3)),
    "one column": lambda rng: rng.normal(size=(500, 1)),
    "many columns": lambda rng: rng.normal(size=(1500, 9)),
    "rounded": lambda rng: rng.normal(size=(900, 2)).round(1),
    "rounded column": lambda rng: rng.normal(size=(900, 1)).round(1),
    "copies": lambda rng: rng.normal(size=(400, 2))[rng.integers(400, size=900)],
}


def with_options(x):
    return (
        entropy(x, method="kl"),
        fastknn.entropy(x, method="kl", k=2, p=2, base=2),
        entropy(x, method="clipped", bounds="trim", rescale=True, rng=5),
        entropy(x, method="clipped", bounds=(-9, np.inf), nan_policy="omit"),
        entropy(x, method="clipped", period=1.5, ties="keep"),
    )


compiled_with_options = numba.njit(with_options)


@numba.njit
def with_arguments(x, k, method, period):
    return entropy(x, k=k, method=method, period=period)


@pytest.mark.parametrize("sample", SAMPLES)
def test_entropy_gives_the_same_bits_as_from_python(rng, sample):
    x = SAMPLES[sample](rng)
    assert compiled_with_options(x) == with_options(x)


@pytest.mark.parametrize("period", [None, (2.0, None), np.array([np.inf, 3.0])])
def test_options_can_be_variables(rng, period):
    x = rng.normal(size=(300, 2))
    for method in "kl", "clipped":
        assert with_arguments(x, 3, method, period) == entropy(x, k=3, method=method, period=period)


@pytest.mark.parametrize("form", [lambda x: x[:, 0], lambda x: x.astype("f4", order="F")])
def test_other_arrays_are_converted(rng, form):
    x = form(rng.normal(size=(300, 2)))
    assert with_arguments(x, 4, "kl", None) == entropy(x, method="kl")


def test_bad_input_gives_nan(rng):
    x = rng.normal(size=(50, 2))
    for bad in x[:4], x[:0], x[:, :0].copy(), x * [1, 0], x * [1, np.inf], x * [np.nan, 1]:
        assert np.isnan(with_arguments(bad, 4, "kl", None))
    assert np.isnan(with_arguments(x, 0, "kl", None))
    assert np.isnan(with_arguments(x, 4, "auto", None))
    assert np.isnan(with_arguments(x, 4, "kl", np.ones(3)))
    assert np.isnan(with_arguments(x, 4, "kl", -np.ones(2)))


def test_the_method_must_be_named(rng):
    with pytest.raises(TypingError, match="needs a named method: pass method='clipped'"):
        numba.njit(lambda x: entropy(x))(rng.normal(size=(50, 2)))


def distances(x):
    return (
        neighbor_distances(x),
        neighbor_distances(x, 2, p=1, period=2.0, theiler=3),
        neighbor_distances(x, queries=x[::2] + 0.5, p=2),
    )


compiled_distances = numba.njit(distances)


@pytest.mark.parametrize("sample", SAMPLES)
def test_distances_are_the_same_as_from_python(rng, sample):
    x = SAMPLES[sample](rng)
    for found, expected in zip(compiled_distances(x), distances(x), strict=True):
        assert_array_equal(found, expected)
    x[0, 0] = np.nan
    assert np.isnan(np.concatenate(compiled_distances(x))).all()


def test_inside_prange(rng):
    @numba.njit(parallel=True)
    def each(frames):
        values = np.empty(len(frames))
        for i in numba.prange(len(frames)):
            values[i] = entropy(frames[i], method="clipped")
        return values

    frames = rng.normal(size=(16, 500, 3))
    assert_array_equal(each(frames), [entropy(frame, method="clipped") for frame in frames])

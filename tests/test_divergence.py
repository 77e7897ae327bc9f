"""The default cross entropy, divergence and Rényi entropy."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from sklearn.datasets import load_diabetes

from benchmarks.random_laws import RANDOM
from fastknn import cross_entropy, entropy, kl_divergence, renyi_entropy, tsallis_entropy
from tests.test_entropy import GAUSSIAN

COINS = 0.25 * np.log(0.5) + 0.75 * np.log(1.5)  # of a coin that shows heads once in four


def is_close(value):
    return pytest.approx(value, rel=0.1, abs=0.1)


@pytest.mark.parametrize(("d", "scale"), [(5, 1.5), (20, 1.5), (1, 3), (8, 0.5)])
def test_normals_of_another_scale(rng, d, scale):
    x, y = rng.normal(size=(2, 10_000, d))
    assert kl_divergence(scale * x, y) == is_close(d * ((scale**2 - 1) / 2 - np.log(scale)))


def test_thin_and_bounded_laws(rng):
    x, y = rng.normal(size=(2, 5000, 10))
    thin = x * [0.01, 0.05, *[1] * 8] @ stats.ortho_group.rvs(10, random_state=rng)
    assert kl_divergence(thin, y) == is_close(6.60)
    assert kl_divergence(rng.beta(1, 10, x.shape), rng.random(x.shape)) == is_close(14.03)


def test_the_arrow_of_time_of_a_series(rng):
    step = linalg.expm(-0.1 * np.array([[1, 2], [-2, 1]]))
    x = rng.normal(size=(40_000, 2))
    for t in range(1, len(x)):
        x[t] = step @ x[t - 1] + np.sqrt(1 - np.exp(-0.2)) * x[t]
    assert kl_divergence(np.c_[x[:-1], x[1:]], np.c_[x[1:], x[:-1]]) == is_close(0.71)


@pytest.mark.parametrize("kind", ["causal", "flow", "mixture"])
def test_two_samples_of_one_hard_law(rng, kind):
    rows = rng.permutation(RANDOM[kind](rng, 2200, 4)[0])
    assert abs(kl_divergence(rows[:2000], rows[2000:])) < 0.1
    assert abs(kl_divergence(rows[2000:], rows[:2000])) < 0.1


def test_a_shift_of_a_hard_law_is_found(rng):
    x, y = np.split(rng.permutation(RANDOM["flow"](rng, 6000, 4)[0]), 2)
    shifted = np.c_[x, rng.normal(1, size=3000)], np.c_[y, rng.normal(size=3000)]
    assert kl_divergence(*shifted) == pytest.approx(0.5, abs=0.25)


def test_equal_laws_of_any_kind_give_zero(rng):
    assert abs(kl_divergence(rng.normal(size=(5000, 20)), rng.normal(size=(500, 20)))) < 0.1
    assert abs(kl_divergence(*np.split(rng.permutation(load_diabetes().data), 2))) < 0.1
    assert kl_divergence(np.ones(100), np.ones(50)) == pytest.approx(0, abs=1e-12)
    x, y = rng.normal(size=(2, 2000, 2))
    assert abs(kl_divergence(np.c_[x, x.sum(axis=1)], np.c_[y, y.sum(axis=1)])) < 0.05


def test_labels_and_point_masses(rng):
    def draw(share):
        heads, z = rng.random(10_000) < share, rng.normal(size=10_000)
        return pd.DataFrame(
            {"side": np.where(heads, "h", "t"), "z": z + 2 * heads, "win": heads * np.exp(z)}
        )

    x, y = draw(0.25), draw(0.5)
    y = y.iloc[np.argsort(y.side.to_numpy() == x.side[0], kind="stable")]  # other first labels
    for columns in ["side"], ["side", "z"], ["win"]:
        assert kl_divergence(x[columns], y[columns[::-1]]) == pytest.approx(COINS, abs=0.05)
    assert cross_entropy(x.side, y.side) == pytest.approx(np.log(2), abs=0.03)
    with pytest.raises(TypeError, match="labels in the same columns"):
        kl_divergence(x.side, y.z)
    with pytest.raises(TypeError, match="only the default method takes labels"):
        kl_divergence(x.side, y.side, method="kl")


def test_what_y_never_shows_is_infinitely_far(rng):
    x, y = rng.normal(size=(2, 500, 2))
    for pair in (
        (x.clip(0), y),
        (rng.choice(list("abc"), 500), rng.choice(list("ab"), 500)),
        (x[:, [0, 0]], y),
    ):
        with pytest.warns(UserWarning, match="y never takes"):
            assert kl_divergence(*pair) == np.inf


def test_a_known_law(rng):
    x = rng.normal(size=(10_000, 2))
    for law, expected in (stats.multivariate_normal([1, 0]), 0.5), (stats.norm(1), 1):
        assert kl_divergence(x, law) == pytest.approx(expected, abs=0.05)
        assert cross_entropy(x, law) == pytest.approx(entropy(x) + kl_divergence(x, law))
    weights = np.exp(x[:, 0])  # which shift the mean by 1
    assert abs(kl_divergence(x[:, 0], stats.norm(1), weights=weights)) < 0.03


def test_units_do_not_matter(rng):
    x, y = rng.normal(size=(2, 5000, 5)) * np.logspace(-3, 3, 5)
    assert cross_entropy(x, y) == pytest.approx(5 * GAUSSIAN, rel=0.03)
    assert cross_entropy(x, y) == pytest.approx(entropy(x) + kl_divergence(x, y))
    assert renyi_entropy(x, 2) == pytest.approx(2.5 * np.log(4 * np.pi), rel=0.03)


@pytest.mark.parametrize("order", [0.75, 2, 3])
def test_renyi_entropy_of_a_cube_and_a_curve(rng, order):
    assert abs(renyi_entropy(rng.random((10_000, 10)), order)) < 0.1
    z, noise = rng.normal(size=(2, 10_000))
    expected = np.log(0.4 * np.pi) + np.log(order) / (order - 1)
    assert renyi_entropy(np.c_[z, np.sin(2 * z) + 0.2 * noise], order) == is_close(expected)


def test_order_one_is_shannons_entropy(rng):
    x = rng.normal(size=(1000, 3)).cumsum(axis=1)
    assert renyi_entropy(x, 1) == tsallis_entropy(x, 1) == entropy(x)
    assert renyi_entropy(x, 1.001) == pytest.approx(entropy(x), abs=0.01)


@pytest.mark.parametrize("option", [{"p": np.inf}, {"rescale": True}, {"ties": "keep"}], ids=str)
def test_a_classical_option_gets_the_classical_estimator(rng, option):
    x, y = rng.normal(size=(2, 300, 2))
    found = kl_divergence(x, y, full_output=True, **option)
    assert (found.method, found.value) == ("kl", kl_divergence(x, y, method="kl"))
    assert np.isnan(found.bias)

"""The default's density at rows that it was not fitted on."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.families import FAMILIES
from benchmarks.held_out import HELD_OUT
from benchmarks.random_laws import RANDOM
from fastknn.estimators.adaptive.entropy import auto_density


def fit(x, period=()):
    ends = np.full(x.shape[1], np.inf)
    return auto_density(x, 4, -ends, ends, np.array(period), detect_ties=False)


@pytest.mark.parametrize(
    "family",
    ["beta", "uniform_copula", "gaussian_thin", "exponential_mixed", "ball", "helix"]
    + ["eight_clusters", "spirals", "funnel", "amounts", "flow"],
)
def test_new_rows_of_the_same_law_give_the_entropy(rng, family):
    x = (FAMILIES | HELD_OUT | RANDOM)[family](rng, 8000, 5)[0]
    density = fit(x[:4000])
    found = density.surprisal(x[4000:]).values
    noise = 3 * found.std() * (2 / 4000) ** 0.5
    assert found.mean() == pytest.approx(density.entropy.local.mean(), abs=0.08 + noise)
    assert np.isfinite(density.surprisal(np.r_[1e300 * x[:5], -30 * x[:5]]).values).all()


@pytest.mark.parametrize("scales", [[1, 1, 1], [1, 0.5, 1e-4]])
def test_a_gaussian_density_is_right_row_by_row(rng, scales):
    mixing = np.diag(scales) @ stats.ortho_group.rvs(3, random_state=rng)
    z = rng.normal(size=(1000, 3))
    found = fit(rng.normal(size=(5000, 3)) @ mixing).surprisal(z @ mixing)
    errors = found.values + stats.norm.logpdf(z).sum(axis=1) - np.log(scales).sum()
    assert errors.mean() == pytest.approx(0, abs=0.03)
    assert errors.var() == pytest.approx(found.noise, rel=0.6)


@pytest.mark.parametrize("law", [stats.norm, stats.expon, stats.t(3).dist])
def test_tails_are_extrapolated(rng, law):
    shape = (3,) * law.numargs
    y, x = (law.rvs(*shape, scale=scale, size=(8, 5000, 1), random_state=rng) for scale in (1, 3))
    found = np.mean([fit(b).surprisal(a).values for a, b in zip(x, y, strict=True)])
    assert found == pytest.approx(-law.logpdf(x, *shape).mean(), rel=0.06)


def test_a_void_between_clusters_has_almost_no_probability(rng):
    density = fit(rng.normal(size=(2000, 1)) + 100 * rng.integers(2, size=(2000, 1)))
    grid = np.arange(-10, 110, 0.01)[:, None]
    assert np.exp(-density.surprisal(grid).values).sum() * 0.01 == pytest.approx(1, abs=0.03)


def test_a_density_of_angles(rng):
    x, bend = rng.uniform(0, 2 * np.pi, 6000), rng.vonmises(0, 20, 6000)
    angles = np.c_[x, x + bend] % (2 * np.pi)
    found = fit(angles[:3000], [2 * np.pi] * 2).surprisal(angles[3000:]).values
    truth = np.log(2 * np.pi) - stats.vonmises(20).logpdf(bend[3000:])
    assert np.abs(found - truth).mean() < 0.2

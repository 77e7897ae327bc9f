"""Each stated entropy is checked against an independent route to it."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.families import FAMILIES
from benchmarks.held_out import HELD_OUT
from fastknn import distributions, entropy


@pytest.mark.parametrize(
    ("make", "marginal"),
    [
        (distributions.uniform, stats.uniform()),
        (distributions.beta, stats.beta(3, 1)),
        (distributions.gaussian, stats.norm()),
        (distributions.exponential, stats.expon()),
        (lambda d, r: distributions.copula([stats.gamma(3)] * d, r), stats.gamma(3)),
    ],
)
@pytest.mark.parametrize("correlation", [0, 0.5])
def test_entropy_is_the_mean_surprise_of_the_samples(make, marginal, correlation):
    law = make(3, correlation)
    x = law.sample(50_000, rng=1)
    z = stats.norm.ppf(marginal.cdf(x))
    log_density = stats.multivariate_normal(cov=law.correlation).logpdf(z)
    log_density += (marginal.logpdf(x) - stats.norm.logpdf(z)).sum(axis=1)
    assert law.entropy == pytest.approx(-log_density.mean(), abs=0.02)
    assert np.cov(z.T) == pytest.approx(law.correlation, abs=0.02)


def test_a_seed_repeats_the_sample():
    law = distributions.gaussian(2, [[1, -0.3], [-0.3, 1]])
    assert np.array_equal(law.sample(5, 3), law.sample(5, np.random.default_rng(3)))
    assert law.total_correlation == pytest.approx(-0.5 * np.log(0.91))


@pytest.mark.parametrize(
    ("marginals", "correlation", "error", "message"),
    [
        ([], 0, ValueError, "at least one column"),
        ([stats.poisson(3)], 0, TypeError, "continuous"),
        ([stats.norm()] * 2, 1, ValueError, "positive definite"),
        ([stats.norm()] * 3, -0.6, ValueError, "positive definite"),
        ([stats.norm()] * 2, np.nan, ValueError, "finite"),
        ([stats.norm()] * 2, np.eye(3), ValueError, "shape"),
        ([stats.norm()] * 2, 2 * np.eye(2), ValueError, "ones on the diagonal"),
    ],
)
def test_bad_arguments_are_named(marginals, correlation, error, message):
    with pytest.raises(error, match=message):
        distributions.copula(marginals, correlation)


@pytest.mark.parametrize("name", FAMILIES | HELD_OUT)
def test_the_truths_of_the_benchmark_families(rng, name):
    # In three dimensions and with this many rows, plain neighbours are close enough to judge.
    x, truth = (FAMILIES | HELD_OUT)[name](rng, 200_000, 2 if name in THIN else 3)
    assert entropy(x, k=1, method="clipped", rescale=name not in UNSCALED) == pytest.approx(
        truth, abs=0.12 if name in THIN else 0.06
    )


THIN = {"gaussian_thin", "exponential_mixed", "gamma_half"}
UNSCALED = {"cauchy", "student_1"}

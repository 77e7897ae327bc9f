"""18 more families with known entropy, most of which no exact map of the default describes."""

from functools import cache

import numpy as np
from scipy import stats
from scipy.special import gammaln

from fastknn import distributions

from .families import (
    NORMAL_ENTROPY,
    ball,
    blobs,
    decaying,
    from_law,
    funnel,
    in_blocks,
    mapped,
    rotation,
    sine,
)


def skewed_simplex(rng, n, d):
    law = stats.dirichlet(np.linspace(0.8, 4, d + 1))
    return law.rvs(n, random_state=rng)[:, :d], float(law.entropy())


def ordered(rng, n, d):
    """Uniform values, sorted within each row."""
    return np.sort(rng.random((n, d)), axis=1), -gammaln(d + 1)


def diamond(rng, n, d):
    """Uniform in the ball of the 1-norm."""
    corner = rng.dirichlet(np.ones(d + 1), n)[:, :d]
    return corner * rng.choice([-1, 1], (n, d)), d * np.log(2) - gammaln(d + 1)


def truncated(rng, n, d):
    """A Gaussian, kept where its columns have a positive sum."""
    x = rng.standard_normal((n, d))
    return x * np.sign(x.sum(axis=1, keepdims=True)), d * NORMAL_ENTROPY - np.log(2)


def noisy_map(rng, n, d):
    """Each column is a wave of the one before, plus noise."""
    x = rng.standard_normal((n, d))
    for j in range(1, d):
        x[:, j] = 1.5 * np.cos(1.5 * x[:, j - 1]) + 0.4 * x[:, j]
    return x, d * NORMAL_ENTROPY + (d - 1) * np.log(0.4)


def products(rng, n, d):
    """Each column from the third on follows the product of the two before it."""
    x = rng.standard_normal((n, d))
    for j in range(2, d):
        x[:, j] = np.tanh(x[:, j - 1] * x[:, j - 2]) + 0.7 * x[:, j]
    return x, d * NORMAL_ENTROPY + max(d - 2, 0) * np.log(0.7)


def helix(rng, n, d):
    """One noisy curve through all dimensions."""
    t = rng.random((n, 1))
    waves = np.sin(2 * np.pi * t * (1 + np.arange(d - 1) // 2 / 2) + np.arange(d - 1) * np.pi / 2)
    x = np.c_[t, waves + 0.15 * rng.standard_normal((n, d - 1))]
    return x, (d - 1) * (NORMAL_ENTROPY + np.log(0.15))


def volatile(rng, n, d):
    """A series with a drift, whose steps grow with its last value (ARCH)."""
    x = rng.standard_normal((n, d))
    for j in range(1, d):
        x[:, j] = 0.5 * x[:, j - 1] + np.exp(0.8 * np.tanh(x[:, j - 1])) * x[:, j]
    return x, d * NORMAL_ENTROPY + _mean_log_steps(d)


@cache
def _mean_log_steps(d):
    """Simulated, to within 0.003."""
    last, total = np.random.default_rng(1).standard_normal(4_000_000), 0.0
    for j in range(1, d):
        total += 0.8 * np.tanh(last).mean()
        steps = np.random.default_rng([1, j]).standard_normal(len(last))
        last = 0.5 * last + np.exp(0.8 * np.tanh(last)) * steps
    return total


def checkerboard(rng, n, d):
    x = 4 * rng.random((n, 2))
    x[:, 1] = (x[:, 1] + np.floor(x).sum(axis=1) % 2) % 4
    return x, np.log(8)


def student_copula(rng, n, d):
    joint, marginal = stats.multivariate_t(shape=decaying(d, 0.6), df=4), stats.t(4)
    x = marginal.cdf(joint.rvs(n, random_state=rng).reshape(n, d))
    return x, float(joint.entropy() - d * marginal.entropy())


def skewed_clusters(rng, n, d):
    """Three separate heaps of exponential columns, each with its own share and size."""
    shares, sizes = np.array([0.6, 0.3, 0.1]), np.array([1.0, 0.3, 2.0])
    heap = rng.choice(3, n, p=shares)
    x = sizes[heap, None] * rng.exponential(size=(n, d)) + 40 * heap[:, None] * (-1) ** np.arange(d)
    return x, d + shares @ (d * np.log(sizes) - np.log(shares))


def torus(rng, n, d):
    """Near the surface of a ring-shaped tube in three dimensions."""
    around, through = rng.uniform(0, 2 * np.pi, (2, n))
    tube = np.exp(0.1 * rng.standard_normal(n))
    reach = 3 + tube * np.cos(through)
    x = np.c_[reach * np.cos(around), reach * np.sin(around), tube * np.sin(through)]
    # The volume element is tube² · reach; the mean log of reach over `through` has a closed form.
    tubes = np.exp(0.1 * stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000))
    log_reach = np.log((3 + np.sqrt(9 - tubes**2)) / 2).mean()
    return x, 2 * np.log(2 * np.pi) + NORMAL_ENTROPY + np.log(0.1) + log_reach


def overlapping_blobs(d):
    return 2.5 * np.random.default_rng(2).standard_normal((4, d)) / d**0.5, np.linspace(0.5, 1, 4)


def assorted(d):
    laws = [stats.laplace(), stats.weibull_min(1.5), stats.t(3), stats.arcsine(), stats.pareto(3)]
    return distributions.copula([laws[j % 5] for j in range(d)], decaying(d, -0.6))


laplace = from_law(lambda d: distributions.copula([stats.laplace()] * d))

HELD_OUT = {
    "assorted_copula": from_law(assorted),
    "student_copula": student_copula,
    "laplace_rotated": mapped(laplace, rotation),
    "skewed_simplex": skewed_simplex,
    "ordered": ordered,
    "diamond": diamond,
    "truncated": truncated,
    "small_balls": in_blocks(ball, 3),
    "noisy_map": noisy_map,
    "products": products,
    "helix": helix,
    "volatile": volatile,
    "checkerboards": in_blocks(checkerboard),
    "sines_rotated": mapped(in_blocks(sine), rotation),
    "funnel_rotated": mapped(funnel, rotation),
    "skewed_clusters": skewed_clusters,
    "overlapping_clusters": blobs(overlapping_blobs),
    "tori": in_blocks(torus, 3),
}

"""27 textbook families of distributions, with known entropy.

``FAMILIES[name](rng, n, d)`` gives a sample of shape (n, d) and its true entropy in nats. Truths
are closed forms, except for mixtures, where the true log-density is averaged over many draws.
"""

from functools import cache

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import digamma, gammaln, logsumexp

from fastknn import distributions

NORMAL_ENTROPY = 0.5 * np.log(2 * np.pi * np.e)


def rotation(d, seed=0):
    """A fixed rotation that is far from every axis."""
    if d == 2:
        cos, sin = np.cos(0.6 + seed), np.sin(0.6 + seed)
        return np.array([[cos, sin], [-sin, cos]])
    return np.linalg.qr(np.random.default_rng(seed).standard_normal((d, d))).Q


def decaying(d, correlation):
    """The correlation matrix of a first-order autoregression."""
    return correlation ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))


def directions(rng, n, d):
    normal = rng.standard_normal((n, d))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def log_ball_volume(d):
    return d / 2 * np.log(np.pi) - gammaln(d / 2 + 1)


def from_law(law_of_dimension):
    """The family of a function from d to one of `fastknn.distributions`."""
    law_of_dimension = cache(law_of_dimension)

    def family(rng, n, d):
        law = law_of_dimension(d)
        return law.sample(n, rng), law.entropy

    return family


def mapped(family, matrix_of_dimension):
    """A family multiplied by a matrix."""

    def mapped_family(rng, n, d):
        x, entropy = family(rng, n, d)
        matrix = matrix_of_dimension(d)
        return x @ matrix, entropy + np.linalg.slogdet(matrix).logabsdet

    return mapped_family


def in_blocks(family, width=2):
    """Independent copies of a family of `width` columns, filled up with normal columns."""

    def blocks(rng, n, d):
        parts = [family(rng, n, width) for _ in range(d // width)]
        parts.append((rng.standard_normal((n, d % width)), d % width * NORMAL_ENTROPY))
        return np.hstack([x for x, _ in parts]), sum(entropy for _, entropy in parts)

    return blocks


def blobs(layout):
    """Equally likely round Gaussians; ``layout(d)`` gives their centres and widths."""

    def draw(rng, n, d):
        centres, widths = layout(d)
        blob = rng.integers(len(centres), size=n)
        return centres[blob] + widths[blob, None] * rng.standard_normal((n, d))

    @cache
    def entropy(d):
        # That of the blob and the position within it is exact. Only the doubt about the blob,
        # given the position, is simulated: its standard error is under 0.003.
        centres, widths = layout(d)
        x = draw(np.random.default_rng(1), 50_000, d)
        log_odds = -0.5 * cdist(x, centres, "sqeuclidean") / widths**2 - d * np.log(widths)
        log_share = log_odds - logsumexp(log_odds, axis=1, keepdims=True)
        doubt = -(np.exp(log_share) * log_share).sum(axis=1).mean()
        return np.log(len(centres)) + d * (NORMAL_ENTROPY + np.log(widths).mean()) - doubt

    return lambda rng, n, d: (draw(rng, n, d), entropy(d))


def two_blobs(d):
    return np.array([[-2.0] * d, [2.0] * d]), np.ones(2)


def eight_blobs(d):
    return 3 * np.random.default_rng(1).standard_normal((8, d)), np.linspace(0.4, 1.2, 8)


def spiral_of_blobs(d):
    angle = np.sqrt(np.linspace(1, 140, 200))
    return np.c_[angle * np.cos(angle), angle * np.sin(angle)], np.full(200, 0.4)


def shell(rng, n, d):
    """Any direction and a radius near 1: a ring when d is 2."""
    radius = np.exp(0.1 * rng.standard_normal((n, 1)))
    entropy = NORMAL_ENTROPY + np.log(0.1 * d) + log_ball_volume(d)
    return radius * directions(rng, n, d), entropy


def ball(rng, n, d):
    return rng.random((n, 1)) ** (1 / d) * directions(rng, n, d), log_ball_volume(d)


def banana(rng, n, d):
    x, noise = rng.standard_normal((2, n))
    return np.c_[x, x**2 + 0.5 * noise], 2 * NORMAL_ENTROPY + np.log(0.5)


def sine(rng, n, d):
    x = rng.uniform(-2 * np.pi, 2 * np.pi, n)
    y = np.sin(x) + 0.2 * rng.standard_normal(n)
    return np.c_[x, y], np.log(4 * np.pi) + NORMAL_ENTROPY + np.log(0.2)


def student(freedom):
    def family(rng, n, d):
        law = stats.multivariate_t(shape=0.7 * np.eye(d) + 0.3, df=freedom)
        return law.rvs(n, random_state=rng).reshape(n, d), float(law.entropy())

    return family


def simplex(rng, n, d):
    return rng.dirichlet(np.ones(d + 1), n)[:, :d], -gammaln(d + 1)


def funnel(rng, n, d):
    """The first column sets the scale of all others."""
    x = rng.standard_normal((n, d))
    x[:, 1:] *= np.exp(0.75 * x[:, :1])
    return x, d * NORMAL_ENTROPY


def clayton(rng, n, d, theta=2.0):
    shape = 1 / theta
    x = (1 + rng.exponential(size=(n, d)) / rng.gamma(shape, size=(n, 1))) ** -shape
    log_constant = np.log1p(theta * np.arange(d)).sum()
    return x, (d + shape) * (digamma(shape + d) - digamma(shape)) - d * (1 + theta) - log_constant


uniform = from_law(distributions.uniform)
gaussian = from_law(distributions.gaussian)
exponential = from_law(distributions.exponential)

FAMILIES = {
    "uniform": uniform,
    "beta": from_law(distributions.beta),
    "uniform_copula": from_law(lambda d: distributions.uniform(d, 0.5)),
    "beta_copula": from_law(lambda d: distributions.beta(d, 0.5)),
    "gaussian": gaussian,
    "gaussian_correlated": from_law(lambda d: distributions.gaussian(d, 0.5)),
    "gaussian_chain": from_law(lambda d: distributions.gaussian(d, decaying(d, 0.9))),
    "exponential": exponential,
    "gamma_half": from_law(lambda d: distributions.copula([stats.chi2(1, scale=0.5)] * d)),
    "cauchy": from_law(lambda d: distributions.copula([stats.cauchy()] * d)),
    "lognormal_chain": from_law(
        lambda d: distributions.copula([stats.lognorm(1)] * d, decaying(d, 0.7))
    ),
    "gaussian_scaled": mapped(gaussian, lambda d: np.diag(np.logspace(-3, 3, d))),
    "gaussian_thin": mapped(gaussian, lambda d: np.logspace(-3, 0, d)[:, None] * rotation(d)),
    "two_clusters": blobs(two_blobs),
    "eight_clusters": blobs(eight_blobs),
    "spirals": in_blocks(blobs(spiral_of_blobs)),
    "shell": shell,
    "bananas": in_blocks(banana),
    "sines": in_blocks(sine),
    "student_3": student(3),
    "student_1": student(1),
    "uniform_rotated": mapped(uniform, rotation),
    "exponential_mixed": mapped(
        exponential, lambda d: rotation(d) * np.logspace(-2, 0, d) @ rotation(d, 1)
    ),
    "simplex": simplex,
    "ball": ball,
    "funnel": funnel,
    "clayton": clayton,
}

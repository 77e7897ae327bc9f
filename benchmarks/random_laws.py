"""Kinds of laws that are themselves drawn at random, so that no estimator can be fitted to them.

``RANDOM[name](rng, n, d)`` draws a new law and a sample of it. In place of the entropy it gives the
mean of the true −log density at those rows, which takes the sampling noise out of an error.
"""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from .families import NORMAL_ENTROPY

NOISES = stats.norm(), stats.laplace(0, 0.7), stats.uniform(-1.7, 3.4), stats.t(5), stats.gumbel_r()


def smooth_function(rng, inputs):
    """A random network of eight tanh units, with mean 0 and variance 1 on normal inputs."""
    slopes, shifts = rng.normal(0, 1.3 / inputs**0.5, (inputs, 8)), rng.normal(size=8)
    heights = rng.normal(size=8)
    typical = np.tanh(rng.normal(size=(2000, inputs)) @ slopes + shifts) @ heights
    return lambda x: (np.tanh(x @ slopes + shifts) @ heights - typical.mean()) / typical.std()


def rotation(rng, d):
    return stats.ortho_group.rvs(d, random_state=rng)


def normal_rows(rng, n, d):
    x = rng.normal(size=(n, d))
    return x, -stats.norm.logpdf(x).sum() / n


def causal(rng, n, d):
    """A random graph: up to three parents set each column's location and scale."""
    x = np.empty((n, d))
    x[:, :1], entropy = normal_rows(rng, n, 1)
    for j in range(1, d):
        parents = x[:, rng.choice(j, min(j, rng.integers(1, 4)), replace=False)]
        location, log_scale = (smooth_function(rng, parents.shape[1])(parents) for _ in range(2))
        law, scale = (
            NOISES[rng.integers(len(NOISES))],
            rng.uniform(0.25, 0.6) * np.exp(0.3 * log_scale),
        )
        noise = law.rvs(n, random_state=rng)
        x[:, j] = location + scale * noise
        entropy += np.mean(np.log(scale) - law.logpdf(noise))
    return rng.permutation(x, axis=1), entropy


def causal_rotated(rng, n, d):
    x, entropy = causal(rng, n, d)
    return x @ rotation(rng, d), entropy


def _coupled(rng, x, entropy, layers):
    """Affine coupling layers: half the columns move and stretch the others, and then all turn."""
    half = x.shape[1] // 2
    for _ in range(layers):
        for column in x.T[half:]:
            shift, stretch = (smooth_function(rng, half)(x[:, :half]) for _ in range(2))
            column *= np.exp(stretch / 4 - 0.2)
            column += 0.7 * shift
            entropy += stretch.mean() / 4 - 0.2
        x = x @ rotation(rng, x.shape[1])
    return x, entropy


def flow(rng, n, d):
    return _coupled(rng, *normal_rows(rng, n, d), layers=3)


def warped_cube(rng, n, d):
    """Sharp faces that are curved and tilted."""
    return _coupled(rng, rng.uniform(-1.7, 1.7, (n, d)), d * np.log(3.4), layers=1)


def mixture(rng, n, d):
    """Six overlapping Gaussians, with every other column exponentiated."""
    shares, x = rng.dirichlet([4] * 6), np.empty((n, d))
    labels, laws = rng.choice(6, n, p=shares), []
    for label in range(6):
        root = rng.normal(size=(d, d + 3)) / (d + 3) ** 0.5
        laws.append(stats.multivariate_normal(rng.normal(0, 2 / d**0.5, d), root @ root.T))
        x[labels == label] = laws[-1].rvs(np.sum(labels == label), random_state=rng).reshape(-1, d)
    logs = logsumexp([law.logpdf(x) for law in laws], b=shares[:, None], axis=0)
    entropy = x[:, ::2].sum() / n - logs.mean()
    x[:, ::2] = np.exp(x[:, ::2])
    return x, entropy


def factors(rng, n, d):
    """Noisy functions of two hidden normal factors, which a grid integrates out."""
    curves, noise = [smooth_function(rng, 2) for _ in range(d)], rng.uniform(0.2, 0.4, d)
    grid, hidden = np.mgrid[-4.5:4.5:70j, -4.5:4.5:70j].reshape(2, -1).T, rng.normal(size=(n, 2))
    centres, x = (np.transpose([f(z) for f in curves]) / noise for z in (grid, hidden))
    x += rng.normal(size=(n, d))
    prior = stats.norm.pdf(grid).prod(axis=1)
    logs = sum(
        logsumexp(-cdist(rows, centres, "sqeuclidean") / 2, b=prior / prior.sum(), axis=1).sum()
        for rows in np.array_split(x, 1 + n // 1000)
    )
    return x * noise, d * (NORMAL_ENTROPY - 0.5) + np.log(noise).sum() - logs / n


def linkage(rng, n, d):
    """The Cartesian joints of a plane chain of stiff links, and for odd d a normal column."""
    bends = stats.vonmises(rng.uniform(3, 12, d // 2))
    lengths = stats.lognorm(rng.uniform(0.08, 0.2, d // 2))
    bend, length = (law.rvs((n, d // 2), random_state=rng) for law in (bends, lengths))
    joints = np.cumsum(length * np.exp(1j * bend.cumsum(axis=1)), axis=1)
    rest, entropy = normal_rows(rng, n, d % 2)
    entropy += np.sum(np.log(length) - lengths.logpdf(length) - bends.logpdf(bend)) / n
    return np.c_[joints.real, joints.imag, rest], entropy


def regimes(rng, n, d):
    """A threshold autoregression: the side of a random plane picks each column's linear rule."""
    x, entropy = normal_rows(rng, n, d)
    for j in range(1, d):
        plane, *rules = rng.normal(0, j**-0.5, (3, j))
        side = (x[:, :j] @ plane > 0).astype(int)
        scale = rng.uniform(0.4, 0.9, 2)[side]
        x[:, j] = np.choose(side, [0.8 * x[:, :j] @ rule for rule in rules]) + scale * x[:, j]
        entropy += np.log(scale).mean()
    return rng.permutation(x, axis=1), entropy


def returns(rng, n, d):
    """Heavy tails: three Student's t blocks, each with its own volatility, linearly mixed."""
    x, entropy = [], 0.0
    for columns in np.array_split(range(d), min(d, 3)):
        law = stats.multivariate_t(shape=np.eye(len(columns)), df=rng.uniform(2, 6))
        x.append(law.rvs(n, random_state=rng).reshape(n, -1))
        entropy -= law.logpdf(x[-1]).mean()
    mixing = np.eye(d) + rng.normal(0, 0.5 / d**0.5, (d, d))
    return np.hstack(x) @ mixing, entropy + np.linalg.slogdet(mixing).logabsdet


def amounts(rng, n, d):
    """Positive and skewed: each column is a gamma variable whose mean two earlier ones set."""
    x, entropy = np.empty((n, d)), 0.0
    for j in range(d):
        parents = np.log(x[:, rng.choice(j, 2)]) if j else np.zeros((n, 2))
        shape = rng.uniform(1, 8)
        law = stats.gamma(shape, scale=np.exp(smooth_function(rng, 2)(parents)) / shape)
        x[:, j] = law.rvs(random_state=rng)
        entropy -= law.logpdf(x[:, j]).mean()
    return rng.permutation(x, axis=1), entropy


KINDS = causal, causal_rotated, flow, mixture, factors, linkage
KINDS += warped_cube, regimes, returns, amounts
RANDOM = {kind.__name__: kind for kind in KINDS}

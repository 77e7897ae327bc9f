"""Seeded samples of several shapes, for timing."""

import numpy as np


def _clusters(rng, n, d):
    return rng.normal(size=(20, d))[rng.integers(20, size=n)] + 0.01 * rng.normal(size=(n, d))


SHAPES = {
    "gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "cauchy": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "clusters": _clusters,
    "correlated": lambda rng, n, d: rng.normal(size=(n, 1)) + rng.normal(size=(n, d)) / 99**0.5,
    "scaled": lambda rng, n, d: rng.normal(size=(n, d)) * np.logspace(-6, 6, d),
    "rounded": lambda rng, n, d: rng.normal(size=(n, d)).round(1),
    "walk": lambda rng, n, d: rng.normal(size=(n, d)).cumsum(axis=0),
}


def draw(shape, n, d):
    return SHAPES[shape](np.random.default_rng([n, d]), n, d)

"""Slow, plain twins of the search and the named entropies. They share no code with the package."""

import numpy as np
from scipy.special import digamma, gammaln


def distances(x, queries=None, p=np.inf, period=None, theiler=0):
    """All pairs, with inf for those that are not neighbours."""
    asked = x if queries is None else queries
    steps = np.abs(asked[:, None] - x[None])
    if period is not None:
        steps = np.minimum(steps, np.array([np.inf if v is None else v for v in period]) - steps)
    result = steps.max(-1)
    if p != np.inf:
        # A power of two changes no bits, and keeps the powers within range.
        scale = np.ldexp(1.0, np.frexp(result)[1] - 1)
        total = np.cumsum((steps / scale[..., None]) ** p, -1)[..., -1]
        result = scale * (np.sqrt(total) if p == 2 else total ** (1 / p))
    if queries is None:
        rows = np.arange(len(x))
        result[np.abs(rows[:, None] - rows) <= theiler] = np.inf
    return result


def nearest(x, k, **options):
    return np.sort(distances(x, **options), axis=1)[:, :k]


def counts(x, radii, strict=True, **options):
    pairs = distances(x, **options)
    inside = pairs < radii[:, None] if strict else pairs <= radii[:, None]
    return (inside & (pairs < np.inf)).sum(1)


def kl(x, k, p=np.inf):
    n, d = x.shape
    log_ball = d * (np.log(2) + gammaln(1 + 1 / p)) - gammaln(1 + d / p)
    return digamma(n) - digamma(k) + log_ball + d * np.log(nearest(x, k, p=p)[:, -1])


def clipped(x, k, low, high, period=None):
    radii = nearest(x, k, period=period)[:, -1:]
    sides = np.minimum(radii, high - x) + np.minimum(radii, x - low)
    for axis, length in enumerate(period or []):
        if length is not None:
            sides[:, axis] = np.minimum(2 * radii[:, 0], length)
    return digamma(len(x)) - digamma(k) + np.log(sides).sum(1)

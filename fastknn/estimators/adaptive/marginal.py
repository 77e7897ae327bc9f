"""One column's density and normal scores at new values, also beyond the range of its sample."""

import numpy as np

from fastknn.jit.compiling import Floats
from fastknn.numerics.scores import normal_surprise, score_table

_DEVIATIONS = 3.0  # by which a tail's shape must differ from a model's to count
_FEWEST_IN_TAIL = 8
_FARTHEST = 1e30  # in units of a tail's scale, so that squares stay finite


def read_marginal(ordered: Floats, local: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The −log density and normal score of `values`, by a sorted column's local entropies."""
    n, ranks = len(ordered), np.arange(len(ordered))
    table, sums = score_table(n), np.r_[0, local.cumsum()]
    reach = np.minimum(np.minimum(ranks, ranks[::-1]) // 2, smoothing_window(n) // 2)
    smooth = (sums[ranks + reach + 1] - sums[ranks - reach]) / (2 * reach + 1)
    smooth -= 1 / (2 * reach + 2)  # new values fall more often into the wider gaps
    after = ordered.searchsorted(values).clip(1, n - 1)
    gap = np.maximum(ordered[after] - ordered[after - 1], 5e-324)
    along = (values.clip(ordered[0], ordered[-1]) - ordered[after - 1]) / gap
    surprisal, scores = (y[after - 1] + along * (y[after] - y[after - 1]) for y in (smooth, table))
    # No gap is likely to hold more than log(n) / n of the probability, though it be a wide void.
    surprisal = np.maximum(surprisal, np.log(gap) + np.log(n / np.log(n)))
    for sign in -1, 1:
        start, score, slope, shape = _fit_tail(sign * ordered[::sign], local[::sign], table)
        beyond = sign * values > start
        with np.errstate(over="ignore"):
            steps = np.minimum((sign * values[beyond] - start) / slope, _FARTHEST)
        rise = np.log1p(shape * steps) / shape if shape else steps
        scores[beyond] = sign * (score + rise)
        surprisal[beyond] = normal_surprise((score + rise) ** 2, 1) + np.log(slope) + shape * rise
    return surprisal, scores


def smoothing_window(n: int) -> int:
    """How many local values are averaged. The variance of the average is about its inverse."""
    return round(2 * n**0.5)


def _fit_tail(ordered: Floats, local: Floats, table: Floats) -> tuple[float, float, float, float]:
    """Where the upper tail starts, the normal score and d value / d score there, and its shape.

    The log of that slope is taken to be constant (a normal tail), or to rise in proportion to the
    score (a lognormal one). The tail is the longest that agrees with one of these, so at a sharp
    edge it has only the last few values.
    """
    scores = table[::-1]
    log_slopes, size = local[::-1] - normal_surprise(scores**2, 1), len(ordered) // 2
    if size > _FEWEST_IN_TAIL:  # a wild value or two say nothing of the tail's shape
        log_slopes[:2] = log_slopes[:2].clip(max=log_slopes[2:_FEWEST_IN_TAIL].max())
    while True:
        level, centre = log_slopes[:size].mean(), scores[:size].mean()
        x, y = scores[:size] - centre, log_slopes[:size] - level
        trend, spread = (x * y).sum(), max((x * x).sum(), 1e-9)
        shape = trend / spread if trend > _DEVIATIONS * spread**0.5 else 0.0
        misfit = np.abs((y - shape * x).cumsum()) / np.sqrt(np.arange(size) + _FEWEST_IN_TAIL)
        if size < 2 * _FEWEST_IN_TAIL or misfit.max() < _DEVIATIONS:
            first = size // 4
            slope = np.exp(level + shape * x[first])
            return ordered[-1 - first], scores[first], slope, shape
        size //= 2

"""One column's density and normal scores at new values, also beyond the range of its sample."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.numerics.scores import normal_surprise, score_table
from fastknn.search.sorting import sort_with_order

_DEVIATIONS = 3.0  # by which a tail's shape must differ from a model's to count
_FEWEST_IN_TAIL = 8
_FARTHEST = 1e30  # in units of a tail's scale, so that squares stay finite


def read_marginal(ordered: Floats, local: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The −log density and normal score of `values`, by a sorted column's local entropies."""
    table, (surprisal, scores) = score_table(len(ordered)), np.empty((2, len(values)))
    smooth = _smoothed(local, smoothing_window(len(ordered)) // 2)
    _interpolate(ordered, smooth, table, *sort_with_order(values), surprisal, scores)
    for sign in -1, 1:
        start, score, slope, shape = _fit_tail(ordered, local, table, sign)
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


@kernel
def _smoothed(local: Floats, most_reach: int) -> Floats:
    """Running means, over fewer values towards the ends."""
    n = len(local)
    sums, smooth = np.empty(n + 1), np.empty(n)
    sums[0] = 0.0
    for rank in range(n):
        sums[rank + 1] = sums[rank] + local[rank]
    for rank in range(n):
        reach = min(min(rank, n - 1 - rank) // 2, most_reach)
        mean = (sums[rank + reach + 1] - sums[rank - reach]) / (2 * reach + 1)
        smooth[rank] = mean - 1 / (2 * reach + 2)  # new values fall more often into the wider gaps
    return smooth


@kernel
def _interpolate(
    ordered: Floats,
    smooth: Floats,
    table: Floats,
    values: Floats,
    rows: Integers,
    surprisal: Floats,
    scores: Floats,
) -> None:
    """Read `smooth` and `table` at sorted `values`, and write to their `rows`."""
    n, after = len(ordered), 1
    # No gap is likely to hold more than log(n) / n of the probability, though it be a wide void.
    least = np.log(n / np.log(n))
    for i, value in enumerate(values):
        while after < n - 1 and ordered[after] < value:
            after += 1
        gap = max(ordered[after] - ordered[after - 1], 5e-324)
        along = (min(max(value, ordered[0]), ordered[-1]) - ordered[after - 1]) / gap
        between = smooth[after - 1] + along * (smooth[after] - smooth[after - 1])
        surprisal[rows[i]] = max(between, np.log(gap) + least)
        scores[rows[i]] = table[after - 1] + along * (table[after] - table[after - 1])


@kernel
def _fit_tail(
    ordered: Floats, local: Floats, table: Floats, sign: int
) -> tuple[float, float, float, float]:
    """Where the upper tail of `sign * ordered` starts, the normal score and d value / d score
    there, and its shape.

    The log of that slope is taken to be constant (a normal tail), or to rise in proportion to the
    score (a lognormal one). The tail is the longest that agrees with one of these, so at a sharp
    edge it has only the last few values.
    """
    size, scores = len(ordered) // 2, table[::-1]
    log_slopes, highest = np.empty(size), -np.inf
    for i in range(size):
        log_slopes[i] = local[-1 - i if sign > 0 else i] - normal_surprise(scores[i] ** 2, 1)
        highest = max(highest, log_slopes[i]) if 2 <= i < _FEWEST_IN_TAIL else highest
    for i in range(2 if size > _FEWEST_IN_TAIL else 0):  # wild values say nothing of the shape
        log_slopes[i] = min(log_slopes[i], highest)
    while True:
        level, centre = log_slopes[:size].mean(), scores[:size].mean()
        trend = spread = drift = misfit = 0.0
        for i in range(size):
            trend += (scores[i] - centre) * (log_slopes[i] - level)
            spread += (scores[i] - centre) ** 2
        spread = max(spread, 1e-9)
        shape = trend / spread if trend > _DEVIATIONS * spread**0.5 else 0.0
        for i in range(size):
            drift += log_slopes[i] - level - shape * (scores[i] - centre)
            misfit = max(misfit, drift**2 / (i + _FEWEST_IN_TAIL))
        if size < 2 * _FEWEST_IN_TAIL or misfit < _DEVIATIONS**2:
            first = size // 4
            slope = np.exp(level + shape * (scores[first] - centre))
            return sign * ordered[-1 - first if sign > 0 else first], scores[first], slope, shape
        size //= 2

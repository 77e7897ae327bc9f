"""The entropy of one variable, from the gaps between its sorted values.

A window that spans w gaps holds a share of the probability whose log has mean ψ(w) − ψ(n + 1),
whatever the distribution. So log(width) − ψ(w) + ψ(n + 1) estimates −log density.
"""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.scalars import log, unsigned
from fastknn.numerics.special import digamma

_GAPS_TO_A_BOUND = 8
_K = 4  # no more than the gaps in the widest window of the smallest sample
_BY_CHANCE = 2.8  # over √n: 4.5 standard deviations of the difference between the two estimates


@kernel
def spacing_entropy(
    ordered: Floats,
    order: Integers,
    low: float,
    high: float,
    resolution: float,
    local: Floats,
    ranks: Integers,
) -> int:
    """Fill `local` and `ranks` for a column whose rows `order` hold the values `ordered`.

    No window counts as narrower than `resolution`. Returns the number of gaps that are 0,
    or n if a whole window is.
    """
    n, log_shares = len(ordered), _window_shares(len(ordered))
    reach = len(log_shares) // 2
    # A bound serves as one more sorted value, unless the sample stops well short of it.
    inner = min(_GAPS_TO_A_BOUND, n - 1)
    if ordered[0] - low > ordered[inner] - ordered[0]:
        low = -np.inf
    if high - ordered[-1] > ordered[-1] - ordered[-1 - inner]:
        high = np.inf
    values, edge = np.empty(n), min(3 * reach, (n + 1) // 2)
    ties = empty = 0
    # Away from the ends all windows are alike, which lets this loop vectorise.
    for rank in range(unsigned(edge), unsigned(n - edge)):
        width = ordered[rank + unsigned(reach)] - ordered[rank - unsigned(reach)]
        values[rank] = log(max(width, resolution)) - log_shares[2 * reach]
        empty += width == 0
    for step in range(2 * edge):
        rank = step if step < edge else n - 2 * edge + step
        first, last = _window(rank, n, reach)
        bottom, top, gaps = ordered[first], ordered[last], last - first
        if rank == 0 and low > -np.inf:
            bottom, gaps = low, gaps + 1
        if rank == n - 1 and high < np.inf:
            top, gaps = high, gaps + 1
        narrowest = max(resolution, 1e-16 * abs(top), 5e-324)
        values[rank] = np.log(max(top - bottom, narrowest)) - log_shares[gaps]
        empty += top == bottom
    # An end window looks only inwards, where the density is usually higher: carry the trend on.
    inner, onwards = min(4, (n - 1) // 2), min(0.6, 2 / n ** (1 / 3))
    for end, inside in ((0, inner), (n - 1, n - 1 - inner)):
        values[end] += onwards * max(-4.0, min(4.0, values[end] - values[inside]))
    for rank in range(unsigned(n - 1)):
        ties += ordered[rank] == ordered[rank + unsigned(1)]
    if 100 * ties < n:
        _avoid_voids(ordered, resolution, log_shares[_K], values)
    for rank in range(n):
        local[unsigned(order[rank])], ranks[unsigned(order[rank])] = values[rank], rank
    return n if empty else ties


@portable
def evenness_bias(n: int) -> float:
    """How much too high the estimate is on exact quantiles, whose gaps do not vary at random."""
    return np.log(_widest(n)) - digamma(_widest(n))


def surplus_variance(n: int) -> float:
    """Windows overlap, so about half of each one's variance, 1 / w, cancels in their mean."""
    return 0.5 / _widest(n) / n


@kernel
def _window_shares(n: int) -> Floats:
    """The mean log probability within 0, 1, 2, ... gaps, up to the widest window."""
    shares = np.empty(_widest(n) + 1)
    shares[0] = shares[1] = digamma(1.0) - digamma(n + 1.0)
    for gaps in range(2, len(shares)):
        shares[gaps] = shares[gaps - 1] + 1 / (gaps - 1)
    return shares


@portable
def _widest(n: int) -> int:
    return 2 * (1 + round(n ** (1 / 3) / 2))


@inlined
def _window(rank: int, n: int, reach: int) -> tuple[int, int]:
    """Windows narrow towards the ends, where the density changes fastest."""
    reach = max(1, min(reach, min(rank, n - 1 - rank) // 3))
    # The extreme values enter their own windows only, so that one outlier counts once.
    margin = int(0 < rank < n - 1 and n > 3)
    return max(rank - reach, margin), min(rank + reach, n - 1 - margin)


@kernel
def _avoid_voids(ordered: Floats, resolution: float, log_share: float, values: Floats) -> None:
    """Go by the k-th neighbour instead, where that gives clearly less.

    It is noisier, but unlike a window it does not reach across the void between two clusters.
    """
    n, k = len(ordered), unsigned(_K)
    nearest = np.empty(max(n - 2 * _K, 0))
    for i in range(unsigned(len(nearest))):
        value, radius = ordered[i + k], np.inf
        for shift in range(_K + 1):
            first = i + unsigned(shift)
            radius = min(radius, max(value - ordered[first], ordered[first + k] - value))
        nearest[i] = log(max(2 * radius, resolution)) - log_share
    gain, rare = 0.0, 1.4 + 0.2 * np.log(n)  # by chance, few samples have a row that gains so much
    for i in range(unsigned(len(nearest))):
        own = values[i + k] - nearest[i]
        if rare < own < np.inf:
            values[i + k] = nearest[i]
        else:
            gain += own
    if _BY_CHANCE * np.sqrt(n) < gain < np.inf:
        for i in range(len(nearest)):
            values[i + _K] = nearest[i]

"""The boundary correction of Charzyńska and Gambin (2016), Entropy 18(1):13.

A row's neighbour cube may stick out of the support, where no point can be. Only the part inside
counts: the local value is psi(n) - psi(k) + sum_j log(min(r, high_j - x_j) + min(r, x_j - low_j)).
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.special import digamma
from fastknn.jit.compiling import Floats, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import log, unsigned

_AT_ONCE = 256


class Support(NamedTuple):
    """A box. A periodic axis has no ends, but a `widest` side."""

    low: Floats
    high: Floats
    widest: Floats
    trim: bool  # whether rows on the surface are left out, as NaN


@portable
def radii_to_clipped(
    radii: Floats, points: Floats, n: int, k: int, support: Support, offset: float
) -> None:
    """Turn the k-th distances of some of n rows into local values, in place, and add `offset`."""
    _clip_cubes(0, len(radii), radii, points, support, offset + digamma(n) - digamma(k))


@parallel(grain=4096)
def _clip_cubes(
    start: int, stop: int, radii: Floats, points: Floats, support: Support, offset: float
) -> None:
    volumes, logs = np.empty(_AT_ONCE), np.empty(_AT_ONCE)
    for first in range(start, stop, _AT_ONCE):
        size = min(_AT_ONCE, stop - first)
        for i in range(size):
            volumes[i], logs[i] = 1.0, offset
        for axis in range(points.shape[1]):
            low, high, widest = support.low[axis], support.high[axis], support.widest[axis]
            for i in range(size):
                radius, value = radii[unsigned(first + i)], points[unsigned(first + i), axis]
                side = min(min(radius, high - value) + min(radius, value - low), widest)
                if support.trim and not low < value < high:
                    logs[i] = np.nan
                # One logarithm serves all the sides, unless their product would leave float64.
                if 1e-290 < volumes[i] * side < 1e290:
                    volumes[i] *= side
                else:
                    logs[i] += np.log(side)
        for i in range(size):
            radii[unsigned(first + i)] = logs[i] + log(volumes[i])

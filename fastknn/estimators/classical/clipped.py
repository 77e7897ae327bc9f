"""The boundary correction of Charzyńska and Gambin (2016), Entropy 18(1):13.

A row's neighbour cube may stick out of the support, where no point can be. Only the part inside
counts: the local value is psi(n) - psi(k) + sum_j log(min(r, high_j - x_j) + min(r, x_j - low_j)).
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, inlined, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import log, unsigned
from fastknn.numerics.special import digamma

_AT_ONCE = 256


class Support(NamedTuple):
    """A box. A periodic axis has no ends, but a `widest` side."""

    low: Floats
    high: Floats
    widest: Floats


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
    room = np.empty((2, _AT_ONCE))
    for first in range(start, stop, _AT_ONCE):
        end = min(first + _AT_ONCE, stop)
        _clip_some(radii[first:end], points[first:end], support, offset, room[0], room[1])


@inlined
def _clip_some(
    radii: Floats, points: Floats, support: Support, offset: float, volumes: Floats, column: Floats
) -> None:
    """One logarithm serves all the sides of a cube, unless their product would leave float64."""
    rows = range(unsigned(len(radii)))
    for i in rows:
        volumes[i] = 1.0
    for axis in range(points.shape[1]):
        limits = support.low[axis], support.high[axis], support.widest[axis]
        for i in rows:
            column[i] = points[i, axis]
        for i in rows:
            volume = volumes[i] * _side(column[i], radii[i], *limits)
            volumes[i] = volume if (volume > 1e-290) & (volume < 1e290) else np.nan
    lost = 0
    for i in rows:
        volumes[i] = log(volumes[i])
        lost += np.isnan(volumes[i])
    for i in range(unsigned(len(radii) if lost else 0)):
        if np.isnan(volumes[i]):
            volumes[i] = 0.0
            for axis in range(points.shape[1]):
                limits = support.low[axis], support.high[axis], support.widest[axis]
                volumes[i] += np.log(_side(points[i, axis], radii[i], *limits))
    for i in rows:
        radii[i] = offset + volumes[i]


@inlined
def _side(value: float, radius: float, low: float, high: float, widest: float) -> float:
    return min(min(radius, high - value) + min(radius, value - low), widest)

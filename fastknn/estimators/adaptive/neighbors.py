"""The dependence that a description leaves, measured by nearest neighbours among ranks.

Ranks fill a cube evenly, so a neighbour cube clipped to it has a known share of the probability
under independence, and neither tails nor units matter.
"""

import numpy as np

from fastknn.estimators.adaptive.description import Description
from fastknn.estimators.adaptive.screen import alarm
from fastknn.estimators.classical.clipped import Support, radii_to_clipped
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel, with_team
from fastknn.jit.scalars import unsigned
from fastknn.jit.team import ALONE, Team
from fastknn.numerics.algebra import total
from fastknn.search.grid import Grid, build_grid, build_small_grid
from fastknn.search.index import (
    distances_by_lanes,
    in_row_order,
    max_norm,
    ranked_distances,
    suits_lanes,
)

_NOISE = 0.7  # over √n: the standard deviation of one estimate
_FEW = 1500  # numbers, for which threads would only add to the time


def neighbors(description: Description, k: int) -> Description:
    """Subtract the total correlation of all the mapped columns."""
    ranks, n = description.ranks, len(description.local)
    if ranks is None or n <= k + 1:
        return description
    # Where the screen saw nothing, it takes more to believe the neighbours.
    handicap = (1.2 * alarm(n) if description.screen.quiet else 1) * _NOISE / n**0.5
    return description.less(total_correlation(ranks, np.arange(len(ranks)), k), handicap, neighbors)


def tree(description: Description, k: int) -> Description:
    """Subtract the information in each of the strongest pairs that close no loop."""
    ranks, n = description.ranks, len(description.local)
    # Three columns are few enough for the neighbours to see at once all that the pairs would show.
    if ranks is None or n <= k + 1 or len(ranks) <= 3 or not len(description.screen.forest):
        return description
    pairs = description.screen.forest
    if suits_lanes(n, 2):
        each = np.empty((len(pairs), n))
        _each_pair(0, len(pairs), ranks, pairs, k, each)
        local = np.add.reduce(each)
    else:
        local = sum((total_correlation(ranks, pair, k) for pair in pairs), np.zeros(n))
    return description.less(local, 1.5 * _NOISE * (len(pairs) / n) ** 0.5, tree)


def forecast(description: Description, rows: Integers) -> float:
    """A cautious guess at the total correlation that all the rows would show, from some of them."""
    assert description.ranks is not None
    d, n = description.ranks.shape
    grid = build_grid(_points(description.ranks.take(rows, axis=1), np.arange(d)))
    distances = ranked_distances(grid, 4, max_norm(), 2)
    nearest, fourth = _surprise(grid, 1, distances, 0, n), _surprise(grid, 4, distances, 1, n)
    fine, coarse = -nearest.mean(), -fourth.mean()
    noise = max(_NOISE, 1.2 * fourth.std()) / grid.size**0.5
    # The nearest neighbour is twice as noisy. What it adds to the fourth, more rows will add again.
    growth = max(fine - coarse - 4 * noise, 0)
    return float(max(coarse - 1.8 * noise, fine + growth - 4 * noise))


def total_correlation(ranks: Integers, columns: Integers, k: int) -> Floats:
    """Local values from the k-th neighbour; or from the first, the more that k rows would blur."""
    n, d = ranks.shape[1], len(columns)
    if n * d <= _FEW:
        return _in_one_call(ALONE, ranks, columns, k)
    if suits_lanes(n, d):
        return with_team(_in_one_call, None, ranks, columns, k)
    grid = build_grid(_points(ranks, columns))
    return _from_distances(grid, k, ranked_distances(grid, k, max_norm(), 2))


@parallel(grain=1)
def _each_pair(
    start: int, stop: int, ranks: Integers, pairs: Integers, k: int, each: Floats
) -> None:
    for pair in range(start, stop):
        local = _in_one_call(ALONE, ranks, pairs[pair], k)
        for i in range(len(local)):
            each[pair, i] = local[i]


@kernel
def _in_one_call(team: Team, ranks: Integers, columns: Integers, k: int) -> Floats:
    grid = build_small_grid(_points(ranks, columns))
    return _from_distances(grid, k, distances_by_lanes(team, grid, k, max_norm(), 2))


@portable
def _points(ranks: Integers, columns: Integers) -> Floats:
    points = np.empty((ranks.shape[1], len(columns)))
    _transpose(0, len(points), ranks, columns, points)
    return points


@parallel(grain=16384)
def _transpose(start: int, stop: int, ranks: Integers, columns: Integers, points: Floats) -> None:
    for first in range(start, stop, 256):
        for axis, column in enumerate(columns):
            for i in range(unsigned(first), unsigned(min(first + 256, stop))):
                points[i, axis] = ranks[column, i]


@portable
def _from_distances(grid: Grid, k: int, distances: Floats) -> Floats:
    n, d = grid.size, grid.points.shape[1]
    coarse = _surprise(grid, k, distances, 1, n)
    seen = -total(coarse) / n
    # Dependence is blurred once the structure is as fine as the cubes, of side (k / n)^(1/d).
    blur, fine, weight = seen + 2 - np.log(n / k) / d, coarse, 0.0
    if k > 1 and seen >= 0.15 and blur >= 0:
        fine = _surprise(grid, 1, distances, 0, n)
        trust = 1.0 if -total(fine) / n - seen > 4 * _NOISE / np.sqrt(n) else min(blur, 1.0)
        weight = trust * k / (k - 1)  # what is lost grows about in proportion to k
    _blend(coarse, fine, weight)
    return in_row_order(grid, coarse)


@portable
def _surprise(grid: Grid, k: int, distances: Floats, column: int, n: int) -> Floats:
    """Local entropies of points whose coordinates are ranks among n, scaled to the unit cube."""
    d = grid.points.shape[1]
    radii, cube = _in_cube(distances, column, n, d)
    radii_to_clipped(radii, grid.points, grid.size, k, cube, -d * np.log(n - 0.5))
    return radii


@kernel
def _in_cube(distances: Floats, column: int, n: int, d: int) -> tuple[Floats, Support]:
    """The fractions allow for ranks being whole numbers, of which the row itself takes one."""
    radii, low, high, widest = np.empty(len(distances)), np.empty(d), np.empty(d), np.empty(d)
    for i in range(len(radii)):
        radii[i] = distances[i, column] - 0.25
    for axis in range(d):
        low[axis], high[axis], widest[axis] = -0.25, n - 0.75, np.inf
    return radii, Support(low, high, widest)


@kernel
def _blend(coarse: Floats, fine: Floats, weight: float) -> None:
    """Turn `coarse` into the negative of a mix of both."""
    for i in range(len(coarse)):
        coarse[i] = weight * (coarse[i] - fine[i]) - coarse[i]

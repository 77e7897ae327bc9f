"""The dependence that a map leaves, measured by nearest neighbours among ranks.

Ranks fill a cube evenly, so a neighbour cube clipped to it has a known share of the probability
under independence, and neither tails nor units matter.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.special import ndtr, polygamma

from fastknn.estimators.adaptive.fit import Fit, Surprisal
from fastknn.estimators.adaptive.screen import critical_value
from fastknn.estimators.classical.clipped import Support, radii_to_clipped
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel, with_team
from fastknn.jit.scalars import unsigned
from fastknn.jit.team import ALONE, Team
from fastknn.numerics.algebra import add_multiple, total
from fastknn.search.grid import Grid
from fastknn.search.index import (
    distances_by_walks,
    grid_for,
    in_row_order,
    max_norm,
    neighbors_among,
    ranked_distances,
    suits_one_call,
)

NOISE = 0.7  # over √n: the standard deviation of one estimate
# In more columns than this, a search grows faster than n, so the rows are searched in blocks.
_FEW_COLUMNS, _BLOCK = 6, 50_000
_FEW = 1500  # numbers, for which threads would only add to the time


def neighbors(fit: Fit, k: int, pooled: bool = False) -> Fit:
    """Subtract the total correlation of all the mapped columns; perhaps one of many `pooled`."""
    ranks, n = fit.ranks, len(fit.local)
    if ranks is None or n <= k + 1:
        return fit
    # If the screen found no dependence, the neighbours' estimate must be significant by itself.
    penalty = (1.2 * critical_value(n) if fit.screen.is_independent else 1) * NOISE / n**0.5
    columns = np.arange(len(ranks))
    if len(ranks) <= _FEW_COLUMNS or n < 2 * _BLOCK:
        local = total_correlation(ranks, columns, k, pooled)
    else:
        local, blocks = np.empty(n), np.random.default_rng(0).permutation(n)
        for rows in np.array_split(blocks, n // _BLOCK):
            # Ranks within the block fill its cube evenly, whatever rows it has.
            within = ranks.take(rows, axis=1).argsort().argsort().astype(ranks.dtype)
            local[rows] = total_correlation(within, columns, k, True)
    at = partial(_at, ranks, [columns], k, total(local) / n)
    return fit.less("neighbors", local, penalty, at)


def tree(fit: Fit, k: int) -> Fit:
    """Subtract the information in each pair of the Chow–Liu tree of the mapped columns."""
    ranks, n = fit.ranks, len(fit.local)
    # Three columns are few enough for the neighbours to see at once all that the pairs would show.
    if ranks is None or n <= k + 1 or len(ranks) <= 3 or not len(fit.screen.forest):
        return fit
    pairs = fit.screen.forest
    local, penalty = pair_dependence(ranks, pairs, k)
    return fit.less("tree", local, penalty, partial(_at, ranks, pairs, k, total(local) / n))


@portable
def pair_dependence(ranks: Integers, pairs: Integers, k: int) -> tuple[Floats, float]:
    """The local information summed over pairs of columns, and how much of its mean may be noise."""
    n = ranks.shape[1]
    local, each = np.zeros(n), np.empty((len(pairs) * suits_one_call(n, 2), n))
    _each_pair(0, len(each), ranks, pairs, k, each)
    for at in range(len(pairs)):
        add_multiple(
            local, 1.0, each[at] if len(each) else rank_dependence(ranks, pairs[at], k, True)
        )
    return local, 1.5 * NOISE * (len(pairs) / n) ** 0.5


def _at(
    ranks: Integers, subsets: Iterable[Integers], k: int, mean: float, scores: Floats
) -> Surprisal:
    """The local dependence within each subset of the columns, summed, at rows with these scores.

    Twice the neighbours make it less noisy. It is shifted to give the `mean` on the sample itself.
    """
    n, dependence, noise = ranks.shape[1], np.full(scores.shape[1], mean), 0.0
    k = min(2 * k, n - 1)
    for columns in subsets:
        points = _points(ranks, columns)
        grid = grid_for(points, max_norm(), k)
        own = _local_entropies(grid, k, ranked_distances(grid, k, max_norm(), 1), 0, n).mean()
        queries = np.ascontiguousarray(ndtr(scores[columns]).T) * n - 0.5
        radii = neighbors_among(points, queries, k, max_norm(), False)[0].ravel()
        cube = Support(*(np.full(len(columns), edge) for edge in (-0.5, n - 0.5, np.inf)))
        radii_to_clipped(radii, queries, n + 1, k, cube, -len(columns) * np.log(n))
        dependence, noise = dependence + own - radii, noise + float(polygamma(1, k))
    return Surprisal(dependence, noise)


def forecast(fit: Fit, rows: Integers) -> float:
    """A cautious guess at the total correlation that all the rows would show, from some of them."""
    assert fit.ranks is not None
    d, n = fit.ranks.shape
    grid = grid_for(_points(fit.ranks.take(rows, axis=1), np.arange(d)), max_norm(), 4)
    distances = ranked_distances(grid, 4, max_norm(), 2)
    nearest = _local_entropies(grid, 1, distances, 0, n)
    fourth = _local_entropies(grid, 4, distances, 1, n)
    fine, coarse = -nearest.mean(), -fourth.mean()
    noise = max(NOISE, 1.2 * fourth.std()) / grid.size**0.5
    # The nearest neighbour is twice as noisy. What it adds to the fourth, more rows will add again.
    growth = max(fine - coarse - 4 * noise, 0)
    return float(max(coarse - 1.8 * noise, fine + growth - 4 * noise))


def total_correlation(ranks: Integers, columns: Integers, k: int, pooled: bool = False) -> Floats:
    """Local values from the k-th neighbour, extrapolated by the first if dependence is sharp."""
    n, d = ranks.shape[1], len(columns)
    if n * d <= _FEW:
        return _in_one_call(ALONE, ranks, columns, k, pooled)
    if suits_one_call(n, d):
        return with_team(_in_one_call, None, ranks, columns, k, pooled)
    return rank_dependence(ranks, columns, k, pooled)


@portable
def rank_dependence(ranks: Integers, columns: Integers, k: int, pooled: bool) -> Floats:
    """`total_correlation`, step by step."""
    grid = grid_for(_points(ranks, columns), max_norm(), k)
    return _from_distances(grid, k, pooled, ranked_distances(grid, k, max_norm(), 2))


@parallel(grain=1)
def _each_pair(
    start: int, stop: int, ranks: Integers, pairs: Integers, k: int, each: Floats
) -> None:
    for pair in range(start, stop):
        local = _in_one_call(ALONE, ranks, pairs[pair], k, True)
        for i in range(len(local)):
            each[pair, i] = local[i]


@kernel
def _in_one_call(team: Team, ranks: Integers, columns: Integers, k: int, pooled: bool) -> Floats:
    grid = grid_for(_points(ranks, columns), max_norm(), k, team)
    return _from_distances(grid, k, pooled, distances_by_walks(team, grid, k, max_norm(), 2))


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
def _from_distances(grid: Grid, k: int, pooled: bool, distances: Floats) -> Floats:
    n, d = grid.size, grid.points.shape[1]
    coarse = _local_entropies(grid, k, distances, 1, n)
    seen = -total(coarse) / n
    # Dependence is blurred once the structure is as fine as the cubes, of side (k / n)^(1/d).
    blur, fine, weight = seen + 2 - np.log(n / k) / d, coarse, 0.0
    if k > 1 and seen >= 0.15:
        fine = _local_entropies(grid, 1, distances, 0, n)
        # Sharp edges blur sooner, and then the nearest neighbour shows more. Among many pooled
        # estimates its noise averages out, so it takes less evidence.
        deviate = (-total(fine) / n - seen) * np.sqrt(n) / NOISE
        trust = min(max(blur, deviate / 2 - (0.5 if pooled else 1.5), 0.0), 1.0)
        weight = trust * k / (k - 1)  # what is lost grows about in proportion to k
    _blend(coarse, fine, weight)
    return in_row_order(grid, coarse)


@portable
def _local_entropies(grid: Grid, k: int, distances: Floats, column: int, n: int) -> Floats:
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

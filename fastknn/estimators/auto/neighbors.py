"""The dependence that a description leaves, measured by nearest neighbours among ranks.

Ranks fill a cube evenly, so a neighbour cube clipped to it has a known share of the probability
under independence, and neither tails nor units matter.
"""

import numpy as np

from fastknn.estimators.auto.description import Description
from fastknn.estimators.clipped import Support, radii_to_clipped
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import with_team
from fastknn.jit.team import Team
from fastknn.search.grid import Grid, build_grid
from fastknn.search.index import (
    in_row_order,
    kth_distances,
    kth_distances_by_lanes,
    max_norm,
    suits_lanes,
)

_NOISE = 0.7  # over √n: the standard deviation of one estimate


def joint(description: Description, k: int) -> Description:
    """Subtract the total correlation of all the residual's columns."""
    residual = description.residual
    if residual is None or residual.n <= k + 1:
        return description
    # Where the screen saw nothing, it takes more to believe the neighbours.
    handicap = (3.5 if residual.screen.quiet else 1) * _NOISE / residual.n**0.5
    return description.less("neighbors", total_correlation(residual.ranks, k), handicap)


def tree(description: Description, k: int) -> Description:
    """Subtract the information in each of the residual's strongest pairs that close no loop."""
    residual = description.residual
    if residual is None or residual.n <= k + 1 or residual.d < 3 or not residual.screen.forest:
        return description
    pairs = residual.screen.forest
    local = np.zeros(residual.n)
    for pair in pairs:
        local += total_correlation(residual.ranks[list(pair)], k)
    return description.less("tree", local, 1.5 * _NOISE * (len(pairs) / residual.n) ** 0.5)


def total_correlation(ranks: Integers, k: int) -> Floats:
    """Local values from the k-th neighbour; or from the first, the more that k rows would blur."""
    d, n = ranks.shape
    grid = build_grid(np.ascontiguousarray(ranks.T, np.float64))
    coarse = _log_density(grid, k)
    seen = coarse.sum() / n
    # Dependence is blurred once the structure is as fine as the cubes, of side (k / n)^(1/d).
    blur = seen + 2 - np.log(n / k) / d
    if k == 1 or seen < 0.15 or blur < 0:
        return coarse
    gain = _log_density(grid, 1) - coarse
    trust = 1 if gain.sum() / n > 4 * _NOISE / n**0.5 else min(blur, 1)
    return coarse + trust * k / (k - 1) * gain  # what is lost grows about in proportion to k


def _log_density(grid: Grid, k: int) -> Floats:
    if suits_lanes(grid.size, grid.points.shape[1]):
        return with_team(_small_log_density, None, grid, k)
    return _from_radii(grid, k, kth_distances(grid, k, max_norm()))


@kernel
def _small_log_density(team: Team, grid: Grid, k: int) -> Floats:
    return _from_radii(grid, k, kth_distances_by_lanes(team, grid, k, max_norm()))


@portable
def _from_radii(grid: Grid, k: int, radii: Floats) -> Floats:
    n, d = grid.size, grid.points.shape[1]
    # The fractions allow for ranks being whole numbers, of which the row itself takes one.
    _affine(radii, 1.0, -0.25)
    radii_to_clipped(radii, grid.points, n, k, _cube(n, d), -d * np.log(n - 0.5))
    _affine(radii, -1.0, 0.0)
    return in_row_order(grid, radii)


@kernel
def _cube(n: int, d: int) -> Support:
    low, high, widest = np.empty(d), np.empty(d), np.empty(d)
    for axis in range(d):
        low[axis], high[axis], widest[axis] = -0.25, n - 0.75, np.inf
    return Support(low, high, widest)


@kernel
def _affine(values: Floats, factor: float, offset: float) -> None:
    for i in range(len(values)):
        values[i] = factor * values[i] + offset

"""Give queries from another sample what a grid's own points have for free: a place to start."""

import numpy as np

from fastknn.jit.compiling import inlined
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import just_above, lowest_bit
from fastknn.jit.vectors import LANES, bits, full_vector, load, max_lane, maximum
from fastknn.search.grid import CHILD, Grid, points_of, root_of
from fastknn.search.lanes import Job
from fastknn.search.metric import SQUARES, Metric, pair_distance


@parallel(grain=32)
def place_queries(
    start: int, stop: int, grid: Grid, queries: Grid, metric: Metric, job: Job
) -> None:
    """Find each group's home, and bound each query's k-th distance by k points close to it."""
    _place(start, stop, grid, queries, metric, job)


@inlined
def _place(start: int, stop: int, grid: Grid, queries: Grid, metric: Metric, job: Job) -> None:
    cube_corner = grid.points.shape[1] ** (1 / metric.p) * (1 + 1e-9)
    for group in range(start, stop):
        first, end = points_of(queries, group)
        for i in range(first, end):
            cell = job.homes[group] = _nearby_cell(grid, queries, i)
            begin = min(points_of(grid, cell)[0], grid.size - job.k)
            bound = 0.0
            for j in range(begin, begin + job.k):
                bound = max(
                    bound, pair_distance(queries.points, i, grid.points, j, np.inf, metric.period)
                )
            bound *= cube_corner
            job.distances[i, -1] = just_above(bound * bound if metric.norm == SQUARES else bound)


@inlined
def _nearby_cell(grid: Grid, queries: Grid, i: int) -> int:
    d = grid.points.shape[1]
    node = root_of(grid)
    while node >= grid.cells:
        at = (node - grid.cells) * 2 * d * LANES
        gap = full_vector(-np.inf)
        for axis in range(d):
            low = load(grid.boxes, at + axis * LANES)
            high, query = load(grid.boxes, at + (d + axis) * LANES), queries.points[i, axis]
            gap = maximum(gap, maximum(low - query, query - high))
        node = grid.links[CHILD, node] + lowest_bit(bits(gap == -max_lane(0.0 - gap)))
    return node

"""Give queries from another sample what a grid's own points have for free: a place to start."""

import numpy as np

from fastknn.jit.compiling import Floats, inlined
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import just_above, lowest_bit
from fastknn.jit.vectors import bits, full_vector, maximum, min_lane
from fastknn.search.grid import CHILD, Grid, points_of, root_of
from fastknn.search.jobs import Job
from fastknn.search.metric import SQUARES, Metric, pair_distance, steps_to_boxes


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
            cell = job.homes[group] = _nearby_cell(grid, queries, i, metric.period)
            begin = min(points_of(grid, cell)[0], grid.size - job.k)
            bound = 0.0
            for j in range(begin, begin + job.k):
                bound = max(
                    bound, pair_distance(queries.points, i, grid.points, j, np.inf, metric.period)
                )
            bound *= cube_corner
            job.distances[i, -1] = just_above(bound**metric.p if metric.norm >= SQUARES else bound)


@inlined
def _nearby_cell(grid: Grid, queries: Grid, i: int, period: Floats) -> int:
    node = root_of(grid)
    while node >= grid.cells:
        gap = full_vector(-np.inf)
        for axis in range(grid.points.shape[1]):
            steps = steps_to_boxes(grid, node, queries.points[i, axis], axis, period)[0]
            gap = maximum(gap, steps)
        node = grid.links[CHILD, node] + lowest_bit(bits(gap == min_lane(gap)))
    return node

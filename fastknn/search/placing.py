"""Give queries from another sample what a grid's own points have for free: a place to start."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.parallel import parallel
from fastknn.jit.reductions import bits, min_lane
from fastknn.jit.scalars import lowest_bit
from fastknn.jit.vectors import full_vector, maximum
from fastknn.search.grid import CHILD, Grid, points_of, root_of
from fastknn.search.metric import steps_to_boxes


@parallel(grain=256)
def place_queries(
    start: int, stop: int, grid: Grid, queries: Grid, period: Floats, homes: Integers
) -> None:
    """For each of a range of the queries' cells, find a cell of the grid that is near it."""
    for cell in range(start, stop):
        node, query = root_of(grid), points_of(queries, cell)[0]
        while node >= grid.cells:
            gap = full_vector(-np.inf)
            for axis in range(grid.points.shape[1]):
                steps = steps_to_boxes(grid, node, queries.points[query, axis], axis, period)[0]
                gap = maximum(gap, steps)
            node = grid.links[CHILD, node] + lowest_bit(bits(gap == min_lane(gap)))
        homes[cell] = node

"""The adaptive grid: rows in cells of eight, under a tree of tight boxes with eight children each.

Nodes are numbered level by level: the cells first, the root last. A node's children are
consecutive, and so are its points. A node just above the cells is a *twig*, and one above the twigs
a *block*.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.deferring import deferred
from fastknn.jit.memory import gather, load, store
from fastknn.jit.parallel import parallel
from fastknn.jit.reductions import max_lane, min_lane
from fastknn.jit.scalars import aligned, keep_rolled, unsigned, with_width
from fastknn.jit.team import ALONE, Team, run_on
from fastknn.jit.vectors import (
    LANES,
    Lanes,
    full_vector,
    lane_numbers,
    maximum,
    minimum,
    narrowed,
    where,
)
from fastknn.search.halving import CELL as CELL
from fastknn.search.halving import arrange
from fastknn.search.regions import as_one_region, deal, is_one_region
from fastknn.search.worklist import MOST_LEVELS

LOW, HIGH = 0, 1
BEGIN, END, CHILD, PARENT = range(4)
BLOCK_LEVEL = 2  # every grid has it: nodes of up to 512 points
TWIG = 8 * CELL  # the most points in a twig
MOST_ROWS = 2**31 - 1 - CELL


class Grid(NamedTuple):
    size: int
    cells: int
    points: Floats  # (size + 8, d): the sample in grid order, padded so that vectors can be read
    rows: Integers  # each point's row in the sample
    links: Integers  # (4, nodes + 8): the BEGIN and END of its points, first CHILD and PARENT
    levels: Integers  # the first node of each level, and the number of nodes
    boxes: Floats  # (nodes - cells, LOW or HIGH, d, 8): the boxes of each node's children
    # (twigs, d, 64): the points once more for filters, as `(x - origin) * unit`, padded with inf
    columns: NDArray[np.float32]
    origin: Floats
    unit: float


@portable
def as_line(points: Floats, rows: Integers) -> Grid:
    """One sorted column, as a grid without cells."""
    no_links, no_levels = np.empty((0, 0), np.int32), np.empty(0, np.int64)
    boxes, columns = np.empty((0, 0, 0, 0)), np.empty((0, 0, 0), np.float32)
    return Grid(len(points), 0, points, rows, no_links, no_levels, boxes, columns, np.empty(0), 1.0)


NO_GRID = as_line(np.empty((0, 0)), np.empty(0, np.int32))


@portable
def build_grid(x: Floats, finest: int = CELL, team: Team = ALONE) -> Grid:
    """Index a finite (n, d) sample. The grid is the same at any number of threads.

    With `TWIG` as the `finest` part it is built sooner, but cells are as wide as their twig.
    """
    return _build_small(x, finest) if is_one_region(x) else _build_large(x, finest, team)


@deferred(like=NO_GRID)
def _build_large(x: Floats, finest: int, team: Team) -> Grid:
    points, rows, edges = deal(x, team)
    run_on(team, arrange, 0, len(edges) - 1, (edges, finest, points, rows))
    return _enclose(points, rows, edges, team)


@kernel
def _build_small(x: Floats, finest: int) -> Grid:
    points, rows, edges = as_one_region(x)
    arrange(0, 1, edges, finest, points, rows)
    return _enclose(points, rows, edges, ALONE)


@kernel
def build_on_line(values: Floats, order: Integers) -> Grid:
    """For one column that is already sorted, and stays so."""
    points, rows, edges = as_one_region(values.reshape((-1, 1)))
    for i in range(unsigned(len(order))):
        rows[i] = order[i]
    return _enclose(points, rows, edges, ALONE)


@portable
def _enclose(points: Floats, rows: Integers, edges: Integers, team: Team) -> Grid:
    n, d = len(rows) - CELL, points.shape[1]
    levels = np.empty(MOST_LEVELS, np.int64)
    levels = levels[: _link(edges, levels, np.empty((4, 0), np.int32))]
    cells, nodes = levels[1], levels[-1]
    links = np.zeros((4, nodes + LANES), np.int32)
    _link(edges, levels, links)
    boxes = aligned((nodes - cells) * 2 * d * LANES, np.float64).reshape((-1, 2, d, LANES))
    columns = aligned((levels[2] - cells) * d * TWIG // 2, np.float64).view(np.float32)
    origin = np.empty(d)
    unit = _choose_origin(points, n, origin)
    grid = Grid(
        n, cells, points, rows, links, levels, boxes, columns.reshape((-1, d, TWIG)), origin, unit
    )
    run_on(team, _fill_twigs, cells, levels[BLOCK_LEVEL], (grid,))
    _bound_nodes(grid)
    return grid


@inlined
def with_dimension(grid: Grid, d: int) -> Grid:
    """The same grid, whose d is given as a constant, so that LLVM unrolls the loops over axes."""
    return Grid(*(grid[:2] + (with_width(grid.points, d),) + grid[3:]))


@inlined
def root_of(grid: Grid) -> int:
    return grid.levels[len(grid.levels) - 1] - 1


@inlined
def points_of(grid: Grid, node: int) -> tuple[int, int]:
    return grid.links[BEGIN, unsigned(node)], grid.links[END, unsigned(node)]


@inlined
def extent(grid: Grid, node: int, axis: int) -> tuple[float, float]:
    """The lowest and highest coordinate under a node that is not a cell."""
    d = grid.points.shape[1]
    at = ((node - grid.cells) * 2 * d + axis) * LANES
    return min_lane(load(grid.boxes, at)), max_lane(load(grid.boxes, at + d * LANES))


@portable
def in_units_of(grid: Grid, queries: Grid) -> Grid:
    """The queries, with their columns written anew for the grid that they will search."""
    queries = Grid(*(queries[:-2] + grid[-2:]))
    _fill_twigs(queries.cells, queries.levels[BLOCK_LEVEL], queries)
    return queries


@portable
def twigs_of(grid: Grid) -> int:
    return len(grid.columns)


@inlined
def children_mask(grid: Grid, node: int) -> int:
    """A bit for each child."""
    return (1 << grid.links[CHILD, unsigned(node + 1)] - grid.links[CHILD, unsigned(node)]) - 1


@inlined
def column_at(grid: Grid, twig: int, axis: int) -> int:
    """Where a twig's values on an axis begin in the flat `columns`."""
    return ((twig - grid.cells) * grid.points.shape[1] + axis) * TWIG


@inlined
def in_units(grid: Grid, axis: int, values: Lanes) -> Lanes:
    """Coordinates in the units of the `columns`."""
    return (values - grid.origin[unsigned(axis)]) * grid.unit


@inlined
def as_column(grid: Grid, axis: int, values: Lanes) -> Lanes:
    """The same, and rounded as they are."""
    return narrowed(in_units(grid, axis, values))


@kernel
def _choose_origin(points: Floats, n: int, origin: Floats) -> float:
    """Put the origin among most of the points, where float32 is finest, and return a unit."""
    spread = 0.0
    for axis in range(len(origin)):
        a, b, c = points[n // 5, axis], points[3 * n // 7, axis], points[5 * n // 6, axis]
        origin[axis] = max(min(a, b), min(max(a, b), c))
        spread = max(spread, max(a, b, c) - min(a, b, c))
    return 1 / min(max(spread, 1e-300), 1e300) if spread else 1.0


@kernel
def _link(edges: Integers, levels: Integers, links: Integers) -> int:
    """Group the points by eight, then the groups, and so on; return the length of `levels`.

    A node that straddled a cut between regions would have a loose box, so regions join only whole,
    with their siblings. Without room in `links`, the nodes are just counted.
    """
    regions = len(edges) - 1
    below = np.empty(regions + 1, np.int64)  # where each region starts in the level below
    for region in range(regions + 1):
        below[region] = edges[region]
    node = level = levels[0] = 0
    while level <= BLOCK_LEVEL or node - levels[level - 1] > 1:
        region = 0
        while region < regions:
            span = 1
            while level and span < regions and not region & span:
                if below[region + 2 * span] - below[region] > 8:
                    break
                span *= 2
            begin, end = below[region], below[region + span]
            below[region] = node
            for first in range(begin, end, 8):
                if links.shape[1]:
                    _adopt(links, node, first, min(first + 8, end), level)
                node += 1
            for joined in range(region + 1, region + span):
                below[joined] = node
            region += span
        level += 1
        levels[level] = below[regions] = node
    if links.shape[1]:
        links[PARENT, node - 1], links[CHILD, node] = node, node - 1
    return level + 1


@inlined
def _adopt(links: Integers, node: int, first: int, end: int, level: int) -> None:
    if level == 0:
        links[BEGIN, node], links[END, node] = first, end
        return
    links[BEGIN, node], links[END, node] = links[BEGIN, first], links[END, end - 1]
    links[CHILD, node] = first
    for child in range(unsigned(first), unsigned(end)):
        links[PARENT, child] = node


@parallel(grain=8)
def _fill_twigs(start: int, stop: int, grid: Grid) -> None:
    """Write their columns and bound their cells. A missing cell gets a box that is nowhere."""
    points, links, boxes = grid.points, grid.links, grid.boxes
    d, ends = points.shape[1], np.empty(2 * LANES)
    for node in range(start, stop):
        at, (begin, end) = unsigned(node - grid.cells), points_of(grid, node)
        for axis in range(d):
            for first in range(0, TWIG, LANES):
                keep_rolled()
                values = gather(points, min(begin + first, end) * d + axis, lane_numbers() * d)
                values = where(lane_numbers() < end - begin - first, values, np.inf)
                store(
                    grid.columns, column_at(grid, node, axis) + first, as_column(grid, axis, values)
                )
        for lane in range(LANES):
            cell = unsigned(links[CHILD, unsigned(node)] + lane)
            present = cell < links[CHILD, unsigned(node + 1)]
            for first in range(0, d, LANES):
                low, high = full_vector(np.inf), full_vector(-np.inf)
                for i in range(links[BEGIN, cell], links[END, cell] if present else 0):
                    row = load(points, i * d + first)
                    low, high = minimum(low, row), maximum(high, row)
                store(ends, 0, low)
                store(ends, LANES, high)
                for axis in range(unsigned(first), unsigned(min(first + LANES, d))):
                    boxes[at, LOW, axis, lane] = ends[axis & 7]
                    boxes[at, HIGH, axis, lane] = ends[axis & 7 | LANES]


@kernel
def _bound_nodes(grid: Grid) -> None:
    """Bound the levels above the cells, and fill the padding with copies of the last point."""
    d = grid.points.shape[1]
    for node in range(grid.levels[2], grid.levels[-1]):
        for lane in range(LANES):
            child = grid.links[CHILD, node] + lane
            for axis in range(d):
                low, high = np.inf, -np.inf
                if child < grid.links[CHILD, node + 1]:
                    low, high = extent(grid, child, axis)
                grid.boxes[node - grid.cells, LOW, axis, lane] = low
                grid.boxes[node - grid.cells, HIGH, axis, lane] = high
    for i in range(grid.size, len(grid.points)):
        grid.rows[i] = grid.rows[grid.size - 1]
        for axis in range(d):
            grid.points[i, axis] = grid.points[grid.size - 1, axis]

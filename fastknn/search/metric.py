"""Distances from eight queries to eight points or boxes, as one tile.

Every step is monotone under rounding, so a box is never found farther than a point inside it.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, inlined
from fastknn.jit.scalars import unsigned
from fastknn.jit.vectors import (
    LANES,
    Lanes,
    full_tile,
    load,
    load_each,
    maximum,
    minimum,
    row_numbers,
    where,
)
from fastknn.search.grid import Grid, points_of

# How the lanes combine the axes. POWERS takes the largest as a bound, then measures pair by pair.
LARGEST, POWERS, SUM, SQUARES = range(4)
OTHER_SAMPLE = -1  # as a Theiler window: the queries are not rows of the grid


class Metric(NamedTuple):
    norm: int
    p: float
    period: Floats  # one per axis, infinite where open; empty if all are open
    theiler: int  # rows this close in time are no neighbours; at 0, only the query itself


@inlined
def gather_queries(queries: Grid, first: int, columns: Floats) -> None:
    """Write eight queries to `columns`, one vector per axis."""
    for axis in range(queries.points.shape[1]):
        for lane in range(LANES):
            value = queries.points[unsigned(first + lane), unsigned(axis)]
            columns[unsigned(axis * LANES + lane)] = value


@inlined
def _combine(norm: int, total: Lanes, step: Lanes) -> Lanes:
    if norm < SUM:
        return maximum(total, step)
    return total + step if norm == SUM else total + step * step


@inlined
def cell_distances(grid: Grid, cell: int, columns: Floats, metric: Metric) -> Lanes:
    """From eight queries, a lane each, to a cell's points, a row each. Spare rows are infinite."""
    first, end = points_of(grid, cell)
    d = grid.points.shape[1]
    if metric.norm >= SUM:
        total = full_tile(0.0)
        for axis in range(d):
            total = _combine(metric.norm, total, _steps(grid, first, axis, columns, metric.period))
    else:
        total = _steps(grid, first, 0, columns, metric.period)
        for axis in range(1, d):
            total = maximum(total, _steps(grid, first, axis, columns, metric.period))
    return total if end - first == LANES else where(row_numbers() < end - first, total, np.inf)


@inlined
def bound_by_sum(grid: Grid, cell: int, columns: Floats, metric: Metric) -> Lanes:
    """A lower bound on `cell_distances` in the p-norm, by Hölder's inequality."""
    sums = cell_distances(grid, cell, columns, Metric(SUM, 1.0, metric.period, metric.theiler))
    return where(sums < np.inf, sums * (grid.points.shape[1] ** (1 / metric.p - 1) * 0.999), 0.0)


@inlined
def _steps(grid: Grid, first: int, axis: int, columns: Floats, period: Floats) -> Lanes:
    d = grid.points.shape[1]
    steps = abs(load(columns, axis * LANES) - load_each(grid.points, first * d + axis, d))
    return minimum(steps, period[axis] - steps) if len(period) else steps


@inlined
def box_distances(
    grid: Grid, node: int, queries: Grid, first: int, metric: Metric
) -> tuple[Lanes, Lanes]:
    """From eight queries, a row each, to a node's children, a lane each.

    Gives the distance to the nearest place in each box; and in the maximum norm, to the farthest.
    """
    d = grid.points.shape[1]
    at = (node - grid.cells) * 2 * d * LANES
    plain = metric.norm < SUM and not len(metric.period)
    nearest = behind = full_tile(0.0)
    for axis in range(d):
        query = load_each(queries.points, first * d + axis, d)
        to_low = load(grid.boxes, at + axis * LANES) - query
        from_high = query - load(grid.boxes, at + (d + axis) * LANES)
        behind = minimum(behind, minimum(to_low, from_high))
        step = maximum(to_low, from_high)
        if plain:
            nearest = maximum(nearest, step)
            continue
        if len(metric.period):
            step = minimum(step, metric.period[axis] + minimum(to_low, from_high))
        nearest = _combine(metric.norm, nearest, maximum(step, 0.0))
    return nearest, abs(behind)


@inlined
def pair_distance(a: Floats, i: int, b: Floats, j: int, p: float, period: Floats) -> float:
    """Between two rows, for any p. Steps are divided by the largest, so no power overflows."""
    largest = total = 0.0
    for axis in range(a.shape[1]):
        largest = max(largest, _step(a[i, axis], b[j, axis], axis, period))
    if p == np.inf or largest == 0 or largest == np.inf:
        return largest
    for axis in range(a.shape[1]):
        total += (_step(a[i, axis], b[j, axis], axis, period) / largest) ** p
    return largest * total ** (1 / p)


@inlined
def _step(a: float, b: float, axis: int, period: Floats) -> float:
    step = abs(a - b)
    return min(step, period[axis] - step) if len(period) else step

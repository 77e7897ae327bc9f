"""The norms, for numbers, vectors and tiles alike.

Every step is monotone under rounding, so a box is never found farther than a point inside it.
"""

from typing import Any, NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, inlined
from fastknn.jit.memory import load, load_at, load_each
from fastknn.jit.reductions import add_lanes
from fastknn.jit.scalars import keep_rolled, unsigned, with_width
from fastknn.jit.vectors import (
    HALF,
    LANES,
    Lanes,
    full_vector,
    lane_numbers,
    maximum,
    minimum,
    where,
)
from fastknn.search.grid import Grid

# How the steps along the axes make a *total*, which is the distance or its p-th power. BOUNDED
# serves any p at any magnitude: it takes the largest step as a bound, then measures pair by pair.
LARGEST, BOUNDED, SUM, SQUARES, WHOLE_POWERS = range(5)
OTHER_SAMPLE = -1  # as a Theiler window: the queries are not rows of the grid
_SPARE_ROWS = np.array([0.0] * HALF + [np.inf] * HALF)


class Metric(NamedTuple):
    norm: int
    p: float
    period: Floats  # one per axis, infinite where open; empty if all are open
    theiler: int  # rows this close in time are no neighbours; at 0, only the query itself


@inlined
def open_metric(norm: int, metric: Metric) -> Metric:
    """The same metric, known to have this norm and no period, so that LLVM drops other branches."""
    return Metric(norm, metric.p, with_width(metric.period, 0), metric.theiler)


@inlined
def gather_queries(queries: Grid, first: int, columns: Floats) -> None:
    """Write eight queries to `columns`, one vector per axis."""
    for axis in range(queries.points.shape[1]):
        for lane in range(LANES):
            value = queries.points[unsigned(first + lane), unsigned(axis)]
            columns[unsigned(axis * LANES + lane)] = value


@inlined
def steps_between(a: Lanes, b: Lanes, axis: int, period: Floats, wraps: bool = True) -> Lanes:
    """The distances along one axis, the shorter way round if it is periodic.

    Loops over tiles settle beforehand whether any axis `wraps`: a branch would spill registers.
    """
    steps = abs(a - b)
    return minimum(steps, period[unsigned(axis)] - steps) if wraps and len(period) else steps


@inlined
def steps_to_boxes(
    grid: Grid, node: int, query: Lanes, axis: int, period: Floats, wraps: bool = True
) -> tuple[Lanes, Lanes]:
    """The same to each child of a node, negative inside; and minus those to their far sides."""
    d = grid.points.shape[1]
    at = ((node - grid.cells) * 2 * d + axis) * LANES
    to_low, from_high = load(grid.boxes, at) - query, query - load(grid.boxes, at + d * LANES)
    steps, behind = maximum(to_low, from_high), minimum(to_low, from_high)
    if wraps and len(period):
        steps = minimum(steps, period[unsigned(axis)] + behind)
    return steps, behind


@inlined
def zero_totals(count: int) -> Lanes:
    """The totals to four points before any step: infinite beyond the first `count`."""
    return load_each(_SPARE_ROWS, min(max(HALF - count, 0), HALF), 1)


@inlined
def add_steps(norm: int, p: float, total: Lanes, steps: Lanes) -> Lanes:
    """The total with one more axis."""
    if norm < SUM:
        return maximum(total, steps)
    if norm == SUM:
        return total + steps
    terms = steps * steps
    for _ in range(2, int(p) if norm == WHOLE_POWERS else 0):
        terms = terms * steps
    return total + terms


@inlined
def distance_of(total: float, metric: Metric) -> float:
    if metric.norm < SQUARES:
        return total
    return np.sqrt(total) if metric.norm == SQUARES else total ** (1 / metric.p)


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


@inlined
def squared_distances(a: Floats, i: Any, b: Floats, j: Any) -> Lanes:
    """Between eight pairs of rows, which begin at the flat places in the tuples `i` and `j`."""
    d, total = a.shape[1], full_vector(0.0)
    for axis in range(0, d, LANES):
        keep_rolled()
        steps = where(lane_numbers() < d - axis, load_at(a, axis, i) - load_at(b, axis, j), 0.0)
        total = add_lanes(total, steps * steps)
    return total

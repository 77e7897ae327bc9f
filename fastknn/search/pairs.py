"""The last stage of the engines that filter: measure the pairs that passed, in float64.

A pair is one number, with the place of its point above the nine bits of its query.
"""

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.memory import load_at, store
from fastknn.jit.reductions import max_lanes
from fastknn.jit.scalars import keep_rolled, unsigned, with_width
from fastknn.jit.vectors import HALF, LANES, full_vector, lane_numbers, maximum, sqrt, where
from fastknn.search.jobs import Shortlists, insert
from fastknn.search.metric import SQUARES, squared_distances

QUERY_BITS = 9
QUERY = 2**QUERY_BITS - 1


@inlined
def measure_pairs(
    asking: Floats, points: Floats, pairs: Integers, count: int, norm: int, distances: Floats
) -> None:
    """In the maximum or the Euclidean norm. Both lists need room for eight more."""
    store(pairs, count, full_vector(0))
    d = points.shape[1]
    if norm == SQUARES:
        for item in range(0, count, LANES):
            (i, j), (more_i, more_j) = _rows(pairs, item, d), _rows(pairs, item + HALF, d)
            store(distances, item, sqrt(squared_distances(asking, i + more_i, points, j + more_j)))
        return
    whole = (d - 1) & -LANES
    in_last = lane_numbers() < d - whole
    for item in range(0, count, HALF):
        keep_rolled()
        i, j = _rows(pairs, item, d)
        steps = where(in_last, abs(load_at(asking, whole, i) - load_at(points, whole, j)), 0.0)
        for axis in range(0, whole, LANES):
            keep_rolled()
            steps = maximum(steps, abs(load_at(asking, axis, i) - load_at(points, axis, j)))
        store(distances, item, max_lanes(steps))


@inlined
def _rows(pairs: Integers, first: int, d: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """For four pairs, the flat places where their queries begin, and those of their points."""
    (a, b, c, e), shift = four(pairs, first), QUERY_BITS
    queries = (a & QUERY) * d, (b & QUERY) * d, (c & QUERY) * d, (e & QUERY) * d
    return queries, ((a >> shift) * d, (b >> shift) * d, (c >> shift) * d, (e >> shift) * d)


@inlined
def four(items: Integers, first: int) -> tuple[int, int, int, int]:
    a, b = items[unsigned(first)], items[unsigned(first + 1)]
    return a, b, items[unsigned(first + 2)], items[unsigned(first + 3)]


@inlined
def insert_pairs(
    lists: Shortlists, pairs: Integers, distances: Floats, count: int, rows: Integers
) -> None:
    """Lists of one vector without labels get a loop of their own, without branches."""
    if lists.values.shape[1] == LANES and not lists.labels.shape[1]:
        short = Shortlists(with_width(lists.values, LANES), with_width(lists.labels, 0))
        _insert_each(short, pairs, distances, count, rows)
    else:
        _insert_each(lists, pairs, distances, count, rows)


@inlined
def _insert_each(
    lists: Shortlists, pairs: Integers, distances: Floats, count: int, rows: Integers
) -> None:
    for i in range(unsigned(count)):
        keep_rolled()
        insert(lists, pairs[i] & QUERY, distances[i], rows[unsigned(pairs[i] >> QUERY_BITS)])

"""KSG's first estimator for many rearrangements of X against one Y and Z.

Y and Z stay put, so each row's other rows are sorted by distance once. The joint neighbours are
then at the head of that list, and eight rearrangements walk it together, one in each lane.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Floats, Integers, inlined, kernel
from fastknn.jit.memory import load, load_each, load_half, store
from fastknn.jit.networks import sift
from fastknn.jit.parallel import parallel
from fastknn.jit.reductions import bits, min_rows, sum_rows
from fastknn.jit.scalars import aligned, bits_to_float, float_to_bits, unsigned
from fastknn.jit.vectors import HALF, LANES, Lanes, full_vector, maximum, minimum, where
from fastknn.numerics.special import digamma
from fastknn.search.index import build_index, counts_within, max_norm

# A key is the leading bits of a distance, and then a row's number.
_ROW_BITS = 12
_DROPPED_BITS = 63 - (32 - _ROW_BITS)
MOST_ROWS = 1 << _ROW_BITS
_ROW_MASK = MOST_ROWS - 1
_LAST_KEY = 0x7FF << 52 >> _DROPPED_BITS << _ROW_BITS  # that of an infinite distance

Keys = NDArray[np.uint32]


class Lists(NamedTuple):
    columns: Floats  # (d, n)
    keys: Keys  # for each row, the others from near to far; then itself, to fill whole vectors


class _Walk(NamedTuple):
    """The head of one row's list, measured as far as some lane has needed it."""

    distances: Floats
    places: Integers  # of those rows, in a column of X
    size: Integers


def sorted_lists(columns: Floats) -> Lists:
    n = columns.shape[1]
    keys = np.empty((n if len(columns) else 0, n // LANES * LANES + LANES), np.uint32)
    _fill_keys(0, len(keys), columns, keys)
    keys.sort()
    return Lists(columns, keys)


def resampled_ksg(
    x: Floats, rows: Integers, trend: Floats, with_y: Lists, given: Lists, k: int
) -> Floats:
    """For each permutation r in `rows`, the information of `x[:, r] + (trend - trend[:, r])`.

    `with_y` is of Y and Z, and `given` of Z, which may have no columns. Then `trend` must be 0.
    """
    n, groups = x.shape[1], -(-len(rows) // LANES)
    totals, radii = np.zeros(groups * LANES), aligned(groups * n * LANES, np.float64)
    moved, digammas = _rearrange(x, rows, trend, groups), _digammas(n + 1)
    _walk_all(moved, with_y, given, k, digammas, radii, totals)
    if not len(given.columns):
        _add_own_counts(np.ascontiguousarray(x.T), rows, radii, digammas, totals)
    return digammas[k] + totals[: len(rows)] / n


@kernel
def _digammas(count: int) -> Floats:
    table = np.empty(count)
    for i in range(1, count):
        table[i] = digamma(i)
    return table


@parallel(grain=32)
def _fill_keys(start: int, stop: int, columns: Floats, keys: Keys) -> None:
    d, n = columns.shape
    distances = np.empty(n)
    for i in range(start, stop):
        distances[:] = 0.0
        for axis in range(d):
            column, centre = columns[axis], columns[axis, i]
            for j in range(unsigned(n)):
                distances[j] = max(distances[j], abs(column[j] - centre))
        line = keys[i]
        for j in range(unsigned(n)):
            line[j] = float_to_bits(distances[j]) >> _DROPPED_BITS << _ROW_BITS | np.int64(j)
        line[i] = line[n:] = _LAST_KEY | i


@kernel
def _rearrange(x: Floats, rows: Integers, trend: Floats, groups: int) -> Floats:
    """(groups, d, n, lanes). Spare lanes repeat the last permutation."""
    d, n = x.shape
    moved = aligned(groups * d * n * LANES, np.float64).reshape((groups, d, n, LANES))
    for at in range(groups * LANES):
        source = rows[min(at, len(rows) - 1)]
        for axis in range(d):
            values, smooth, out = x[axis], trend[axis], moved[at // LANES, axis]
            for i in range(unsigned(n)):
                j = unsigned(source[i])
                out[i, unsigned(at % LANES)] = values[j] + (smooth[i] - smooth[j])
    return moved


@kernel
def _walk_all(
    x: Floats, with_y: Lists, given: Lists, k: int, digammas: Floats, radii: Floats, totals: Floats
) -> None:
    width = with_y.keys.shape[1]
    walks = (
        _Walk(np.empty(width), np.empty(width, np.int64), np.empty(1, np.int64)),
        _Walk(np.empty(width), np.empty(width, np.int64), np.empty(1, np.int64)),
    )
    room, counts = aligned((HALF + k) * LANES, np.float64), aligned(3 * LANES, np.int64)
    _walk_rows(x, with_y, given, k, digammas, radii, totals, walks, room, counts)


@inlined
def _walk_rows(
    x: Floats,
    with_y: Lists,
    given: Lists,
    k: int,
    digammas: Floats,
    radii: Floats,
    totals: Floats,
    walks: tuple[_Walk, _Walk],
    room: Floats,
    counts: Integers,
) -> None:
    """Add ψ(n_z + 1) − ψ(n_yz + 1) to the totals; and if there is a Z, −ψ(n_xz + 1)."""
    groups, d, n, _ = x.shape
    for i in range(n):
        walks[0].size[0] = walks[1].size[0] = 0
        for group in range(groups):
            radius, seen = _joint_radius(x, group, with_y, walks[0], i, k, room)
            store(radii, (group * n + i) * LANES, radius)
            in_yz = full_vector(1)
            for step in range(0, seen, HALF):
                in_yz = in_yz + _count(load_each(walks[0].distances, step, 1) < radius)
            in_z, in_xz, step = full_vector(1 if len(given.columns) else n), full_vector(1), 0
            while len(given.columns) and _extend(given, walks[1], i, step, radius):
                in_z = in_z + _count(load_each(walks[1].distances, step, 1) < radius)
                in_xz = in_xz + _count(_with_x(x, group, walks[1], i, step, room) < radius)
                step += HALF
            store(counts, 0, in_z)
            store(counts, LANES, in_yz)
            store(counts, 2 * LANES, in_xz)
            for lane in range(unsigned(LANES)):
                term = digammas[unsigned(counts[lane])]
                term -= digammas[unsigned(counts[lane + unsigned(LANES)])]
                if len(given.columns):
                    term -= digammas[unsigned(counts[lane + unsigned(2 * LANES)])]
                totals[unsigned(group * LANES) + lane] += term


@inlined
def _joint_radius(
    x: Floats, group: int, lists: Lists, walk: _Walk, i: int, k: int, room: Floats
) -> tuple[Lanes, int]:
    """The k-th joint distance in each lane, and how much of the list that took."""
    ladder, radius, step = HALF * LANES, full_vector(np.inf), 0
    for rung in range(k - 1):
        store(room, ladder + rung * LANES, radius)
    while _extend(lists, walk, i, step, radius):
        tile = _with_x(x, group, walk, i, step, room)
        for rung in range(k - 1):
            kept = load(room, ladder + rung * LANES)
            kept, tile, _, _ = sift(kept, tile, kept, tile)
            store(room, ladder + rung * LANES, kept)
        radius, step = minimum(radius, min_rows(tile)), step + HALF
    return radius, step


@inlined
def _extend(lists: Lists, walk: _Walk, i: int, step: int, radius: Lanes) -> bool:
    """Measure the four rows from `step` on, unless they are out of every lane's reach."""
    if step == lists.keys.shape[1]:
        return False
    key = np.int64(lists.keys[unsigned(i), unsigned(step)])
    if not bits(bits_to_float(key >> _ROW_BITS << _DROPPED_BITS) < radius):
        return False
    if step == walk.size[0]:
        walk.size[0] += HALF
        for at in range(unsigned(step), unsigned(step + HALF)):
            j = np.int64(lists.keys[unsigned(i), at]) & _ROW_MASK
            distance = np.inf if j == i else 0.0
            for axis in range(unsigned(len(lists.columns))):
                gap = lists.columns[axis, unsigned(i)] - lists.columns[axis, unsigned(j)]
                distance = max(distance, abs(gap))
            walk.distances[at], walk.places[at] = distance, j * LANES
    return True


@inlined
def _with_x(x: Floats, group: int, walk: _Walk, i: int, step: int, room: Floats) -> Lanes:
    """The distances to four rows of the list, once X counts too."""
    _, d, n, _ = x.shape
    tile = load_each(walk.distances, step, 1)
    for axis in range(d):
        column = (group * d + axis) * n * LANES
        for at in range(HALF):
            store(room, at * LANES, load(x, column + walk.places[unsigned(step + at)]))
        tile = maximum(tile, abs(load_half(room, 0) - load(x, column + i * LANES)))
    return tile


@inlined
def _count(mask: Lanes) -> Lanes:
    return sum_rows(where(mask, 1, 0))


@kernel
def _add_own_counts(
    x: Floats, rows: Integers, radii: Floats, digammas: Floats, totals: Floats
) -> None:
    """Subtract ψ(n_x + 1). Each radius goes back to the row that X came from, so one index does."""
    n, metric = len(x), max_norm()
    index, reach = build_index(x, metric, 0), np.empty(n)
    for at in range(len(rows)):
        first = at // LANES * n * LANES + at % LANES
        for i in range(n):
            reach[unsigned(rows[at, i])] = radii[unsigned(first + i * LANES)]
        total = 0.0
        for count in counts_within(x, index, reach, True, metric):
            total += digammas[unsigned(count + 1)]
        totals[at] -= total

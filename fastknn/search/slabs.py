"""Bitmaps that tell which of 512 queries' cubes may hold a point, or meet a box.

A cube is a product of intervals. Each axis is cut into slabs of even width, and each slab has a
bitmap of the cubes that reach into it. One AND for each axis then tests all 512. Points, boxes and
cubes find their slabs by the same monotone steps, so no rounding can lose a pair.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Floats, Integers, inlined, portable
from fastknn.jit.memory import load, store
from fastknn.jit.reductions import bits, max_lane, min_lane
from fastknn.jit.scalars import aligned, keep_rolled, unsigned
from fastknn.jit.vectors import (
    LANES,
    ROUNDED,
    Lanes,
    full_vector,
    maximum,
    minimum,
    rounded_product,
)
from fastknn.search.grid import HIGH, LOW, TWIG, Grid, as_column, extent, in_units, root_of

BLOCK = 512
COLUMN = BLOCK + LANES  # a power of two would crowd one set of the cache
_SLABS = 64
TABLE = _SLABS * LANES  # the words of all the bitmaps on one axis


class Slabs(NamedTuple):
    origins: NDArray[np.float32]  # these two are in the units of the grid's columns
    scales: NDArray[np.float32]
    hull: Floats  # (LOW or HIGH, d): the box around all the cubes
    inside: Integers  # flat (d, TABLE): the cubes that reach into each slab
    begun: Integers  # those that begin in it or before
    unended: Integers  # those that end in it or after
    wanting: Integers  # one bitmap: the cubes that are not empty
    ends: Integers  # the slabs in which the cubes begin and end, on one axis


@portable
def new_slabs(d: int) -> Slabs:
    words, floats = aligned(3 * d * TABLE + LANES, np.int64), np.empty((2, d), np.float32)
    bitmaps = words, words[d * TABLE :], words[2 * d * TABLE :], words[3 * d * TABLE :]
    return Slabs(floats[0], floats[1], np.empty((2, d)), *bitmaps, np.empty(2 * BLOCK, np.int32))


@inlined
def slabs_of(slabs: Slabs, axis: int, values: Lanes) -> Lanes:
    """For values as in the grid's columns: where their bitmaps lie in the axis's table."""
    eighths = rounded_product(values - slabs.origins[unsigned(axis)], slabs.scales[unsigned(axis)])
    return minimum(maximum(eighths, ROUNDED), ROUNDED + TABLE - 1) & TABLE - LANES


@inlined
def cut_slabs(slabs: Slabs, grid: Grid, columns: Floats, reach: Floats) -> None:
    """For the cubes around a block of queries, whose `columns` are `COLUMN` apart."""
    for word in range(LANES):
        slabs.wanting[word] = 0
        for lane in range(0, 64, LANES):
            slabs.wanting[word] |= bits(load(reach, 64 * word + lane) == 0.0) << lane ^ 255 << lane
    for axis in range(len(slabs.origins)):
        _choose_range(slabs, grid, axis, columns[axis * COLUMN :], reach)
        _mark_ends(slabs, grid, axis, columns[axis * COLUMN :], reach)
        _accumulate(slabs, axis * TABLE)


@inlined
def _choose_range(slabs: Slabs, grid: Grid, axis: int, column: Floats, reach: Floats) -> None:
    """The slabs span the points in the hull, unless that is far wider than most cubes need."""
    lows = few_lows = full_vector(np.inf)
    highs = few_highs = full_vector(-np.inf)
    for q in range(0, BLOCK, LANES):
        keep_rolled()
        values, radii = load(column, q), load(reach, q)
        lows, highs = minimum(lows, values - radii), maximum(highs, values + radii)
        if not q % TWIG:
            few_lows = minimum(few_lows, values - radii)
            few_highs = maximum(few_highs, values + radii)
    slabs.hull[LOW, axis], slabs.hull[HIGH, axis] = min_lane(lows), max_lane(highs)
    low, high = max_lane(few_lows), min_lane(few_highs)  # what each lane's few cubes span
    least, most = extent(grid, root_of(grid), axis)
    least, most = max(least, min_lane(lows)), min(most, max_lane(highs))
    low, high = max(least, 2 * low - high), min(most, 2 * high - low)
    low, high = in_units(grid, axis, low), in_units(grid, axis, high)
    low, high = min(max(low, -1e30), 1e30), min(max(high, -1e30), 1e30)
    width = max((high - low) / (_SLABS - 1), 1e-30)
    slabs.origins[axis], slabs.scales[axis] = low - 0.5 * width, LANES / width


@inlined
def _mark_ends(slabs: Slabs, grid: Grid, axis: int, column: Floats, reach: Floats) -> None:
    begun, unended = slabs.begun[axis * TABLE :], slabs.unended[axis * TABLE :]
    for slab in range(0, TABLE, LANES):
        store(begun, slab, full_vector(0))
        store(unended, slab, full_vector(0))
    for q in range(0, BLOCK, LANES):
        keep_rolled()
        values, radii = load(column, q), load(reach, q)
        store(slabs.ends, q, slabs_of(slabs, axis, as_column(grid, axis, values - radii)))
        store(slabs.ends, BLOCK + q, slabs_of(slabs, axis, as_column(grid, axis, values + radii)))
    for bit in range(64):
        for word in range(LANES):  # neighbours in the block would wait for the same word
            begun[unsigned(slabs.ends[64 * word + bit] + word)] |= 1 << bit
            unended[unsigned(slabs.ends[BLOCK + 64 * word + bit] + word)] |= 1 << bit


@inlined
def _accumulate(slabs: Slabs, table: int) -> None:
    cubes = full_vector(0)
    for slab in range(table + TABLE - LANES, table - LANES, -LANES):
        keep_rolled()
        cubes = cubes | load(slabs.unended, slab)
        store(slabs.unended, slab, cubes & load(slabs.wanting, 0))
    cubes = full_vector(0)
    for slab in range(table, table + TABLE, LANES):
        keep_rolled()
        cubes = cubes | load(slabs.begun, slab)
        store(slabs.begun, slab, cubes)
        store(slabs.inside, slab, cubes & load(slabs.unended, slab))

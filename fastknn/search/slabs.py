"""Bitmaps that tell which of a block's 512 points may lie in a cube, 512 at an instruction.

A cube is a product of intervals. Each block cuts each axis into slabs, and keeps a bitmap of the
points below each cut. Slabs of even width are quickest to find. Where clusters or long tails would
crowd them, the cuts are at quantiles instead.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Floats, Integers, inlined, portable
from fastknn.jit.networks import descend, truncate
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import aligned, unsigned
from fastknn.jit.vectors import (
    LANES,
    Lanes,
    full_tile,
    full_vector,
    load,
    load_rows,
    store,
    where,
)
from fastknn.search.grid import BLOCK_LEVEL, Grid, points_of

BLOCK = 512
_DEPTH = 5
SLABS = 2**_DEPTH
_LAST = SLABS - 1
_DRAWS, _CROWD = 64, 12


class Slabs(NamedTuple):
    origins: Floats  # (blocks, d). Cuts are float32, so they are kept shifted and scaled
    scales: Floats
    even: NDArray[np.bool_]  # whether the cuts are simply at 1, 2, ... on that scale
    cuts: NDArray[np.float32]  # (blocks, d, SLABS): otherwise, each a search tree
    bitmaps: Integers  # flat (blocks, d, SLABS + 1, 8): the points of the slabs before each


@portable
def build_slabs(grid: Grid) -> Slabs:
    blocks, d = grid.levels[BLOCK_LEVEL + 1] - grid.levels[BLOCK_LEVEL], grid.points.shape[1]
    even, cuts = np.empty((blocks, d), np.bool_), np.empty((blocks, d, SLABS), np.float32)
    bitmaps = aligned(blocks * d * (SLABS + 1) * LANES, np.int64)
    slabs = Slabs(np.empty((blocks, d)), np.empty((blocks, d)), even, cuts, bitmaps)
    _cut_blocks(0, blocks, grid, slabs)
    return slabs


@inlined
def on_scale(slabs: Slabs, block: int, axis: int, values: Lanes) -> Lanes:
    """Coordinates in the units of a block's cuts."""
    at = unsigned(block), unsigned(axis)
    return (values - slabs.origins[at]) * slabs.scales[at]


@inlined
def find_slabs(slabs: Slabs, block: int, axis: int, values: Any, start: int, stop: int) -> None:
    """Replace float32 values `on_scale` by their int32 slabs, in whole runs of 64."""
    is_even, root = slabs.even[block, axis], (block * slabs.origins.shape[1] + axis) * SLABS
    for at in range(start, stop, LANES * LANES):
        if is_even:
            truncate(values, at, _LAST)
        else:
            descend(slabs.cuts, root, _DEPTH, values, at)


@inlined
def slab_at(values: Any, i: int) -> int:
    """What `find_slabs` left: the offset from `bitmaps_at` to the points before the slab."""
    return np.float32(values[unsigned(i)]).view(np.int32)  # type: ignore[return-value]


@inlined
def bitmaps_at(slabs: Slabs, block: int, axis: int) -> int:
    return (block * slabs.origins.shape[1] + axis) * (SLABS + 1) * LANES


@parallel(grain=1)
def _cut_blocks(start: int, stop: int, grid: Grid, slabs: Slabs) -> None:
    column, ranks = np.empty(BLOCK + 2 * _DRAWS), np.empty(_DRAWS, np.int64)
    scaled = np.empty(BLOCK, np.float32)
    for block in range(start, stop):
        _cut_block(grid, slabs, block, column, ranks, scaled)


@inlined
def _cut_block(
    grid: Grid, slabs: Slabs, block: int, column: Floats, ranks: Integers, scaled: Any
) -> None:
    begin, end = points_of(grid, grid.levels[BLOCK_LEVEL] + block)
    for axis in range(grid.points.shape[1]):
        for i in range(BLOCK):
            column[i] = grid.points[unsigned(min(begin + i, end - 1)), axis]
        _choose_cuts(slabs, block, axis, column, end - begin, ranks)
        for i in range(0, BLOCK, LANES):
            store(scaled, i, on_scale(slabs, block, axis, load(column, i)))
        find_slabs(slabs, block, axis, scaled, 0, BLOCK)
        at = bitmaps_at(slabs, block, axis)
        for slab in range(SLABS + 1):
            store(slabs.bitmaps, at + slab * LANES, full_vector(0))
        for i in range(end - begin):
            word = at + slab_at(scaled, i) + LANES + (i >> 6)
            slabs.bitmaps[unsigned(word)] |= 1 << (i & 63)
        below = full_vector(0)
        for slab in range(SLABS + 1):
            below = below | load(slabs.bitmaps, at + slab * LANES)
            store(slabs.bitmaps, at + slab * LANES, below)


@inlined
def _choose_cuts(
    slabs: Slabs, block: int, axis: int, column: Floats, size: int, ranks: Integers
) -> None:
    drawn, ordered = column[BLOCK:], column[BLOCK + _DRAWS :]
    for i in range(_DRAWS):
        drawn[i], ordered[i] = column[unsigned(i * size // _DRAWS)], -np.inf
    values, below = load_rows(drawn, 0), full_tile(0)
    for i in range(_DRAWS):
        below = where(drawn[i] < values, below + 1, below)
    store(ranks, 0, below)
    for i in range(_DRAWS):
        ordered[unsigned(ranks[i])] = drawn[i]
    for i in range(1, _DRAWS):  # equal values shared a rank, and left gaps after it
        ordered[i] = max(ordered[i], ordered[i - 1])

    width, crowded = (ordered[_DRAWS - 2] - ordered[1]) / (SLABS - 1), 0
    for i in range(_DRAWS - _CROWD):
        crowded += not ordered[i + _CROWD] - ordered[i] > width
    slabs.even[block, axis] = is_even = not crowded
    origin = ordered[1] - width / 2 if is_even else ordered[_DRAWS // 2]
    scale = 1 / min(max(width if is_even else ordered[_DRAWS - 8] - ordered[8], 1e-300), 1e300)
    slabs.origins[block, axis], slabs.scales[block, axis] = origin, scale
    for level in range(0 if is_even else _DEPTH):
        for i in range(1 << level):
            cut = ordered[(2 * i + 1) * _DRAWS >> (level + 1)]
            slabs.cuts[block, axis, (1 << level) + i] = (cut - origin) * scale

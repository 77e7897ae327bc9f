"""Lists that grow by up to eight items at a time, without a branch to mispredict."""

import numpy as np

from fastknn.jit.compiling import Integers, inlined
from fastknn.jit.memory import load, move_picked, store
from fastknn.jit.scalars import bit_count, choose
from fastknn.jit.vectors import LANES

MOST_LEVELS = 32  # of a grid

# For each byte, the positions of its set bits, and then of the others.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int8)

# A walk keeps three lists in one array: cells to visit, nodes being opened, and nodes yet to open.
# It opens a batch of nodes at once so that the processor can overlap their tests.
BATCH = 8
CELLS, OPENING, STACK = 0, (BATCH + 1) * LANES, (BATCH + 2) * LANES
WALK_ROOM = STACK + MOST_LEVELS * BATCH * LANES


@inlined
def append(items: Integers, end: int, mask: int, first: int) -> int:
    """Write `first + i` for each bit i of an 8-bit mask from `end` on, and return the new end."""
    store(items, end, load(_SET_BITS, mask * LANES) + first)
    return end + bit_count(mask)


@inlined
def append_word(items: Integers, end: int, mask: int, first: int) -> int:
    """The same for a mask of 64 bits."""
    for shift in range(0, 64, LANES):
        end = append(items, end, mask >> shift & 255, first + shift)
    return end


@inlined
def append_picked(items: Integers, end: int, mask: int, source: Integers, first: int) -> int:
    """Likewise, but write `source[first + i]`."""
    for shift in range(0, 64, LANES):
        byte = mask >> shift & 255
        move_picked(items, end, source, first + shift, load(_SET_BITS, byte * LANES))
        end += bit_count(byte)
    return end


@inlined
def take_batch(walk: Integers, top: int) -> int:
    """Move nodes from the top of the stack to the opening list, and return how many."""
    count = min(top - STACK, BATCH)
    for i in range(count):
        walk[OPENING + i] = walk[np.uint64(top - count + i)]
    return count


@inlined
def add_children(
    walk: Integers, cells: int, top: int, mask: int, first: int, are_cells: bool
) -> tuple[int, int]:
    """Returns the new ends of the cell list and of the stack."""
    end = append(walk, choose(are_cells, cells, top), mask, first)
    return choose(are_cells, end, cells), choose(are_cells, top, end)

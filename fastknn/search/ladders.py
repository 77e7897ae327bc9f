"""The k least values so far in each of eight lanes: a ladder, with a vector for each rung.

New values pass down a short ladder one rung at a time, without branching. For a long one they wait
in a pool above its last rung, and are merged in bulk by a bitonic network (Batcher 1968). Labels
travel with the values, unless that array is empty.
"""

from fastknn.jit.compiling import Floats, Integers, inlined, kernel
from fastknn.jit.memory import load, store
from fastknn.jit.networks import sift
from fastknn.jit.reductions import min_rows
from fastknn.jit.shorts import Shorts
from fastknn.jit.vectors import LANES, Lanes, maximum, minimum, where

LONG_LADDER = 24


@inlined
def sift_down(ladder: Floats | Shorts, k: int, tile: Lanes) -> None:
    for at in range(0, (k - 1) * LANES, LANES):
        kept = load(ladder, at)
        kept, tile, _, _ = sift(kept, tile, kept, tile)
        store(ladder, at, kept)
    store(ladder, (k - 1) * LANES, minimum(load(ladder, (k - 1) * LANES), min_rows(tile)))


@inlined
def sift_with_labels(ladder: Floats, labels: Integers, k: int, tile: Lanes, rows: Lanes) -> None:
    for at in range(0, k * LANES, LANES):
        kept, tile, label, rows = sift(load(ladder, at), tile, load(labels, at), rows)
        store(ladder, at, kept)
        store(labels, at, label)


@inlined
def pool_size(k: int) -> int:
    """The power of two at which merging costs least for each value."""
    size = 1
    while 2 * size <= k:
        size *= 2
    return size


@kernel
def merge_pool(ladder: Floats, labels: Integers, k: int, count: int) -> None:
    """Take the `count` rungs above the k-th into the ladder."""
    half = 1
    while half < count:
        _stages(ladder, labels, k, 1, count, half, 2 * half - 1)
        half *= 2
    for i in range(count):
        _exchange(ladder, labels, k - 1 - i, k + i)
    _stages(ladder, labels, k - 1, -1, k, pool_size(k), pool_size(k))


@inlined
def _stages(
    ladder: Floats, labels: Integers, origin: int, direction: int, count: int, step: int, mask: int
) -> None:
    """Compare the places i and `i ^ mask`, then those `step // 2` apart, and so on down to 1."""
    while step:
        low = 0
        while low < count:
            if low ^ mask < count:
                a, b = origin + direction * low, origin + direction * (low ^ mask)
                _exchange(ladder, labels, min(a, b), max(a, b))
            low = (low + step + 1) & ~step
        mask = step = step >> 1


@inlined
def _exchange(ladder: Floats, labels: Integers, low: int, high: int) -> None:
    a, b = load(ladder, low * LANES), load(ladder, high * LANES)
    store(ladder, low * LANES, minimum(b, a))
    store(ladder, high * LANES, maximum(a, b))
    if len(labels):
        of_a, of_b = load(labels, low * LANES), load(labels, high * LANES)
        store(labels, low * LANES, where(b < a, of_b, of_a))
        store(labels, high * LANES, where(b < a, of_a, of_b))

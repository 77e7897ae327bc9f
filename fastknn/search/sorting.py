"""Sorting with the order that achieves it, at close to the speed of NumPy's vectorised sort."""

from typing import Any

import numpy as np
from numba.extending import overload

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.deferring import deferred
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import ordered_bits, unsigned

_MOVES_PER_VALUE = 4


@portable
def sort_with_order(column: Floats) -> tuple[Floats, Integers]:
    """`column[order]` and the int32 `order`, for finite values. Equal ones keep their order.

    Sorting values is several times faster than `argsort`, so each row's number replaces the last
    bits of its value, and the few rows that this misplaces are mended afterwards.
    """
    n = len(column)
    keys, values, order = np.empty(n, np.int64), np.empty(n), np.empty(n, np.int32)
    pack_keys(0, n, column, keys)
    sort_keys(keys)
    unpack_keys(0, n, keys, column, values, order)
    return (values, order) if mend(values, order) else _sort_again(values, order)


@deferred(like=(np.empty(0), np.empty(0, np.int32)))
def _sort_again(values: Floats, order: Integers) -> tuple[Floats, Integers]:
    again = np.argsort(values, kind="mergesort")
    return values[again], order[again]


@inlined
def _row_bits(n: int) -> int:
    bits = 1
    while bits < n:
        bits = 2 * bits + 1
    return bits


@parallel(grain=32768)
def pack_keys(start: int, stop: int, column: Floats, keys: Integers) -> None:
    row_bits = _row_bits(len(column))
    a, b, c = column[0], column[len(column) // 2], column[-1]
    origin = max(min(a, b), min(max(a, b), c))  # else a large offset would fill the leading bits
    for i in range(unsigned(start), unsigned(stop)):
        keys[i] = ordered_bits(column[i] - origin + 0.0) & ~row_bits | np.int64(i)


def sort_keys(keys: Integers) -> None:
    """At least by their leading 32 bits, and stably."""
    keys.sort()


@kernel
def _radix_sort(keys: Integers) -> None:
    """Numba's own sort would take five times as long as NumPy's."""
    places, spare = np.zeros((4, 256), np.uint32), np.empty(len(keys), np.int64)
    for key in keys:
        for digit in range(4):
            places[digit, _digit(key, digit)] += 1
    for digit in range(4):
        source, target = (spare, keys) if digit % 2 else (keys, spare)
        place, total = places[digit], 0
        for value in range(256):
            place[value], total = total, total + place[value]
        for key in source:
            target[place[_digit(key, digit)]] = key
            place[_digit(key, digit)] += 1


overload(sort_keys, strict=False)(lambda keys: lambda keys: _radix_sort(keys))


@inlined
def _digit(key: Any, digit: int) -> int:
    return unsigned(((key >> 32) + 2**31) >> 8 * digit & 255)


@parallel(grain=16384)
def unpack_keys(
    start: int, stop: int, keys: Integers, column: Floats, values: Floats, order: Integers
) -> None:
    row_bits = _row_bits(len(column))
    for i in range(unsigned(start), unsigned(stop)):
        order[i] = keys[i] & row_bits
        values[i] = column[unsigned(keys[i] & row_bits)]


@kernel
def mend(values: Floats, order: Integers) -> bool:
    """Insertion sort, which gives up if there is much to do."""
    moves_left = _MOVES_PER_VALUE * len(values)
    for i in range(1, len(values)):
        place = i
        while place and values[unsigned(place)] < values[unsigned(place - 1)]:
            values[place], values[place - 1] = values[place - 1], values[place]
            order[place], order[place - 1] = order[place - 1], order[place]
            place -= 1
        moves_left -= i - place
        if moves_left < 0:
            return False
    return True

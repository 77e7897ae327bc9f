"""Vectors of 32 int16 lanes, which take the room and the time of eight float64.

They are kept in uint64 arrays, four to an item, so `vectors` loads and stores them as it does any
others. Sums and differences wrap around.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import pack_array
from fastknn.jit.tiles import (
    I32,
    I64,
    Tile,
    call_llvm,
    item_pointer,
    joined,
    lanewise,
    rows_of,
    splat,
)
from fastknn.jit.tiles import SHORTS as SHORTS
from fastknn.jit.vectors import HALF, Lanes

Shorts = NDArray[np.uint64]
LONGEST_SHORT = 2**15 - 1

_ROW = ir.VectorType(ir.IntType(16), SHORTS)


def add_square(total: Lanes, value: Lanes) -> Lanes:
    """`total + value² // 2¹⁶`, or `LONGEST_SHORT` if that is less."""


def _add_square(builder: Any, total: Any, value: Any) -> Any:
    wide = builder.sext(value, ir.VectorType(I32, SHORTS))
    square = builder.trunc(builder.lshr(builder.mul(wide, wide), wide.type([16] * SHORTS)), _ROW)
    return call_llvm(builder, "sadd.sat.v32i16", _ROW, total, square)


lanewise(add_square, 2, _add_square)


@intrinsic
def full_shorts(typing: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return pack_array(builder, rows_of(context, builder, value, values[0], 1, types.int16))

    return Tile(types.int16, 1)(value), lower


@intrinsic
def as_shorts(typing: Any, tile: Any) -> Any:
    """A 4 x 8 tile of integers, as one vector."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = joined(builder, rows_of(context, builder, tile, values[0], HALF))
        return pack_array(builder, [builder.trunc(row, _ROW)])

    return Tile(types.int16, 1)(tile), lower


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    item_pointer(context, builder, kind, array, builder.lshr(at, I64(2)), 1)  # checks the bounds
    first = item_pointer(context, builder, kind, array, I64(0), 1)
    return builder.gep(builder.bitcast(first, _ROW.element.as_pointer()), [at])


@intrinsic
def short_at(typing: Any, array: Any, at: Any) -> Any:
    """One short, counted from the start of the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(builder.load(_pointer(context, builder, array, *values)), I64)

    return types.int64(array, types.intp), lower


@intrinsic
def set_short(typing: Any, array: Any, at: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, *values[:2]))

    return types.void(array, types.intp, types.int16), lower


@intrinsic
def load_each_short(typing: Any, array: Any, at: Any) -> Any:
    """The tile whose row i has the short `at + i` in every lane, for four rows."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = [builder.add(values[1], I64(row)) for row in range(HALF)]
        items = [builder.load(_pointer(context, builder, array, values[0], at)) for at in places]
        return pack_array(builder, [splat(builder, item, SHORTS) for item in items])

    return Tile(types.int16, HALF)(array, types.intp), lower

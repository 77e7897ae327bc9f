"""Explicit vector arithmetic for kernels.

A value is a *vector* of eight lanes, or a *tile* of several such rows, of float64, int64 or
booleans. Operators broadcast as in NumPy: a scalar to every lane, a vector to every row. They
become generic LLVM vectors, so the same code runs on AVX-512, AVX2 and NEON. `shorts` adds a
fourth kind of lane.

Arrays are addressed as flat C buffers, without wraparound, and checked under NUMBA_BOUNDSCHECK.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import pack_array, unpack_tuple
from fastknn.jit.tiles import (
    I32,
    I64,
    Tile,
    arithmetic,
    as_lanes,
    call_llvm,
    compare,
    item_pointer,
    joined,
    lane_type,
    lanewise,
    rows_of,
    splat,
    vector_pointer,
)
from fastknn.jit.tiles import LANES as LANES

Lanes = Any  # what a vector or a tile is to a type checker
HALF = LANES // 2  # the rows of a tile that fits the registers of AVX2 with room to work
ROUNDED = 0x4B40_0000  # the bits of the float32 1.5 * 2²³, whose last place counts ones
_FLOAT32, _INT32 = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(I32, LANES)


def _shifted(builder: Any, row: Any, first: Any) -> Any:
    return builder.shuffle_vector(row, first, ir.VectorType(I32, LANES)([LANES, *range(LANES - 1)]))


def _rounded_product(builder: Any, a: Any, b: Any) -> Any:
    total = call_llvm(builder, "fmuladd.v8f32", _FLOAT32, a, b, _FLOAT32([1.5 * 2**23] * LANES))
    return builder.bitcast(total, _INT32)


def _absolute(builder: Any, row: Any) -> Any:
    if row.type.count == LANES:
        return call_llvm(builder, "fabs.v8f64", row.type, row)
    return call_llvm(builder, "abs.v32i16", row.type, row, ir.IntType(1)(0))


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller value in each lane."""


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger value in each lane."""


def sqrt(a: Lanes) -> Lanes:
    """The square root in each lane."""


def narrowed(a: Lanes) -> Lanes:
    """Each float64 as a float32."""


def rounded_product(a: Lanes, b: Lanes) -> Lanes:
    """`ROUNDED` plus the int32 nearest to a float32 product. From 2²² on, it is only monotone."""


def where(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """`a` in the lanes of the mask, `b` in the others."""


def shifted(a: Lanes, first: float) -> Lanes:
    """Each lane takes the value of the one before it, and lane 0 takes `first`."""


lanewise(operator.add, 2, arithmetic("add"))
lanewise(operator.sub, 2, arithmetic("sub"))
lanewise(operator.mul, 2, arithmetic("mul"))
lanewise(operator.and_, 2, lambda builder, a, b: builder.and_(a, b))
lanewise(operator.or_, 2, lambda builder, a, b: builder.or_(a, b))
lanewise(operator.rshift, 2, lambda builder, a, b: builder.ashr(a, b))
lanewise(operator.invert, 1, lambda builder, a: builder.not_(a))
lanewise(operator.lt, 2, lambda builder, a, b: compare(builder, "<", a, b), types.boolean)
lanewise(operator.le, 2, lambda builder, a, b: compare(builder, "<=", a, b), types.boolean)
lanewise(operator.eq, 2, lambda builder, a, b: compare(builder, "==", a, b), types.boolean)
lanewise(abs, 1, _absolute)
lanewise(sqrt, 1, lambda builder, a: call_llvm(builder, "sqrt.v8f64", a.type, a))
lanewise(minimum, 2, lambda builder, a, b: builder.select(compare(builder, "<", a, b), a, b))
lanewise(maximum, 2, lambda builder, a, b: builder.select(compare(builder, ">", a, b), a, b))
lanewise(narrowed, 1, lambda builder, a: builder.fptrunc(a, _FLOAT32), types.float32)
lanewise(rounded_product, 2, _rounded_product, types.int32)
lanewise(shifted, 2, _shifted)
lanewise(where, 3, lambda builder, mask, a, b: builder.select(mask, a, b))


def _constant_tile(dtype: Any, count: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return pack_array(builder, rows_of(context, builder, dtype, values[0], count))

    return Tile(lane_type(dtype), count)(dtype), lower


@intrinsic
def full_vector(typing: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    return _constant_tile(value, 1)


@intrinsic
def full_tile(typing: Any, value: Any) -> Any:
    """An 8 x 8 tile with `value` in every lane."""
    return _constant_tile(value, LANES)


@intrinsic
def full_half(typing: Any, value: Any) -> Any:
    """A 4 x 8 tile with `value` in every lane."""
    return _constant_tile(value, HALF)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """The vector 0, 1, ..., 7."""
    numbers = ir.VectorType(I64, LANES)(list(range(LANES)))
    return Tile(types.int64, 1)(), lambda _, builder, *__: pack_array(builder, [numbers])


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The vector `array.flat[at : at + 8]`. Narrow integers are widened."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.load(vector_pointer(context, builder, array, *values), align=1)
        if array.dtype.bitwidth < 64 and isinstance(array.dtype, types.Integer):
            row = builder.sext(row, ir.VectorType(I64, LANES))
        return pack_array(builder, [as_lanes(builder, array, row)])

    return Tile(lane_type(array), 1)(array, types.intp), lower


def _load_tile(array: Any, rows: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = [builder.add(values[1], I64(row * LANES)) for row in range(rows)]
        pointers = [vector_pointer(context, builder, array, values[0], at) for at in starts]
        return pack_array(
            builder, [as_lanes(builder, array, builder.load(p, align=1)) for p in pointers]
        )

    return Tile(lane_type(array), rows)(array, types.intp), lower


@intrinsic
def load_rows(typing: Any, array: Any, at: Any) -> Any:
    """The 8 x 8 tile `array.flat[at : at + 64]`."""
    return _load_tile(array, LANES)


@intrinsic
def load_half(typing: Any, array: Any, at: Any) -> Any:
    """The 4 x 8 tile `array.flat[at : at + 32]`."""
    return _load_tile(array, HALF)


def _item(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.load(item_pointer(context, builder, kind, array, at, 1))


def _row_each(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any]) -> Any:
    items = [_item(context, builder, kind, array, index) for index in indices]
    return pack_array(builder, [rows_of(context, builder, kind.dtype, i, 1)[0] for i in items])


def _lane_each(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any]) -> Any:
    row = ir.VectorType(ir.DoubleType(), LANES)(None)
    for lane, index in enumerate(indices):
        row = builder.insert_element(row, _item(context, builder, kind, array, index), I32(lane))
    return pack_array(builder, [row])


def _listed(context: Any, builder: Any, kind: Any, values: Any, count: int) -> list[Any]:
    """The flat indices that the arguments of `load_listed` stand for."""
    _, at, stride, places, first = values
    items = [
        _item(context, builder, kind, places, builder.add(first, I64(i))) for i in range(count)
    ]
    wide = [context.cast(builder, item, kind.dtype, types.intp) for item in items]
    return [builder.add(at, builder.mul(stride, item)) for item in wide]


@intrinsic
def load_each(typing: Any, array: Any, at: Any, stride: Any) -> Any:
    """The 4 x 8 tile whose row i has `array.flat[at + i * stride]` in every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        indices = [builder.add(values[1], builder.mul(values[2], I64(row))) for row in range(HALF)]
        return _row_each(context, builder, array, values[0], indices)

    return Tile(lane_type(array), HALF)(array, types.intp, types.intp), lower


@intrinsic
def load_listed(typing: Any, array: Any, at: Any, stride: Any, places: Any, first: Any) -> Any:
    """The same for `array.flat[at + places[first + i] * stride]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        indices = _listed(context, builder, places, values, HALF)
        return _row_each(context, builder, array, values[0], indices)

    return Tile(lane_type(array), HALF)(array, types.intp, types.intp, places, types.intp), lower


@intrinsic
def load_at(typing: Any, array: Any, at: Any, offsets: Any) -> Any:
    """The tile with a row for each of a tuple of offsets: the vector from `at + offset` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = []
        for offset in unpack_tuple(builder, values[2]):
            start = builder.add(values[1], context.cast(builder, offset, offsets.dtype, types.intp))
            pointer = vector_pointer(context, builder, array, values[0], start)
            rows.append(as_lanes(builder, array, builder.load(pointer, align=1)))
        return pack_array(builder, rows)

    return Tile(lane_type(array), len(offsets))(array, types.intp, offsets), lower


@intrinsic
def gather_listed(typing: Any, array: Any, at: Any, stride: Any, places: Any, first: Any) -> Any:
    """The float vector whose lane i is `array.flat[at + places[first + i] * stride]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lane_each(
            context, builder, array, values[0], _listed(context, builder, places, values, LANES)
        )

    return Tile(types.float64, 1)(array, types.intp, types.intp, places, types.intp), lower


@intrinsic
def gather(typing: Any, array: Any, at: Any, offsets: Any) -> Any:
    """The float vector whose lane i is `array.flat[at + offsets[i]]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.extract_value(values[2], 0)
        indices = [
            builder.add(values[1], builder.extract_element(row, I32(i))) for i in range(LANES)
        ]
        return _lane_each(context, builder, array, values[0], indices)

    return Tile(types.float64, 1)(array, types.intp, offsets), lower


def _opaque(builder: Any, row: Any) -> Any:
    """LLVM would turn a choice between old and new values into a masked store, slow on AMD."""
    floats = builder.bitcast(row, ir.VectorType(ir.DoubleType(), LANES))
    fenced = call_llvm(builder, "arithmetic.fence.v8f64", floats.type, floats)
    return builder.bitcast(fenced, row.type)


@intrinsic
def store(typing: Any, array: Any, at: Any, tile: Any) -> Any:
    """Write a vector or tile from `array.flat[at]` on. Into integers, floats are truncated."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for number, row in enumerate(rows_of(context, builder, tile, values[2], tile.rows)):
            start = builder.add(values[1], I64(number * LANES))
            pointer = vector_pointer(context, builder, array, values[0], start)
            if tile.dtype == types.int16:
                row = builder.bitcast(row, pointer.type.pointee)
            elif isinstance(array.dtype, types.Integer):
                narrow = builder.fptosi if tile.dtype == types.float64 else builder.trunc
                row = narrow(row, ir.VectorType(context.get_data_type(array.dtype), LANES))
            elif array.dtype == types.float32:
                row = builder.fptrunc(row, pointer.type.pointee)
            if array.dtype.bitwidth == 64:
                row = _opaque(builder, row)
            builder.store(row, pointer, align=1)

    return types.void(array, types.intp, tile), lower


@intrinsic
def move_picked(typing: Any, target: Any, to: Any, source: Any, at: Any, picks: Any) -> Any:
    """`target[to : to + 8] = source[at + picks]` for 32-bit arrays, with `picks` from 0 to 7."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = builder.load(vector_pointer(context, builder, source, *values[2:4]), align=1)
        numbers, picked = builder.trunc(builder.extract_value(values[4], 0), _INT32), _INT32(None)
        for lane in map(I32, range(LANES)):  # LLVM makes one permutation of this
            item = builder.extract_element(row, builder.extract_element(numbers, lane))
            picked = builder.insert_element(picked, item, lane)
        builder.store(picked, vector_pointer(context, builder, target, *values[:2]), align=1)

    return types.void(target, types.intp, source, types.intp, picks), lower


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer: a bit for each lane, row after row."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = joined(builder, rows_of(context, builder, mask, values[0], mask.rows))
        return builder.zext(builder.bitcast(row, ir.IntType(row.type.count)), I64)

    return types.int64(mask), lower


@intrinsic
def bytes_below(typing: Any, array: Any, at: Any, limit: Any) -> Any:
    """Bit i tells whether the int8 `array[at + i]` is below `limit`, for 64 of them."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limits = splat(builder, builder.trunc(values[2], ir.IntType(8)), 64)
        item = item_pointer(context, builder, array, values[0], values[1], 64)
        found = builder.load(builder.bitcast(item, limits.type.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_signed("<", found, limits), I64)

    return types.int64(array, types.intp, types.int64), lower


def _fold(tile: Any, emit: Callable[..., Any]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = rows_of(context, builder, tile, values[0], tile.rows)
        while len(rows) > 1:
            rows = [emit(builder, a, b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
        return pack_array(builder, rows)

    return Tile(tile.dtype, 1, tile.lanes)(tile), lower


@intrinsic
def row_of(typing: Any, tile: Any, number: Any) -> Any:
    """One row. It costs nothing where LLVM knows the number, as in a loop over all of them."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found, *others = rows_of(context, builder, tile, values[0], tile.rows)
        for i, row in enumerate(others, 1):
            found = builder.select(builder.icmp_signed("==", values[1], I64(i)), row, found)
        return pack_array(builder, [found])

    return Tile(tile.dtype, 1, tile.lanes)(tile, types.intp), lower


@intrinsic
def sum_rows(typing: Any, tile: Any) -> Any:
    """The sum of a tile's rows."""
    return _fold(tile, arithmetic("add"))


@intrinsic
def min_rows(typing: Any, tile: Any) -> Any:
    """The least of a tile's rows, lane by lane."""
    return _fold(tile, lambda builder, a, b: builder.select(compare(builder, "<", a, b), a, b))


@intrinsic
def max_rows(typing: Any, tile: Any) -> Any:
    """The largest of a tile's rows, lane by lane."""
    return _fold(tile, lambda builder, a, b: builder.select(compare(builder, ">", a, b), a, b))


@intrinsic
def any_rows(typing: Any, mask: Any) -> Any:
    """The lanes that are set in any row of a mask."""
    return _fold(mask, lambda builder, a, b: builder.or_(a, b))


def _extreme_lane(vector: Any, which: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.extract_value(values[0], 0)
        if vector.dtype == types.int16:
            return call_llvm(builder, f"vector.reduce.s{which}.v32i16", row.type.element, row)
        name = f"vector.reduce.f{which}.v8f64"
        return call_llvm(builder, name, row.type.element, row, fastmath=("nnan", "nsz"))

    return vector.dtype(vector), lower


@intrinsic
def max_lane(typing: Any, vector: Any) -> Any:
    """The largest lane of a vector of floats or shorts."""
    return _extreme_lane(vector, "max")


@intrinsic
def min_lane(typing: Any, vector: Any) -> Any:
    """The least lane of a vector of floats or shorts."""
    return _extreme_lane(vector, "min")


@intrinsic
def max_lanes(typing: Any, tile: Any) -> Any:
    """The largest lane of each row of a 4 x 8 tile, in the first four lanes of a vector."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def larger(a: Any, b: Any, *picks: list[int]) -> Any:
            x, y = (builder.shuffle_vector(a, b, ir.VectorType(I32, len(p))(p)) for p in picks)
            return builder.select(compare(builder, ">", x, y), x, y)

        rows = rows_of(context, builder, tile, values[0], HALF)
        a, b, c, d = (larger(row, row, [0, 1, 2, 3], [4, 5, 6, 7]) for row in rows)
        front, back = (larger(*two, [0, 4, 2, 6], [1, 5, 3, 7]) for two in ((a, b), (c, d)))
        found = larger(front, back, [0, 1, 4, 5], [2, 3, 6, 7])
        return pack_array(builder, [builder.shuffle_vector(found, found, _INT32([0, 1, 2, 3] * 2))])

    return Tile(tile.dtype, 1)(tile), lower


@intrinsic
def add_lanes(typing: Any, totals: Any, tile: Any) -> Any:
    """To lane i of a vector, add the lanes of row i of an 8 x 8 tile, one after the other."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def mixed(two: list[Any], lanes: list[int]) -> Any:
            return builder.shuffle_vector(*two, ir.VectorType(I32, len(lanes))(lanes))

        total, rows = (
            builder.extract_value(values[0], 0),
            rows_of(context, builder, tile, values[1], LANES),
        )
        for first in 0, HALF:  # four columns at a time, which AVX2 can transpose in its registers
            parts = [mixed([row, row], [*range(first, first + HALF)]) for row in rows]
            for odd_pair in 0, 2:
                for odd in 0, 1:
                    pairs = [
                        mixed(parts[i : i + 2], [odd, odd + 4, odd + 2, odd + 6])
                        for i in (0, 2, 4, 6)
                    ]
                    picks = [odd_pair, odd_pair + 1, odd_pair + 4, odd_pair + 5]
                    column = joined(builder, [mixed(pairs[i : i + 2], picks) for i in (0, 2)])
                    total = builder.fadd(total, column)
        return pack_array(builder, [total])

    return totals(totals, tile), lower


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of an integer vector's lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(
            builder, "vector.reduce.add.v8i64", I64, builder.extract_value(values[0], 0)
        )

    return types.int64(vector), lower

"""Loads and stores of `vectors`.

Arrays are addressed as flat C buffers, without wraparound, and checked under NUMBA_BOUNDSCHECK.
"""

from typing import Any

from llvmlite import ir
from numba import types

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import pack_array, unpack_tuple
from fastknn.jit.tiles import (
    I32,
    I64,
    INT32S,
    LANES,
    Tile,
    as_lanes,
    call_llvm,
    item_pointer,
    lane_type,
    rows_of,
    splat,
    vector_pointer,
)
from fastknn.jit.vectors import HALF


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
            if array.dtype.bitwidth == 64:
                row = _opaque(builder, row)
            builder.store(row, pointer, align=1)

    return types.void(array, types.intp, tile), lower


@intrinsic
def move_picked(typing: Any, target: Any, to: Any, source: Any, at: Any, picks: Any) -> Any:
    """`target[to : to + 8] = source[at + picks]` for 32-bit arrays, with `picks` from 0 to 7."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = builder.load(vector_pointer(context, builder, source, *values[2:4]), align=1)
        numbers, picked = builder.trunc(builder.extract_value(values[4], 0), INT32S), INT32S(None)
        for lane in map(I32, range(LANES)):  # LLVM makes one permutation of this
            item = builder.extract_element(row, builder.extract_element(numbers, lane))
            picked = builder.insert_element(picked, item, lane)
        builder.store(picked, vector_pointer(context, builder, target, *values[:2]), align=1)

    return types.void(target, types.intp, source, types.intp, picks), lower


@intrinsic
def bytes_below(typing: Any, array: Any, at: Any, limit: Any) -> Any:
    """Bit i tells whether the int8 `array[at + i]` is below `limit`, for 64 of them."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limits = splat(builder, builder.trunc(values[2], ir.IntType(8)), 64)
        item = item_pointer(context, builder, array, values[0], values[1], 64)
        found = builder.load(builder.bitcast(item, limits.type.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_signed("<", found, limits), I64)

    return types.int64(array, types.intp, types.int64), lower

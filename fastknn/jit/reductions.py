"""From `vectors` and tiles to fewer rows, or to single numbers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import pack_array
from fastknn.jit.tiles import (
    I32,
    I64,
    INT32S,
    LANES,
    Tile,
    arithmetic,
    call_llvm,
    compare,
    joined,
    rows_of,
)
from fastknn.jit.vectors import HALF


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer: a bit for each lane, row after row."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = joined(builder, rows_of(context, builder, mask, values[0], mask.rows))
        return builder.zext(builder.bitcast(row, ir.IntType(row.type.count)), I64)

    return types.int64(mask), lower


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
        return pack_array(builder, [builder.shuffle_vector(found, found, INT32S([0, 1, 2, 3] * 2))])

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

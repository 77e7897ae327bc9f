"""Fixed networks of instructions: a rung of a ladder, searches among cuts, and dot products."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import alloca_once_value, for_range_slice, has_feature, pack_array
from fastknn.jit.tiles import (
    I32,
    I64,
    call_llvm,
    compare,
    item_pointer,
    rows_of,
    splat,
)

PANEL = 16  # float32 rows that `products_above` takes together


@intrinsic
def sift(typing: Any, kept: Any, tile: Any, kept_label: Any, labels: Any) -> Any:
    """One rung of a sorting ladder: each lane of `kept` trades with every smaller value below it.

    Returns its four arguments anew. Labels travel with their values, and cost nothing if unused.
    """
    result = types.Tuple([kept, tile, kept_label, labels])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [best], rows, [best_label], row_labels = (
            rows_of(context, builder, kind, value, kind.rows)
            for kind, value in zip(signature.args, values, strict=True)
        )
        for i, (row, label) in enumerate(zip(rows, row_labels, strict=True)):
            smaller = compare(builder, "<", row, best)
            rows[i] = builder.select(compare(builder, ">", best, row), best, row)
            row_labels[i] = builder.select(smaller, best_label, label)
            best, best_label = (
                builder.select(smaller, row, best),
                builder.select(smaller, label, best_label),
            )
        parts = [best], rows, [best_label], row_labels
        return context.make_tuple(builder, result, [pack_array(builder, p) for p in parts])

    return result(kept, tile, kept_label, labels), lower


@intrinsic
def descend(typing: Any, tree: Any, root: Any, depth: Any, values: Any, at: Any) -> Any:
    """Replace each of 64 float32 values by the number of nodes of a search tree that lie below it.

    Node i is `tree.flat[root + i]`, and has the children 2i and 2i + 1. The nodes stay in
    registers: LLVM turns the indexing of a vector into one permutation where the machine has
    it. The numbers are written as int32 bits, times eight, to serve as offsets of vectors.
    """
    if not isinstance(depth, types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        width = 16 if has_feature(context, "avx512f") else 8
        floats, numbers = ir.VectorType(ir.FloatType(), width), ir.VectorType(I32, width)

        def address(kind: Any, array: Any, start: Any, offset: int) -> Any:
            item = item_pointer(
                context, builder, kind, array, builder.add(start, I64(offset)), width
            )
            return builder.bitcast(item, floats.as_pointer())

        def look_up(node: int, count: int, index: Any) -> Any:
            if count > width:
                half = count // 2
                low = builder.icmp_signed("==", builder.and_(index, numbers(half)), numbers(0))
                return builder.select(low, *(look_up(node + i, half, index) for i in (0, half)))
            table = builder.load(address(tree, arguments[0], arguments[1], node), align=1)
            index, found = builder.and_(index, numbers(width - 1)), floats(None)
            for lane in map(I32, range(width)):
                item = builder.extract_element(table, builder.extract_element(index, lane))
                found = builder.insert_element(found, item, lane)
            return found

        places = [address(values, arguments[3], arguments[4], i) for i in range(0, 64, width)]
        sought = [builder.load(place, align=1) for place in places]
        indices = [numbers(0)] * len(places)
        for level in range(depth.literal_value):
            for i, index in enumerate(indices):
                above = builder.fcmp_ordered(">", sought[i], look_up(2**level, 2**level, index))
                twice = builder.add(index, index)
                # The stray high bit makes this one masked addition; LLVM spends three on adding 1.
                indices[i] = builder.select(above, builder.add(twice, numbers(0x10001)), twice)
        for place, index in zip(places, indices, strict=True):
            _store_times_eight(builder, builder.and_(index, numbers(255)), place)

    return types.void(tree, types.intp, depth, values, types.intp), lower


@intrinsic
def truncate(typing: Any, values: Any, at: Any, most: Any) -> Any:
    """What `descend` gives if the nodes are 1, 2, ... `most`, but for the values on a node."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        floats, numbers = ir.VectorType(ir.FloatType(), 64), ir.VectorType(I32, 64)
        item = item_pointer(context, builder, values, arguments[0], arguments[1], 64)
        place = builder.bitcast(item, floats.as_pointer())
        found = builder.load(place, align=1)
        for order, limit in (">", floats([0] * 64)), ("<", floats([most.literal_value] * 64)):
            found = builder.select(builder.fcmp_ordered(order, found, limit), found, limit)
        _store_times_eight(builder, builder.fptosi(found, numbers), place)

    return (types.void(values, types.intp, most), lower) if hasattr(most, "literal_value") else None


def _store_times_eight(builder: Any, numbers: Any, place: Any) -> None:
    offsets = builder.shl(numbers, numbers.type([3] * numbers.type.count))
    builder.store(builder.bitcast(offsets, place.type.pointee), place, align=1)


@intrinsic
def products_above(
    typing: Any, panels: Any, i: Any, floors: Any, rows: Any, j: Any, row_floors: Any, width: Any
) -> Any:
    """Which dot products of float32 rows i to i + 15 with rows j to j + 3 are not below a floor.

    The result has the bit 16 * j + i, counted from the first of each, unless the product is below
    the floors of both rows. The sixteen are stored transposed, and `width` is even.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), PANEL)
        i, j, width = values[1], values[4], values[6]

        def vector(argument: int, at: Any) -> Any:
            kind, array = signature.args[argument], values[argument]
            item = item_pointer(context, builder, kind, array, at, PANEL)
            return builder.load(builder.bitcast(item, floats.as_pointer()), align=1)

        def repeated(argument: int, at: Any) -> Any:
            kind, array = signature.args[argument], values[argument]
            return splat(
                builder, builder.load(item_pointer(context, builder, kind, array, at, 1)), PANEL
            )

        # It takes eight registers of sums to hide the latency: if they are wide, two axes at once.
        chains = 2 if has_feature(context, "avx512f") else 1
        numbers = [builder.add(j, I64(row)) for row in range(4)]
        sums = [[alloca_once_value(builder, floats(None)) for _ in range(chains)] for _ in numbers]
        with for_range_slice(builder, I64(0), width, I64(chains)) as (first, _):
            for chain in range(chains):
                axis = builder.add(first, I64(chain))
                a = vector(0, builder.add(builder.mul(i, width), builder.mul(axis, I64(PANEL))))
                for number, cells in zip(numbers, sums, strict=True):
                    b = repeated(3, builder.add(builder.mul(number, width), axis))
                    total = call_llvm(
                        builder, "fmuladd.v16f32", floats, a, b, builder.load(cells[chain])
                    )
                    builder.store(total, cells[chain])
        word, own = I64(0), vector(2, i)
        for row, (number, cells) in enumerate(zip(numbers, sums, strict=True)):
            total, other = reduce(builder.fadd, map(builder.load, cells)), repeated(5, number)
            floor = builder.select(compare(builder, "<", own, other), own, other)
            mask = builder.bitcast(builder.fcmp_unordered(">=", total, floor), ir.IntType(PANEL))
            word = builder.or_(word, builder.shl(builder.zext(mask, I64), I64(row * PANEL)))
        return word

    return types.int64(panels, types.intp, floors, rows, types.intp, row_floors, types.intp), lower

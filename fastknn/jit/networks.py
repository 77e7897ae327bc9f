"""Fixed networks of instructions: a rung of a ladder, and dot products."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import alloca_once_value, for_range_slice, has_feature, pack_array
from fastknn.jit.tiles import (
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

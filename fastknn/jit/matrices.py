"""The innermost loop of a float32 matrix product, with its sums held in registers."""

from typing import Any

from llvmlite import ir
from numba import types

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import alloca_once_value, for_range, unpack_tuple
from fastknn.jit.tiles import I32, I64, call_llvm, item_pointer

HEIGHT, WIDTH = 4, 16  # of a block: eight AVX2 registers, enough to hide the latency of FMA
_ROW = ir.VectorType(ir.FloatType(), WIDTH)


@intrinsic
def add_block_product(typing: Any, out: Any, left: Any, right: Any, count: Any) -> Any:
    """``out[i, j] += sum(left[i, k] * right[k, j] for k in range(count))`` in one block.

    Arrays are addressed as flat buffers. `out` and `right` are (array, start, row stride), and
    `left` is (array, start, row stride, column stride), so that it may be a transpose.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def pointer(operand: int, size: int, *indices: Any) -> Any:
            array, at, *strides = unpack_tuple(builder, values[operand])
            for index, stride in zip(indices, strides, strict=True):
                at = builder.add(at, builder.mul(index, stride))
            item = item_pointer(context, builder, signature.args[operand][0], array, at, size)
            return builder.bitcast(item, _ROW.as_pointer()) if size > 1 else item

        targets = [pointer(0, WIDTH, I64(i)) for i in range(HEIGHT)]
        sums = [alloca_once_value(builder, builder.load(p, align=4)) for p in targets]
        with for_range(builder, values[3]) as loop:
            row = builder.load(pointer(2, WIDTH, loop.index), align=4)
            for i, total in enumerate(sums):
                factor = builder.load(pointer(1, 1, I64(i), loop.index))
                factor = builder.insert_element(_ROW(None), factor, I32(0))
                factor = builder.shuffle_vector(factor, factor, ir.VectorType(I32, WIDTH)(None))
                terms = factor, row, builder.load(total)
                builder.store(call_llvm(builder, f"fmuladd.v{WIDTH}f32", _ROW, *terms), total)
        for target, total in zip(targets, sums, strict=True):
            builder.store(builder.load(total), target, align=4)

    return types.void(out, left, right, types.int64), lower

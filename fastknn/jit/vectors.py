"""Explicit vector arithmetic for kernels. See also `memory` and `reductions`.

A value is a *vector* of eight lanes, or a *tile* of several such rows, of floats, integers or
booleans; `shorts` have 32 lanes. Operators broadcast as in NumPy: a scalar to every lane, a vector
to every row. They become generic LLVM vectors, so the same code runs on AVX-512, AVX2 and NEON.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types

from fastknn.jit.compiling import intrinsic
from fastknn.jit.internals import pack_array
from fastknn.jit.tiles import (
    I64,
    INT32S,
    Tile,
    arithmetic,
    call_llvm,
    compare,
    lane_type,
    lanewise,
    rows_of,
)
from fastknn.jit.tiles import LANES as LANES

Lanes = Any  # what a vector or a tile is to a type checker
HALF = LANES // 2  # the rows of a tile that fits the registers of AVX2 with room to work
ROUNDED = 0x4B40_0000  # the bits of the float32 1.5 * 2²³, whose last place counts ones
_FLOAT32 = ir.VectorType(ir.FloatType(), LANES)


def _shifted(builder: Any, row: Any, first: Any) -> Any:
    return builder.shuffle_vector(row, first, INT32S([LANES, *range(LANES - 1)]))


def _rounded_product(builder: Any, a: Any, b: Any) -> Any:
    total = call_llvm(builder, "fmuladd.v8f32", _FLOAT32, a, b, _FLOAT32([1.5 * 2**23] * LANES))
    return builder.bitcast(total, INT32S)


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

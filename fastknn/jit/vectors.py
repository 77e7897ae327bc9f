"""Explicit vector arithmetic for kernels.

A value is a *vector* of eight lanes, or a *tile* of several such rows, of float64, int64 or
booleans. Operators broadcast as in NumPy: a scalar to every lane, a vector to every row. They
become generic LLVM vectors, so the same code runs on AVX-512, AVX2 and NEON.

Arrays are addressed as flat C buffers, without wraparound, and checked under NUMBA_BOUNDSCHECK.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fastknn.jit.compiling import intrinsic

LANES = 8
Lanes = Any  # what a vector or a tile is to a type checker

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_ELEMENT = {types.float64: ir.DoubleType(), types.int64: _I64, types.boolean: ir.IntType(1)}


class _Tile(types.Type):
    def __init__(self, dtype: Any, rows: int) -> None:
        self.dtype, self.rows = dtype, rows
        super().__init__(f"Tile({dtype}, {rows})")


@register_model(_Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: _Tile) -> None:
        row = ir.VectorType(_ELEMENT[tile.dtype], LANES)
        super().__init__(manager, tile, ir.ArrayType(row, tile.rows))  # type: ignore[no-untyped-call]


def _lane_type(kind: Any) -> Any:
    kind = getattr(kind, "dtype", kind)
    if isinstance(kind, types.Boolean):
        return types.boolean
    return types.float64 if isinstance(kind, types.Float) else types.int64


def _splat(builder: Any, scalar: Any) -> Any:
    row = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _I32(0))
    return builder.shuffle_vector(row, row, ir.VectorType(_I32, LANES)(None))


def _rows(context: Any, builder: Any, kind: Any, value: Any, count: int) -> list[Any]:
    """The rows of a tile, vector or scalar, broadcast to `count`."""
    if isinstance(kind, _Tile):
        return [builder.extract_value(value, row % kind.rows) for row in range(count)]
    return [_splat(builder, context.cast(builder, value, kind, _lane_type(kind)))] * count


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, values, **flags)


def _compare(builder: Any, relation: str, left: Any, right: Any) -> Any:
    compare = builder.icmp_signed if left.type.element == _I64 else builder.fcmp_ordered
    return compare(relation, left, right)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], gives: Any = None) -> None:
    """Teach Numba `function` on tiles, given how to `emit` it for one row."""

    def result(*operands: Any) -> _Tile | None:
        rows = [kind.rows for kind in operands if isinstance(kind, _Tile)]
        return _Tile(gives or _lane_type(operands[-1]), max(rows)) if rows else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = signature.return_type.rows
        pairs = zip(signature.args, values, strict=True)
        operands = [_rows(context, builder, kind, value, count) for kind, value in pairs]
        rows = [emit(builder, *row) for row in zip(*operands, strict=True)]
        return cgutils.pack_array(builder, rows)

    typers: Any = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(function)(lambda context: typers[arity - 1])
    lower_builtin(function, _Tile, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, _Tile)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name if a.type.element == _I64 else "f" + name)(a, b)

    return emit


def _shifted(builder: Any, row: Any, first: Any) -> Any:
    return builder.shuffle_vector(
        row, first, ir.VectorType(_I32, LANES)([LANES, *range(LANES - 1)])
    )


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller value in each lane."""


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger value in each lane."""


def where(mask: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """`a` in the lanes of the mask, `b` in the others."""


def shifted(a: Lanes, first: float) -> Lanes:
    """Each lane takes the value of the one before it, and lane 0 takes `first`."""


_lanewise(operator.add, 2, _arithmetic("add"))
_lanewise(operator.sub, 2, _arithmetic("sub"))
_lanewise(operator.mul, 2, _arithmetic("mul"))
_lanewise(operator.and_, 2, lambda builder, a, b: builder.and_(a, b))
_lanewise(operator.or_, 2, lambda builder, a, b: builder.or_(a, b))
_lanewise(operator.invert, 1, lambda builder, a: builder.not_(a))
_lanewise(operator.lt, 2, lambda builder, a, b: _compare(builder, "<", a, b), types.boolean)
_lanewise(operator.le, 2, lambda builder, a, b: _compare(builder, "<=", a, b), types.boolean)
_lanewise(operator.eq, 2, lambda builder, a, b: _compare(builder, "==", a, b), types.boolean)
_lanewise(abs, 1, lambda builder, a: _call(builder, "fabs.v8f64", a.type, a))
_lanewise(minimum, 2, lambda builder, a, b: builder.select(_compare(builder, "<", a, b), a, b))
_lanewise(maximum, 2, lambda builder, a, b: builder.select(_compare(builder, ">", a, b), a, b))
_lanewise(shifted, 2, _shifted)
_lanewise(where, 3, lambda builder, mask, a, b: builder.select(mask, a, b))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """The address of `count` consecutive items."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in at, builder.add(at, _I64(count - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [at], inbounds=True)


def _vector_pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    row = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(_pointer(context, builder, kind, array, at, LANES), row.as_pointer())


def _constant_tile(dtype: Any, count: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, _rows(context, builder, dtype, values[0], count))

    return _Tile(_lane_type(dtype), count)(dtype), lower


@intrinsic
def full_vector(typing: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    return _constant_tile(value, 1)


@intrinsic
def full_tile(typing: Any, value: Any) -> Any:
    """An 8 x 8 tile with `value` in every lane."""
    return _constant_tile(value, LANES)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """The vector 0, 1, ..., 7."""
    numbers = ir.VectorType(_I64, LANES)(list(range(LANES)))
    return _Tile(types.int64, 1)(), lambda _, builder, *__: cgutils.pack_array(builder, [numbers])


@intrinsic
def row_numbers(typing: Any) -> Any:
    """The tile whose row i has i in every lane."""
    rows = [ir.VectorType(_I64, LANES)([row] * LANES) for row in range(LANES)]
    return _Tile(types.int64, LANES)(), lambda _, builder, *__: cgutils.pack_array(builder, rows)


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The vector `array.flat[at : at + 8]`. Narrow integers are widened."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.load(_vector_pointer(context, builder, array, *values), align=1)
        if array.dtype.bitwidth < 64:
            row = builder.sext(row, ir.VectorType(_I64, LANES))
        return cgutils.pack_array(builder, [row])

    return _Tile(_lane_type(array), 1)(array, types.intp), lower


@intrinsic
def load_rows(typing: Any, array: Any, at: Any) -> Any:
    """The tile `array.flat[at : at + 64]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = [builder.add(values[1], _I64(row * LANES)) for row in range(LANES)]
        pointers = [_vector_pointer(context, builder, array, values[0], at) for at in starts]
        return cgutils.pack_array(builder, [builder.load(p, align=1) for p in pointers])

    return _Tile(_lane_type(array), LANES)(array, types.intp), lower


@intrinsic
def load_each(typing: Any, array: Any, at: Any, stride: Any) -> Any:
    """The tile whose row i has `array.flat[at + i * stride]` in every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = []
        for row in range(LANES):
            index = builder.add(values[1], builder.mul(values[2], _I64(row)))
            item = builder.load(_pointer(context, builder, array, values[0], index, 1))
            rows += _rows(context, builder, array.dtype, item, 1)
        return cgutils.pack_array(builder, rows)

    return _Tile(_lane_type(array), LANES)(array, types.intp, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, at: Any, tile: Any) -> Any:
    """Write a vector or tile from `array.flat[at]` on. Into integers, floats are truncated."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for number, row in enumerate(_rows(context, builder, tile, values[2], tile.rows)):
            start = builder.add(values[1], _I64(number * LANES))
            pointer = _vector_pointer(context, builder, array, values[0], start)
            if isinstance(array.dtype, types.Integer):
                narrow = builder.fptosi if tile.dtype == types.float64 else builder.trunc
                row = narrow(row, ir.VectorType(context.get_data_type(array.dtype), LANES))
            elif array.dtype == types.float32:
                row = builder.fptrunc(row, pointer.type.pointee)
            builder.store(row, pointer, align=1)

    return types.void(array, types.intp, tile), lower


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer: bit 8 * row + lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _rows(context, builder, mask, values[0], mask.rows)
        while len(rows) > 1:
            width = 2 * rows[0].type.count
            joined = ir.VectorType(_I32, width)(list(range(width)))
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [builder.shuffle_vector(low, high, joined) for low, high in pairs]
        return builder.zext(builder.bitcast(rows[0], ir.IntType(mask.rows * LANES)), _I64)

    return types.int64(mask), lower


def _fold(tile: Any, emit: Callable[..., Any]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _rows(context, builder, tile, values[0], tile.rows)
        while len(rows) > 1:
            rows = [emit(builder, a, b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
        return cgutils.pack_array(builder, rows)

    return _Tile(tile.dtype, 1)(tile), lower


@intrinsic
def sum_rows(typing: Any, tile: Any) -> Any:
    """The sum of a tile's rows."""
    return _fold(tile, _arithmetic("add"))


@intrinsic
def min_rows(typing: Any, tile: Any) -> Any:
    """The least of a tile's rows, lane by lane."""
    return _fold(tile, lambda builder, a, b: builder.select(_compare(builder, "<", a, b), a, b))


@intrinsic
def any_rows(typing: Any, mask: Any) -> Any:
    """The lanes that are set in any row of a mask."""
    return _fold(mask, lambda builder, a, b: builder.or_(a, b))


@intrinsic
def max_lane(typing: Any, vector: Any) -> Any:
    """The largest lane of a float vector."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.extract_value(values[0], 0)
        name = "vector.reduce.fmax.v8f64"
        return _call(builder, name, row.type.element, row, fastmath=("nnan", "nsz"))

    return types.float64(vector), lower


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    """The sum of an integer vector's lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.add.v8i64", _I64, builder.extract_value(values[0], 0))

    return types.int64(vector), lower


@intrinsic
def sift(typing: Any, kept: Any, tile: Any, kept_label: Any, labels: Any) -> Any:
    """One rung of a sorting ladder: each lane of `kept` trades with every smaller value below it.

    Returns its four arguments anew. Labels travel with their values, and cost nothing if unused.
    """
    result = types.Tuple([kept, tile, kept_label, labels])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [best], rows, [best_label], row_labels = (
            _rows(context, builder, kind, value, kind.rows)
            for kind, value in zip(signature.args, values, strict=True)
        )
        for i, (row, label) in enumerate(zip(rows, row_labels, strict=True)):
            smaller = _compare(builder, "<", row, best)
            rows[i] = builder.select(_compare(builder, ">", best, row), best, row)
            row_labels[i] = builder.select(smaller, best_label, label)
            best, best_label = (
                builder.select(smaller, row, best),
                builder.select(smaller, label, best_label),
            )
        parts = [best], rows, [best_label], row_labels
        return context.make_tuple(builder, result, [cgutils.pack_array(builder, p) for p in parts])

    return result(kept, tile, kept_label, labels), lower


@intrinsic
def descend(typing: Any, tree: Any, root: Any, depth: Any, values: Any, at: Any) -> Any:
    """Replace each of 64 float32 values by the number of nodes of a search tree that lie below it.

    Node i is `tree.flat[root + i]`, and has the children 2i and 2i + 1. The nodes stay in
    registers: LLVM turns the indexing of a vector into one permutation where the machine has
    it. The numbers are written as int32 bits.
    """
    if not isinstance(depth, types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        width = 16 if "+avx512f" in context.codegen().magic_tuple()[2] else 8
        floats, numbers = ir.VectorType(ir.FloatType(), width), ir.VectorType(_I32, width)

        def address(kind: Any, array: Any, start: Any, offset: int) -> Any:
            item = _pointer(context, builder, kind, array, builder.add(start, _I64(offset)), width)
            return builder.bitcast(item, floats.as_pointer())

        def look_up(node: int, count: int, index: Any) -> Any:
            if count > width:
                half = count // 2
                low = builder.icmp_signed("==", builder.and_(index, numbers(half)), numbers(0))
                return builder.select(low, *(look_up(node + i, half, index) for i in (0, half)))
            table = builder.load(address(tree, arguments[0], arguments[1], node), align=1)
            index, found = builder.and_(index, numbers(width - 1)), floats(None)
            for lane in map(_I32, range(width)):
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
            builder.store(
                builder.bitcast(builder.and_(index, numbers(255)), floats), place, align=1
            )

    return types.void(tree, types.intp, depth, values, types.intp), lower

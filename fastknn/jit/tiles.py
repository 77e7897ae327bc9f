"""The Numba type behind `vectors`, and the pieces from which its operations emit LLVM code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from fastknn.jit.internals import check_bounds, get_or_insert_function, pack_array

LANES = 8
I32, I64 = ir.IntType(32), ir.IntType(64)
INT32S = ir.VectorType(I32, LANES)
SHORTS = 4 * LANES  # the int16 lanes that take the same room
_ELEMENT = {
    types.float64: ir.DoubleType(),
    types.float32: ir.FloatType(),
    types.int64: I64,
    types.int32: I32,
    types.int16: ir.IntType(16),
    types.boolean: ir.IntType(1),
}


class Tile(types.Type):
    def __init__(self, dtype: Any, rows: int, lanes: int = LANES) -> None:
        self.dtype, self.rows, self.lanes = dtype, rows, SHORTS if dtype == types.int16 else lanes
        super().__init__(f"Tile({dtype}, {rows}, {self.lanes})")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        row = ir.VectorType(_ELEMENT[tile.dtype], tile.lanes)
        super().__init__(manager, tile, ir.ArrayType(row, tile.rows))  # type: ignore[no-untyped-call]


def lane_type(kind: Any) -> Any:
    if isinstance(kind, Tile):
        return kind.dtype
    if isinstance(kind, types.Array) and kind.dtype == types.uint64:
        return types.int16
    if isinstance(kind, types.Array) and kind.dtype == types.float32:
        return types.float32
    kind = getattr(kind, "dtype", kind)
    if isinstance(kind, types.Boolean):
        return types.boolean
    return types.float64 if isinstance(kind, types.Float) else types.int64


def splat(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    row = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, I32(0))
    return builder.shuffle_vector(row, row, ir.VectorType(I32, lanes)(None))


def rows_of(
    context: Any, builder: Any, kind: Any, value: Any, count: int, dtype: Any = None
) -> list[Any]:
    """The rows of a tile, vector or scalar, broadcast to `count`. A scalar is cast to `dtype`."""
    if isinstance(kind, Tile):
        return [builder.extract_value(value, row % kind.rows) for row in range(count)]
    dtype = dtype or lane_type(kind)
    return [splat(builder, context.cast(builder, value, kind, dtype), Tile(dtype, 1).lanes)] * count


def joined(builder: Any, rows: list[Any]) -> Any:
    """The rows end to end, as one vector."""
    while len(rows) > 1:
        width = 2 * rows[0].type.count
        lanes = ir.VectorType(I32, width)(list(range(width)))
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [builder.shuffle_vector(low, high, lanes) for low, high in pairs]
    return rows[0]


def as_lanes(builder: Any, array: Any, row: Any) -> Any:
    """Eight items of an array, as the lanes that they hold."""
    dtype = lane_type(array)
    return builder.bitcast(row, ir.VectorType(_ELEMENT[dtype], Tile(dtype, 1).lanes))


def _is_integer(row: Any) -> bool:
    return isinstance(row.type.element, ir.IntType)


def call_llvm(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, values, **flags)


def compare(builder: Any, relation: str, left: Any, right: Any) -> Any:
    compare = builder.icmp_signed if _is_integer(left) else builder.fcmp_ordered
    return compare(relation, left, right)


def _narrow_type(operands: Any) -> Any:
    """Beside a tile of narrow lanes, a scalar takes on their type."""
    kinds = (kind.dtype for kind in operands if isinstance(kind, Tile))
    return next((kind for kind in kinds if getattr(kind, "bitwidth", 64) < 64), None)


def lanewise(function: Any, arity: int, emit: Callable[..., Any], gives: Any = None) -> None:
    """Teach Numba `function` on tiles, given how to `emit` it for one row."""

    def result(*operands: Any) -> Tile | None:
        if not (tiles := [kind for kind in operands if isinstance(kind, Tile)]):
            return None
        dtype = gives or _narrow_type(operands) or lane_type(operands[-1])
        return Tile(dtype, max(tile.rows for tile in tiles), tiles[0].lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = signature.return_type.rows, _narrow_type(signature.args)
        pairs = zip(signature.args, values, strict=True)
        operands = [rows_of(context, builder, kind, value, *shape) for kind, value in pairs]
        rows = [emit(builder, *row) for row in zip(*operands, strict=True)]
        return pack_array(builder, rows)

    typers: Any = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(function)(lambda context: typers[arity - 1])
    lower_builtin(function, Tile, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Tile)(lower)


def arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name if _is_integer(a) else "f" + name)(a, b)

    return emit


def item_pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """The address of `count` consecutive items."""
    array = context.make_array(kind)(context, builder, array)
    check_bounds(context, builder, [at, builder.add(at, I64(count - 1))], array.nitems)
    return builder.gep(array.data, [at], inbounds=True)


def vector_pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    row = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(item_pointer(context, builder, kind, array, at, LANES), row.as_pointer())

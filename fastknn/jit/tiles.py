"""The Numba type behind `vectors`, and the pieces from which its operations emit LLVM code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from fastknn.jit.internals import check_bounds, get_or_insert_function, pack_array

LANES = 8
I32, I64 = ir.IntType(32), ir.IntType(64)
_ELEMENT = {types.float64: ir.DoubleType(), types.int64: I64, types.boolean: ir.IntType(1)}


class Tile(types.Type):
    def __init__(self, dtype: Any, rows: int) -> None:
        self.dtype, self.rows = dtype, rows
        super().__init__(f"Tile({dtype}, {rows})")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        row = ir.VectorType(_ELEMENT[tile.dtype], LANES)
        super().__init__(manager, tile, ir.ArrayType(row, tile.rows))  # type: ignore[no-untyped-call]


def lane_type(kind: Any) -> Any:
    kind = getattr(kind, "dtype", kind)
    if isinstance(kind, types.Boolean):
        return types.boolean
    return types.float64 if isinstance(kind, types.Float) else types.int64


def splat(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    row = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, I32(0))
    return builder.shuffle_vector(row, row, ir.VectorType(I32, lanes)(None))


def rows_of(context: Any, builder: Any, kind: Any, value: Any, count: int) -> list[Any]:
    """The rows of a tile, vector or scalar, broadcast to `count`."""
    if isinstance(kind, Tile):
        return [builder.extract_value(value, row % kind.rows) for row in range(count)]
    return [splat(builder, context.cast(builder, value, kind, lane_type(kind)))] * count


def call_llvm(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, values, **flags)


def compare(builder: Any, relation: str, left: Any, right: Any) -> Any:
    compare = builder.icmp_signed if left.type.element == I64 else builder.fcmp_ordered
    return compare(relation, left, right)


def lanewise(function: Any, arity: int, emit: Callable[..., Any], gives: Any = None) -> None:
    """Teach Numba `function` on tiles, given how to `emit` it for one row."""

    def result(*operands: Any) -> Tile | None:
        rows = [kind.rows for kind in operands if isinstance(kind, Tile)]
        return Tile(gives or lane_type(operands[-1]), max(rows)) if rows else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = signature.return_type.rows
        pairs = zip(signature.args, values, strict=True)
        operands = [rows_of(context, builder, kind, value, count) for kind, value in pairs]
        rows = [emit(builder, *row) for row in zip(*operands, strict=True)]
        return pack_array(builder, rows)

    typers: Any = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(function)(lambda context: typers[arity - 1])
    lower_builtin(function, Tile, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Tile)(lower)


def arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name if a.type.element == I64 else "f" + name)(a, b)

    return emit


def item_pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """The address of `count` consecutive items."""
    array = context.make_array(kind)(context, builder, array)
    check_bounds(context, builder, [at, builder.add(at, I64(count - 1))], array.nitems)
    return builder.gep(array.data, [at], inbounds=True)


def vector_pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    row = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(item_pointer(context, builder, kind, array, at, LANES), row.as_pointer())

"""Single instructions and small helpers that Numba does not offer by name."""

from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastknn.jit.compiling import inlined, intrinsic, portable
from fastknn.jit.tiles import I32, call_llvm

Item = TypeVar("Item", bound=np.generic)

# Indexing with a signed integer pays for a wraparound test, which also stops vectorisation.
unsigned: Any = np.uint64


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), lower


@intrinsic
def bit_count(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


def _reinterpret(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


@intrinsic
def float_to_bits(typing: Any, value: Any) -> Any:
    return types.int64(types.float64), _reinterpret


@intrinsic
def bits_to_float(typing: Any, word: Any) -> Any:
    return types.float64(types.int64), _reinterpret


@intrinsic
def choose(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, without a branch to mispredict."""
    kind = typing.unify_pairs(types.unliteral(a), types.unliteral(b))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return kind(types.boolean, kind, kind), lower


@intrinsic
def keep_rolled(typing: Any) -> Any:
    """Stop LLVM from unrolling this loop, which is short, or needs all the registers as it is."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), lower


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Have the cache fetch `array.flat[at]`, which need not exist."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])
        address = builder.bitcast(item, ir.IntType(8).as_pointer())
        call_llvm(builder, "prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(array, types.intp), lower


@intrinsic
def with_width(typing: Any, array: Any, width: Any) -> Any:
    """The array, whose last axis is known to have this length. LLVM can fold a constant one."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        known = context.make_array(array)(context, builder, values[0])
        known.shape = builder.insert_value(known.shape, values[1], array.ndim - 1)
        return known._getvalue()

    return array(array, types.intp), lower


@inlined
def ordered_bits(value: float) -> int:
    """An int64 that sorts as the float does."""
    word: int = float_to_bits(value)
    return word ^ ((word >> 63) & 0x7FFF_FFFF_FFFF_FFFF)


@inlined
def log(value: float) -> float:
    """The natural logarithm, to about an ulp, in a form that LLVM vectorises. Not for negatives."""
    tiny = value < 1e-300
    word = float_to_bits(value * (2.0**200 if tiny else 1.0))
    exponent = (word - 0x3FE6_A09E_667F_3BCD) >> 52  # leaves a mantissa from 1/sqrt(2) to sqrt(2)
    mantissa = bits_to_float(word - (exponent << 52))
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    tail = ((((z * (1 / 19) + 1 / 17) * z + 1 / 15) * z + 1 / 13) * z + 1 / 11) * z + 1 / 9
    tail = (((tail * z + 1 / 7) * z + 1 / 5) * z + 1 / 3) * z
    power = np.int32(exponent) - (200.0 if tiny else 0.0)
    result: float = power * 0.6931471805599453 + 2 * (s + s * tail)
    return -np.inf if value == 0 else result if value < np.inf else value


@inlined
def exp(value: float) -> float:
    """The exponential, to 13 digits, in a form that LLVM vectorises. It levels off beyond ±300."""
    twos = min(max(value, -300.0), 300.0) * 1.4426950408889634
    whole = np.rint(twos)
    r = (twos - whole) * 0.6931471805599453
    tail = ((((r * (1 / 11) + 1) * r * (1 / 10) + 1) * r * (1 / 9) + 1) * r * (1 / 8) + 1) * r
    tail = ((((tail * (1 / 7) + 1) * r * (1 / 6) + 1) * r * 0.2 + 1) * r * 0.25 + 1) * r
    series = (((tail * (1 / 3) + 1) * r * 0.5 + 1) * r) + 1
    return series * bits_to_float((np.int32(whole) + 1023) << 52)


@inlined
def just_above(value: float) -> float:
    """The next float after a value that is not negative, so that `<` can stand for `<=`."""
    return bits_to_float(float_to_bits(abs(value)) + (value < np.inf))


@inlined
def scramble(counter: int) -> int:
    """63 random-looking bits for each counter (the SplitMix64 finaliser)."""
    word = (unsigned(counter) + unsigned(1)) * unsigned(0x9E3779B97F4A7C15)
    word = (word ^ (word >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return np.int64((word ^ (word >> unsigned(31))) >> unsigned(1))  # type: ignore[return-value]


@portable
def aligned(size: int, dtype: type[Item]) -> NDArray[Item]:
    """An empty array of 8-byte items that starts a cache line, so that no vector straddles two."""
    room = np.empty(size + 8, dtype)
    skip = (-np.int64(room.ctypes.data) % 64) // 8
    return room[skip : skip + size]

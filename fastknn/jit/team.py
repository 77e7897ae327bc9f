"""The one `prange` loop. It reaches every kernel through a pointer.

A loop of its own would have Numba optimise each kernel three more times.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.extending import overload

from fastknn.jit.compiling import cached_njit, intrinsic
from fastknn.jit.internals import (
    alloca_once,
    alloca_once_value,
    as_from_python,
    call,
    emit_raise,
    function_type,
    is_true,
    machine_code,
    unpack_tuple,
)

Team = tuple[int, int, int]  # the address of the loop, how many threads, the address of a board
ALONE: Team = (0, 1, 0)
# The board has int64 words: a cache line with this count, and one with each part's next piece.
LATECOMERS, LINE = 0, 8

_PIECES_PER_THREAD = 16
_WORD = ir.IntType(64)
_ENTRY = ir.FunctionType(_WORD, [_WORD] * 3)  # (frame, start, stop) -> whether it failed
_LOOP = (types.int64,) * 7


def _share(
    entry: int, frame: int, board: int, workers: int, grain: int, start: int, stop: int
) -> int:
    """Each thread takes pieces of its own part of the range, and then of the others' parts.

    So it mostly meets the data that it left in its cache. Returns how many pieces failed.
    """
    piece = grain * max(1, (stop - start) // (grain * workers * _PIECES_PER_THREAD))
    pieces = (stop - start + piece - 1) // piece
    parts, failures = min(workers, pieces), 0
    for part in range(parts):
        _add(board, LINE * (part + 1), part * pieces // parts - _add(board, LINE * (part + 1), 0))
    for own in prange(parts):
        taken = 0
        for step in range(parts):
            other = (np.int64(own) + step) % parts
            number = _add(board, LINE * (other + 1), 1)
            while number < (other + 1) * pieces // parts:
                first, taken = start + number * piece, taken + 1
                failures += _enter(entry, frame, first, min(first + piece, stop))
                number = _add(board, LINE * (other + 1), 1)
        if not taken:
            _add(board, LATECOMERS, 1)
    return failures


_SHARE = cached_njit(_share, parallel=True)


@cache
def loop_address() -> int:
    """Loading the loop starts Numba's threads, so no kernel refers to it by name."""
    return machine_code(_SHARE, _LOOP)[0]


def run_on(team: Team, kernel: Any, start: int, stop: int, arguments: Any) -> None:
    """Run a `parallel` kernel: in compiled code, with a team that Python has obtained for it."""
    kernel(start, stop, *arguments)


overload(run_on, strict=False, inline="always")(
    lambda team, kernel, start, stop, arguments: (
        lambda team, kernel, start, stop, arguments: share(team, kernel, start, stop, arguments)
    )
)


@intrinsic
def share(typing: Any, team: Any, kernel: Any, start: Any, stop: Any, arguments: Any) -> Any:
    arguments = types.BaseTuple.from_types([as_from_python(kind) for kind in arguments])
    kinds = (types.int64, types.int64, *arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        loop, workers, board = unpack_tuple(builder, values[0])
        start, stop = values[2:4]
        frame = alloca_once_value(builder, _borrowed(builder, arguments, values[4]))

        entry = ir.Function(builder.module, _ENTRY, builder.module.get_unique_name("entry"))
        entry.linkage = "internal"
        body = ir.IRBuilder(entry.append_basic_block())
        unpacked = unpack_tuple(body, body.load(body.inttoptr(entry.args[0], frame.type)))
        callee = kernel.kernel.declare(context, body, kinds)
        failed, _ = call(context, body, callee, types.none, kinds, [*entry.args[1:], *unpacked])
        body.ret(body.zext(failed, _WORD))

        address, failures = builder.ptrtoint(frame, _WORD), alloca_once(builder, _WORD)
        grain = _WORD(kernel.kernel.grain)
        small = builder.icmp_signed("<=", builder.sub(stop, start), grain)
        serial = builder.or_(small, builder.icmp_signed("==", workers, _WORD(1)))
        with builder.if_else(serial) as (alone, together):
            with alone:
                builder.store(builder.call(entry, [address, start, stop]), failures)
            with together:
                kind = function_type(context, types.int64, _LOOP).as_pointer()
                words = [
                    builder.ptrtoint(entry, _WORD),
                    address,
                    board,
                    workers,
                    grain,
                    start,
                    stop,
                ]
                failed, count = call(
                    context, builder, builder.inttoptr(loop, kind), types.int64, _LOOP, words
                )
                builder.store(builder.select(failed, _WORD(1), count), failures)
        with builder.if_then(is_true(builder, builder.load(failures)), likely=False):
            # Allocating is all that can fail in a kernel, and its own error cannot leave prange.
            emit_raise(context, builder, MemoryError, "a kernel ran out of memory")

    return types.void(types.UniTuple(types.int64, 3), kernel, *kinds[:2], arguments), lower


def _borrowed(builder: Any, kind: Any, value: Any) -> Any:
    """Arrays without their reference counts, which the threads would otherwise fight over."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    members: Any = kind if isinstance(kind, types.BaseTuple) else ()
    for position, member in enumerate(members):
        item = _borrowed(builder, member, builder.extract_value(value, position))
        value = builder.insert_value(value, item, position)
    return value


@intrinsic
def _enter(typing: Any, entry: Any, frame: Any, start: Any, stop: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _ENTRY.as_pointer()), values[1:])

    return types.int64(*[types.int64] * 4), lower


@intrinsic
def _add(typing: Any, board: Any, word: Any, amount: Any) -> Any:
    """Add to a word of the board atomically, and give its value from before."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(builder.inttoptr(values[0], _WORD.as_pointer()), [values[1]])
        return builder.atomic_rmw("add", address, values[2], "monotonic")

    return types.int64(*[types.int64] * 3), lower

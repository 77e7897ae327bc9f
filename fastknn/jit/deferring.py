"""Rare paths, which compiled code has compiled only when it first runs into them.

Numba compiles all that a function could call. For a first `@njit` estimate, most of that would be
for ties, weights, or sizes and dimensions that the caller may never have.
"""

import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, cast

import numba
from llvmlite import binding, ir

from fastknn.jit.compiling import Function, cached_njit
from fastknn.jit.internals import (
    before_reloading,
    emit_raise,
    function_type,
    get_or_insert_function,
    machine_code,
)
from fastknn.jit.linking import Kernel

_WORD = ir.IntType(64)
_ACTION = ir.FunctionType(ir.VoidType(), [])


def deferred(like: Any) -> Callable[[Function], Function]:
    """Plain Python when Python calls it. Compiled callers must know what its result is `like`."""

    def decorate(function: Function) -> Function:
        return cast(Function, _Deferred(function, numba.typeof(like)))

    return decorate


class _Deferred(Kernel):
    def __init__(self, function: Callable[..., Any], returns: Any) -> None:
        super().__init__(function, cached_njit(function))
        self.function, self.returns = function, returns

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def declare(self, context: Any, builder: Any, kinds: tuple[Any, ...]) -> Any:
        symbol = self.symbol(kinds)
        bind = partial(_bind, symbol, self, kinds)
        bind()
        before_reloading(context, bind)
        slot = builder.module.globals.get(symbol) or ir.GlobalVariable(
            builder.module, _WORD, symbol
        )

        def is_empty() -> Any:
            return builder.icmp_unsigned("==", builder.load_atomic(slot, "acquire", 8), _WORD(0))

        def call(name: str) -> None:
            builder.call(get_or_insert_function(builder.module, _ACTION, name), [])

        with builder.if_then(is_empty(), likely=False):
            call(f"{symbol}.fill")
            # A callback cannot pass on Ctrl-C, and an exception may not leave a prange. So it waits
            # until the compiled call has ended, as it does at any other moment of that call.
            with builder.if_then(is_empty()):
                call(f"{symbol}.fill")
                call("PyErr_SetInterrupt")
                with builder.if_then(is_empty()):
                    emit_raise(context, builder, RuntimeError, "fastknn did not finish compiling")
        kind = function_type(context, self.returns, kinds).as_pointer()
        return builder.inttoptr(builder.load_atomic(slot, "acquire", 8), kind)


@cache
def _bind(symbol: str, kernel: _Deferred, kinds: tuple[Any, ...]) -> Any:
    """Make a slot for the code's address, and a callback that fills it. The cache keeps both."""
    slot = ctypes.c_uint64(0)

    def build() -> None:
        address, returned = machine_code(kernel.dispatcher, kinds)
        assert returned == kernel.returns, f"{kernel.name} returns {returned}"
        slot.value = address

    def fill() -> None:
        # The caller may be one of Numba's threads, whose stack can be too small for the compiler.
        thread = threading.Thread(target=build, daemon=True)
        with suppress(KeyboardInterrupt):
            thread.start()
            thread.join()

    callback = ctypes.CFUNCTYPE(None)(fill)
    binding.add_symbol(symbol, ctypes.addressof(slot))
    binding.add_symbol(f"{symbol}.fill", ctypes.cast(callback, ctypes.c_void_p).value)
    return slot, callback

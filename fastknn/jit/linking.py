"""Kernels that compiled code calls by name, as it would a shared library's functions.

Numba normally copies each callee into its caller and optimises it all again. Through a few layers
that takes most of a minute, users' own functions would pay it in every process, and their disk
caches would keep our code after an upgrade.
"""

import hashlib
import importlib
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import lower_builtin

from fastknn.jit.caching import fingerprint
from fastknn.jit.internals import (
    before_reloading,
    call_or_propagate,
    function_type,
    get_or_insert_function,
    machine_code,
    type_as_dispatcher,
)


class Kernel:
    """A module-level Numba function. Python calls it as usual."""

    returns: Any = None  # its type, if callers are not to find that by compiling it

    def __init__(self, function: Callable[..., Any], dispatcher: Any) -> None:
        update_wrapper(self, function)
        self.dispatcher, self.name = dispatcher, function.__name__
        type_as_dispatcher(self)
        lower_builtin(self, types.VarArg(types.Any))(self._lower_call)

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.dispatcher(*arguments)
        except SystemError as error:  # Numba's answer to Ctrl-C while it returns several arrays
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.__module__, self.name, fingerprint(self.__module__))

    def symbol(self, kinds: tuple[Any, ...]) -> str:
        digest = hashlib.sha256(repr(kinds).encode()).hexdigest()[:16]
        return f"{self.__module__}.{self.name}.{digest}"

    def declare(self, context: Any, builder: Any, kinds: tuple[Any, ...]) -> Any:
        """The function to call in the module being built."""
        symbol = self.symbol(kinds)
        bind = partial(_bind, symbol, self, kinds)
        returned = bind()
        before_reloading(context, bind)
        kind = function_type(context, returned, kinds)
        return get_or_insert_function(builder.module, kind, symbol)

    def _lower_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = self.declare(context, builder, signature.args)
        return call_or_propagate(context, builder, function, signature, values)


def _bind(symbol: str, kernel: Kernel, kinds: tuple[Any, ...]) -> Any:
    """Point a symbol at a kernel's machine code, and give its return type."""
    address, returned = machine_code(kernel.dispatcher, kinds)
    binding.add_symbol(symbol, address)
    return returned


def _unpickle(module: str, name: str, version: str) -> Kernel:
    # Numba takes an OSError for a cache miss, so users' cached callers recompile after an upgrade.
    if fingerprint(module) != version:
        raise OSError(f"{module}.{name} was pickled by another version of fastknn")
    return getattr(importlib.import_module(module), name)

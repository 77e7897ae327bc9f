"""Kernels that compiled code calls by name, as it would a shared library's functions.

Numba normally copies each callee into its caller and optimises it all again. Through a few layers
that takes most of a minute, users' own functions would pay it in every process, and their disk
caches would keep our code after an upgrade.
"""

import hashlib
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model


class Kernel:
    """A module-level Numba function. Python calls it as usual."""

    def __init__(self, function: Callable[..., Any], dispatcher: Any) -> None:
        update_wrapper(self, function)
        self.dispatcher, self.name = dispatcher, function.__name__
        self._numba_type_ = _KernelType(self)
        lower_builtin(self, types.VarArg(types.Any))(self._lower_call)

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.dispatcher(*arguments)
        except SystemError as error:  # Numba's answer to Ctrl-C while it returns several arrays
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    def __reduce__(self) -> str:
        return self.name

    def address(self, kinds: tuple[Any, ...]) -> int:
        """Compile or load the code for these argument types, and tell where it is."""
        self.dispatcher.compile(kinds)
        compiled = self.dispatcher.overloads[kinds]
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

    def declare(self, context: Any, builder: Any, kinds: tuple[Any, ...]) -> Any:
        """The function to call in the module being built."""
        digest = hashlib.sha256(repr(kinds).encode()).hexdigest()[:16]
        bind = partial(_bind, f"{self.__module__}.{self.name}.{digest}", self, kinds)
        symbol = bind()
        # Numba runs these before it loads the caller from a cache, in any later process.
        context.active_code_library._reload_init.add(bind)
        returned = self.dispatcher.overloads[kinds].signature.return_type
        kind = context.call_conv.get_function_type(returned, kinds)
        return cgutils.get_or_insert_function(builder.module, kind, symbol)

    def _lower_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = self.declare(context, builder, signature.args)
        convention = context.call_conv
        status, result = convention.call_function(
            builder, function, signature.return_type, signature.args, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result


def _bind(symbol: str, kernel: Kernel, kinds: tuple[Any, ...]) -> str:
    binding.add_symbol(symbol, kernel.address(kinds))
    return symbol


def as_from_python(kind: Any) -> Any:
    """Constants and narrow integers would each have a kernel compiled once more."""
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


class _KernelType(types.Dispatcher):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel.dispatcher)
        self.kernel = kernel

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return super().get_call_type(context, tuple(map(as_from_python, args)), kws)

    def get_impl_key(self, sig: Any) -> Kernel:
        return self.kernel


register_model(_KernelType)(models.OpaqueModel)

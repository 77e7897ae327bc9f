"""Every use of Numba's private parts. Check each of them before raising the cap on its version.

- Emitting code: the `cgutils` helpers imported below, `context.enable_boundscheck`, and the
  processor's features from `context.codegen` and its `magic_tuple`.
- A type of our own: `impl_ret_borrowed`, `lower_constant` and `context.get_constant_generic`.
- The calling convention: `context.call_conv`. A change there would crash rather than raise.
- Compiled functions: a dispatcher's `overloads`, and their `library` and `fndesc`.
- Calls by name: `_numba_type_`, a subclass of `types.Dispatcher`, and the `_reload_init` of
  `context.active_code_library`.
- The disk cache: a dispatcher's `_cache` and `compile`, which are replaced; `NullCache`,
  `context.refresh`, Numba's own `dumps`, and the `_reduce` and `_rebuild` of a `CompileResult`.
- The compiler: subclasses of `Compiler` (its `state`), of `Flags` and of
  `JITCodeLibrary` (`_optimize_functions`, `_optimize_final_module`, `_finalize_final_module`,
  `_final_module`, `_finalized`, and the `_data_layout`, `_pass_builder` and `_module_pass_manager`
  of its `_codegen`); a target's `subtarget`; and a typing `_context`'s `resolve_function_type`.
- Forks: the `global_compiler_lock`.
"""

import gc
import os
import pickle
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any, Protocol

from llvmlite import binding
from numba import types
from numba.core.caching import NullCache
from numba.core.cgutils import alloca_once as alloca_once
from numba.core.cgutils import alloca_once_value as alloca_once_value
from numba.core.cgutils import do_boundscheck
from numba.core.cgutils import for_range as for_range
from numba.core.cgutils import for_range_slice as for_range_slice
from numba.core.cgutils import get_or_insert_function as get_or_insert_function
from numba.core.cgutils import is_true as is_true
from numba.core.cgutils import pack_array as pack_array
from numba.core.cgutils import pack_struct as pack_struct
from numba.core.cgutils import unpack_tuple as unpack_tuple
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, Flags
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import impl_ret_borrowed as impl_ret_borrowed
from numba.core.imputils import lower_constant as lower_constant
from numba.core.serialize import dumps
from numba.extending import models, register_model

# A child forked while another thread compiles would wait for this lock forever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def has_feature(context: Any, name: str) -> bool:
    """Whether the processor being compiled for has an LLVM feature, such as "avx512f"."""
    return f"+{name}" in context.codegen().magic_tuple()[2].split(",")


def check_bounds(context: Any, builder: Any, indices: list[Any], size: Any) -> None:
    """Emit the checks that NUMBA_BOUNDSCHECK asks for, if it does."""
    if context.enable_boundscheck:
        for index in indices:
            do_boundscheck(context, builder, index, size)


def frozen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A Python value as a constant of the code being compiled."""
    return context.get_constant_generic(builder, kind, value)


def function_type(context: Any, returned: Any, kinds: tuple[Any, ...]) -> Any:
    """The LLVM type of a compiled function."""
    return context.call_conv.get_function_type(returned, kinds)


def call(
    context: Any, builder: Any, function: Any, returned: Any, kinds: Any, values: Any
) -> tuple[Any, Any]:
    """Emit a call of a compiled function. Gives whether it raised, and its result."""
    status, result = context.call_conv.call_function(builder, function, returned, kinds, values)
    return status.is_error, result


def call_or_propagate(
    context: Any, builder: Any, function: Any, signature: Any, values: Any
) -> Any:
    """Emit a call of a compiled function, whose exception leaves the caller too."""
    status, result = context.call_conv.call_function(
        builder, function, signature.return_type, signature.args, values
    )
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)
    return result


def emit_raise(context: Any, builder: Any, error: type[Exception], message: str) -> None:
    context.call_conv.return_user_exc(builder, error, (message,))


def machine_code(dispatcher: Any, kinds: tuple[Any, ...]) -> tuple[int, Any]:
    """Compile or load a function for these argument types. Gives its address and return type."""
    dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return address, compiled.signature.return_type


def before_reloading(context: Any, callback: Callable[[], Any]) -> None:
    """Have any later process run `callback` before it loads the code now being compiled."""
    context.active_code_library._reload_init.add(callback)


def as_from_python(kind: Any) -> Any:
    """Constants and narrow integers would each have a kernel compiled once more."""
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


class _KernelType(types.Dispatcher):
    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.dispatcher)
        self.kernel = kernel

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        kinds = tuple(map(as_from_python, args))
        if self.kernel.returns is not None:
            return self.kernel.returns(*kinds)
        return super().get_call_type(context, kinds, kws)

    def get_impl_key(self, sig: Any) -> Any:
        return self.kernel


register_model(_KernelType)(models.OpaqueModel)


def type_as_dispatcher(kernel: Any) -> None:
    """Have Numba type calls of `kernel` by its dispatcher, but lower them as registered for it."""
    kernel._numba_type_ = _KernelType(kernel)


class Store(Protocol):
    def read(self, key: str, compiling: ExitStack) -> bytes | None: ...
    def write(self, key: str, code: bytes) -> None: ...


def cache_in(dispatcher: Any, store: Store) -> None:
    """Keep a dispatcher's machine code in `store`, by its argument types and the processor."""
    stored, load_or_compile = _StoredCache(store), dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with global_compiler_lock, ExitStack() as stored.compiling:
            return load_or_compile(signature)

    dispatcher._cache, dispatcher.compile = stored, compile_once


class _StoredCache(NullCache):
    def __init__(self, store: Store) -> None:
        self.store, self.compiling = store, ExitStack()

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        code = self.store.read(_key(signature, context), self.compiling)
        try:
            parts = code and pickle.loads(code)
        except (OSError, ImportError, AttributeError):  # it names something that has since changed
            return None
        return CompileResult._rebuild(context, *parts) if parts else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "an address holds in one process only"
        self.store.write(_key(signature, compiled.target_context), dumps(compiled._reduce()))


def _key(signature: Any, context: Any) -> str:
    return repr((signature, context.codegen().magic_tuple()))


class _KernelLibrary(JITCodeLibrary):
    """Numba optimises each function three times and makes machine code for it, and again in each
    caller. Here the pieces of a kernel stay as they are emitted, and the whole is optimised once.
    """

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":  # it only hands Python's objects to C functions
            for function in module.functions:
                if function.blocks:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Most of what Numba emits moves values to the stack and back."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        # Reference counts must go first, or the loops that hold them are not vectorised.
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(self._final_module, self._codegen._pass_builder())
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _PieceLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Flags(Flags):
    """Numba compiles a callee again for each caller's flags, though it inherits only these."""

    def values(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("nrt", "fastmath", "forceinline", "error_model")
        }


class _Typing:
    """A typing context that remembers what an operator gives, as dozens of overloads are tried."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, kinds: Any, keywords: Any) -> Any:
        if getattr(getattr(function, "typing_key", function), "__module__", "") == "_operator":
            return _resolve_operator(self._context, function, tuple(kinds))
        return self._context.resolve_function_type(function, kinds, keywords)


@cache
def _resolve_operator(context: Any, operator: Any, kinds: tuple[Any, ...]) -> Any:
    return context.resolve_function_type(operator, kinds, {})


class KernelCompiler(Compiler):
    """For a function that gets machine code of its own."""

    library = _KernelLibrary

    def __init__(
        self, typing: Any, target: Any, _: Any, kinds: Any, result: Any, flags: Any, local: Any
    ) -> None:
        library = self.library(target.codegen(), "fastknn")
        library.enable_object_caching()
        super().__init__(_Typing(typing), target, library, kinds, result, _Flags(flags), local)

    def compile_extra(self, function: Any) -> Any:
        # The compiler makes millions of objects, which live until it is done.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class PieceCompiler(KernelCompiler):
    """For a function that is only ever linked into its callers."""

    library = _PieceLibrary

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # Numba files a function under its entry from Python, which any new builtin can stand for.
        self.state.targetctx = self.state.targetctx.subtarget(get_executable=lambda *_: [].clear)

"""The ways in which a function here meets Numba. None compiles before its first call."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
import numpy as np
from numba import extending
from numpy.typing import NDArray

from fastknn.jit.caching import DiskStore
from fastknn.jit.internals import KernelCompiler, PieceCompiler, cache_in
from fastknn.jit.linking import Kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Always compiled, free of the GIL, and cached on disk."""
    return cast(Function, Kernel(function, cached_njit(function, **options)))


def summing(function: Function) -> Function:
    """A kernel whose sums are vectorised, in an order that is fixed at compile time."""
    return kernel(function, fastmath={"reassoc", "contract"})


def cached_njit(function: Callable[..., Any], **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _Disabled()
    # Unless it is set, `fastmath` is inherited from whichever caller happens to compile first.
    options = _NUMPY_RULES | {"nogil": True, "fastmath": False} | options
    dispatcher = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    cache_in(dispatcher, DiskStore(function.__module__, function.__qualname__, options))
    return dispatcher


class _Disabled:
    """Stands in for a dispatcher, so that programs which only import the package still run."""

    def compile(self, *_: Any) -> NoReturn:
        raise RuntimeError("fastknn's kernels run only when compiled: unset NUMBA_DISABLE_JIT")

    __call__ = compile


def inlined(function: Function) -> Function:
    """A piece of a kernel. It cannot allocate, so it need not count references to arrays."""
    return extending.register_jitable(forceinline=True, _nrt=False, **_PIECE)(function)


def portable(function: Function) -> Function:
    """Glue between kernels: plain Python when Python calls it, compiled when a kernel does.

    From Python it costs no compiling, and the `parallel` kernels under it use threads.
    """
    return extending.register_jitable(**_PIECE)(function)


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """LLVM instructions. The function gets the arguments' types, and says what to emit for them."""
    return cast(Callable[..., Any], extending.intrinsic(function))


_NUMPY_RULES: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_PIECE: dict[str, Any] = _NUMPY_RULES | {"pipeline_class": PieceCompiler}

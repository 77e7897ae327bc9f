"""The ways in which a function here meets Numba. None compiles before its first call."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import extending
from numpy.typing import NDArray

from fastknn.jit.linking import Kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^\s*(?:from|import) (fastknn[\w.]*)", re.MULTILINE)


def kernel(function: Function, **options: Any) -> Function:
    """Always compiled, free of the GIL, and cached on disk."""
    return cast(Function, Kernel(function, cached_njit(function, **options)))


def summing(function: Function) -> Function:
    """A kernel whose sums are vectorised, in an order that is fixed at compile time."""
    return kernel(function, fastmath={"reassoc", "contract"})


def cached_njit(function: Callable[..., Any], **options: Any) -> Any:
    # Numba checks only the function's own file, so it would keep callees that have since changed.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    # Unless it is set, `fastmath` is inherited from whichever caller happens to compile first.
    options = _NUMPY_RULES | {"nogil": True, "fastmath": False} | options
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return numba.njit(**options)(function)


def inlined(function: Function) -> Function:
    """A piece of a kernel. It cannot allocate, so it need not count references to arrays."""
    return extending.register_jitable(forceinline=True, _nrt=False, **_NUMPY_RULES)(function)


def portable(function: Function) -> Function:
    """Glue between kernels: plain Python when Python calls it, compiled when a kernel does.

    From Python it costs no compiling, and the `parallel` kernels under it use threads.
    """
    return extending.register_jitable(**_NUMPY_RULES)(function)


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """LLVM instructions. The function gets the arguments' types, and says what to emit for them."""
    return cast(Callable[..., Any], extending.intrinsic(function))


_NUMPY_RULES: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _fingerprint(module: str) -> str:
    """A digest of a module's source and of all that it imports from this package."""
    digests: dict[Path, bytes] = {}
    pending = _files(module)
    while pending:
        path = pending.pop()
        if path not in digests:
            digests[path], imported = _read(path)
            pending += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()[:10]


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    source = path.read_bytes()
    imported = [file for name in _IMPORT.findall(source) for file in _files(name.decode())]
    return hashlib.sha256(source).digest(), imported


def _files(module: str) -> list[Path]:
    path = _ROOT.joinpath(*module.split("."))
    return list(path.rglob("*.py")) if path.is_dir() else [path.with_suffix(".py")]

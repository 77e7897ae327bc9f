"""Run a range kernel `(start, stop, ...)` on Numba's threads.

One `prange` loop serves every kernel, which it reaches through a pointer. A loop of its own would
have Numba optimise each kernel three more times, and double the wait for a first result.
"""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, update_wrapper
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils

from fastknn.jit.compiling import Function, intrinsic, kernel
from fastknn.jit.progress import Progress

_SECONDS_PER_CHUNK = 0.1  # Python runs between chunks, so this is how soon Ctrl-C is answered
_FIRST_GRAINS_PER_THREAD = 8
_PIECES_PER_THREAD = 16

_workers: ContextVar[int | None] = ContextVar("workers", default=None)
# Numba's pool aborts if two threads enter it (workqueue), or if a forked child does (omp).
_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


@contextmanager
def threads(workers: int | None) -> Iterator[None]:
    """Limit the kernels called within to so many threads. None leaves the limit as it is."""
    token = _workers.set(workers or _workers.get())
    try:
        yield
    finally:
        _workers.reset(token)


def parallel(grain: int) -> Callable[[Function], Function]:
    """Compile a range kernel whose range may be cut at `start` plus any multiple of `grain`.

    A grain should be a few microseconds of work or more. Called from Python, the kernel uses
    threads where that is safe; called from compiled code, it is serial. It returns nothing, and
    what it writes must not depend on the cuts.
    """

    def decorate(function: Function) -> Function:
        return cast(Function, _RangeKernel(function, grain))

    return decorate


class _RangeKernel:
    def __init__(self, function: Callable[..., None], grain: int) -> None:
        update_wrapper(self, function)
        self.grain, self.label = grain, function.__name__.strip("_").replace("_", " ")
        self.serial = kernel(function)
        self._numba_type_ = numba.typeof(self.serial)
        # A closure over a dispatcher never hits Numba's cache; a global does.
        launch = FunctionType(_launch.__code__, globals() | {"_KERNEL": self.serial})
        launch.__module__, launch.__qualname__ = function.__module__, function.__qualname__
        self.launch = kernel(launch)

    def __call__(self, start: int, stop: int, *arguments: Any) -> None:
        if stop - start <= self.grain:
            self.serial(start, stop, *arguments)
            return
        limit = _workers.get()
        if limit != 1 and multiprocessing.parent_process() is None and _pool.acquire(False):
            try:
                available = numba.get_num_threads()  # this starts them, so it comes last
                self._run_in_chunks(start, stop, min(limit or available, available), arguments)
            finally:
                _pool.release()
        else:
            self._run_in_chunks(start, stop, 1, arguments)

    def _run_in_chunks(self, start: int, stop: int, workers: int, arguments: Any) -> None:
        size = self.grain * workers * _FIRST_GRAINS_PER_THREAD
        if stop - start <= size:
            self._run(start, stop, workers, arguments)
            return
        with Progress(stop - start, self.label) as progress:
            while start < stop:
                end, began = min(start + size, stop), time.perf_counter()
                self._run(start, end, workers, arguments)
                progress.advance(end - start)
                growth = min(_SECONDS_PER_CHUNK / (time.perf_counter() - began + 1e-9), 1000)
                start, size = end, self.grain * max(workers, int(size * growth) // self.grain)

    def _run(self, start: int, stop: int, workers: int, arguments: Any) -> None:
        if workers == 1:
            self.serial(start, stop, *arguments)
        elif self.launch(_driver(), workers, self.grain, start, stop, arguments):
            raise MemoryError("a worker thread failed; with workers=1 it will say why")


_KERNEL: Any = None
_WORD = ir.IntType(64)
_ENTRY = ir.FunctionType(_WORD, [_WORD] * 3)  # (frame, start, stop) -> failed
_DRIVER = ir.FunctionType(_WORD, [_WORD] * 6)


def _launch(driver: int, workers: int, grain: int, start: int, stop: int, arguments: Any) -> Any:
    return _hand_over(_KERNEL, arguments, driver, (workers, grain, start, stop))


def _share(entry: int, frame: int, workers: int, grain: int, start: int, stop: int) -> int:
    """Threads take pieces of the range until none is left. Returns how many pieces failed."""
    piece = grain * max(1, (stop - start) // (grain * workers * _PIECES_PER_THREAD))
    taken = np.empty(1, np.int64)
    taken[0] = start
    failures = 0
    for _ in prange(workers):
        first = _take(taken, piece)
        while first < stop:
            failures += _enter(entry, frame, first, min(first + piece, stop))
            first = _take(taken, piece)
    return failures


_share = kernel(_share, parallel=True)


@cache
def _driver() -> int:
    """The address of `_share`."""
    return int(_address_of_share())


@kernel
def _address_of_share() -> Any:
    return _export(_share)


def _c_function(context: Any, builder: Any, callee: Any, kinds: Any, kind: Any, unpack: Any) -> Any:
    """Emit a C function that calls `callee` on `unpack` of its own arguments; give its address."""
    signature = callee.get_call_type(context.typing_context, kinds, {})
    compiled = callee.dispatcher.get_compile_result(signature)
    context.add_linking_libs([compiled.library])
    function = ir.Function(builder.module, kind, builder.module.get_unique_name("entry"))
    function.linkage = "internal"
    body = ir.IRBuilder(function.append_basic_block())
    values = unpack(body, *function.args)
    status, result = context.call_internal_no_propagate(
        body, compiled.fndesc, compiled.signature, values
    )
    body.ret(body.select(status.is_error, _WORD(1), result if result.type == _WORD else _WORD(0)))
    return builder.ptrtoint(function, _WORD)


@intrinsic
def _export(typing: Any, share: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _c_function(context, builder, share, (types.int64,) * 6, _DRIVER, lambda _, *a: a)

    return types.int64(share), lower


@intrinsic
def _hand_over(typing: Any, callee: Any, arguments: Any, driver: Any, plan: Any) -> Any:
    """Put a kernel's arguments in a stack frame, and call the driver with a way into the kernel."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        frame = cgutils.alloca_once_value(builder, values[1])

        def unpack(body: Any, address: Any, start: Any, stop: Any) -> list[Any]:
            packed = body.load(body.inttoptr(address, frame.type))
            return [start, stop, *cgutils.unpack_tuple(body, packed)]

        kinds = (types.int64, types.int64, *arguments)
        entry = _c_function(context, builder, callee, kinds, _ENTRY, unpack)
        words = [entry, builder.ptrtoint(frame, _WORD), *cgutils.unpack_tuple(builder, values[3])]
        return builder.call(builder.inttoptr(values[2], _DRIVER.as_pointer()), words)

    return types.int64(callee, arguments, driver, plan), lower


@intrinsic
def _enter(typing: Any, entry: Any, frame: Any, start: Any, stop: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _ENTRY.as_pointer()), values[1:])

    return types.int64(*[types.int64] * 4), lower


@intrinsic
def _take(typing: Any, counter: Any, amount: Any) -> Any:
    """Add to `counter[0]` atomically, and give its value from before."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", address, values[1], "monotonic")

    return types.int64(counter, types.int64), lower

"""Run range kernels `(start, stop, ...)` on Numba's threads, where that is safe."""

import ctypes
import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numba

from fastknn.jit.compiling import Function, cached_njit
from fastknn.jit.linking import Kernel
from fastknn.jit.progress import Progress
from fastknn.jit.team import ALONE, LATECOMERS, LINE, Team, loop_address, share
from fastknn.jit.workers import most_workers

_SECONDS_PER_CHUNK = 0.1  # Python runs between chunks, so this is how soon Ctrl-C is answered
_CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
# At worst, a grain costs in proportion to the whole range. So a thread's first chunk, which is not
# yet timed, has this many grains divided by the number in the range.
_FIRST_WORK = 1024
_STALL = 0.001, 0.05  # seconds: too long for threads to wake, too short for uneven work
_REST = 0.1  # seconds without threads after a stall, or less after a short one

# Numba's pool aborts if two threads enter it (workqueue), or if a forked child does (omp).
_pool = threading.Lock()
_board = (ctypes.c_int64 * (LINE * (_CORES + 1)))()
_resting_until = 0.0
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


def with_team(job: Callable[..., Any], workers: int | None, *arguments: Any) -> Any:
    """Call `job(team, *arguments)`. The team is `ALONE` unless threads are free and safe."""
    global _resting_until
    limit = workers or most_workers.get()
    if limit == 1 or (began := time.perf_counter()) < _resting_until:
        return job(ALONE, *arguments)
    if multiprocessing.parent_process() or not _pool.acquire(False):
        return job(ALONE, *arguments)
    try:
        available = numba.get_num_threads()  # this starts them, so it comes last
        size = min(limit or available, available)
        _board[LATECOMERS] = 0
        team = (loop_address(), size, ctypes.addressof(_board)) if size > 1 else ALONE
        result = job(team, *arguments)
        # On a busy machine, prange waits a whole time slice for a thread that was given no core.
        if _board[LATECOMERS] and _STALL[0] < (ended := time.perf_counter()) - began < _STALL[1]:
            _resting_until = ended + min(_REST, 20 * (ended - began))
        return result
    finally:
        _pool.release()


def parallel(grain: int) -> Callable[[Function], Function]:
    """Compile a range kernel whose range may be cut at `start` plus any multiple of `grain`.

    A grain should be a few microseconds of work or more. Called from Python, the kernel uses
    threads; called from compiled code, it is serial. It returns nothing, and what it writes must
    not depend on the cuts.
    """

    def decorate(function: Function) -> Function:
        return cast(Function, _RangeKernel(function, grain))

    return decorate


def serial(range_kernel: Function) -> Function:
    """A `parallel` kernel for a range that is too little work to share."""
    return cast(Function, cast(Kernel, range_kernel).dispatcher)


class _RangeKernel(Kernel):
    def __init__(self, function: Callable[..., None], grain: int) -> None:
        super().__init__(function, cached_njit(function))
        self.grain = grain
        # A closure over a kernel would never hit Numba's cache; a global does.
        launch = FunctionType(_launch.__code__, globals() | {"_KERNEL": self})
        launch.__module__, launch.__qualname__ = function.__module__, f"{self.name}_on_threads"
        self._launch = cached_njit(launch)

    def __call__(self, *arguments: Any) -> None:
        start, stop = arguments[:2]
        if stop - start <= self.grain:
            self.dispatcher(*arguments)
            return
        size = self.grain * _CORES * max(1, _FIRST_WORK * self.grain // (stop - start))
        if stop - start <= size:
            with_team(self._run, None, start, stop, arguments[2:])
        else:
            self._run_in_chunks(start, stop, size, arguments[2:])

    def _run_in_chunks(self, start: int, stop: int, size: int, arguments: Any) -> None:
        with Progress(stop - start, self.name.strip("_").replace("_", " ")) as progress:
            while start < stop:
                end, began = min(start + size, stop), time.perf_counter()
                with_team(self._run, None, start, end, arguments)
                progress.advance(end - start)
                growth = min(_SECONDS_PER_CHUNK / (time.perf_counter() - began + 1e-9), 1000)
                start, size = end, self.grain * max(_CORES, int(size * growth) // self.grain)

    def _run(self, team: Team, start: int, stop: int, arguments: Any) -> None:
        if team == ALONE:
            self.dispatcher(start, stop, *arguments)
        else:
            self._launch(team, start, stop, arguments)


_KERNEL: Any = None


def _launch(team: Team, start: int, stop: int, arguments: Any) -> None:
    share(team, _KERNEL, start, stop, arguments)

"""Run many independent tasks: in turn, on threads, or on the user's executor."""

import math
import multiprocessing
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

import numba

from fastknn.jit.progress import Progress
from fastknn.jit.workers import threads

# Above this, one estimate keeps all threads busy by itself, and can be interrupted as it runs.
_MOST_ROWS_SIDE_BY_SIDE = 50_000
_HEARTBEAT = 0.1  # seconds; on Windows, a wait without a limit does not hear Ctrl-C

Store = Mapping[Any, Any]
Work = Callable[[Store, Any], Any]


class Runner(NamedTuple):
    progress: Progress
    executor: Executor | None
    workers: int | None

    def map(
        self,
        work: Work,
        store: Store,
        tasks: Sequence[Any],
        rows: int | None,
        needs: Callable[[Any], Iterable[Any]] = iter,
    ) -> list[Any]:
        """`work(store, task)` for each task. Each is a step of progress.

        `rows` is the size of a task's sample, or None for long tasks that use threads themselves.
        `needs(task)` gives the keys that it reads, by default its own items. Neighbouring tasks
        travel to an executor together, with one copy of what they need.
        """
        if self.executor is not None:
            return self._on_executor(self.executor, work, store, tasks, needs)
        size = _thread_count(self.workers)
        results: list[Any] = [None] * len(tasks)
        waiting = list(enumerate(tasks))[::-1]

        def take_tasks(workers: int | None, report: bool) -> None:
            with threads(workers):
                while True:
                    try:
                        at, task = waiting.pop()
                    except IndexError:
                        return
                    results[at] = work(store, task)
                    if report:
                        self.progress.advance()

        if min(size, len(tasks)) < 2 or rows is None or rows > _MOST_ROWS_SIDE_BY_SIDE:
            take_tasks(self.workers, True)
            return results
        pool, reported = ThreadPoolExecutor(size), 0
        try:
            running = {pool.submit(copy_context().run, take_tasks, 1, False) for _ in range(size)}
            while running:
                running = _wait_briefly(running)[1]
                done = max(reported, len(tasks) - len(waiting) - len(running))
                self.progress.advance(done - reported)
                reported = done
        finally:
            waiting.clear()
            pool.shutdown(wait=False)
        return results

    def _on_executor(
        self,
        executor: Executor,
        work: Work,
        store: Store,
        tasks: Sequence[Any],
        needs: Callable[[Any], Iterable[Any]],
    ) -> list[Any]:
        size, futures = batch_size(len(tasks)), []
        try:
            for start in range(0, len(tasks), size):
                batch = tasks[start : start + size]
                part = {key: store[key] for task in batch for key in needs(task)}
                # Inside a partial, Dask does not search the data for task graphs.
                futures.append(executor.submit(partial(_run_batch, work, part, batch)))
            running = set(futures)
            while running:
                done, running = _wait_briefly(running)
                self.progress.advance(sum(len(future.result()) for future in done))
        finally:
            for future in futures:
                future.cancel()
        return [result for future in futures for result in future.result()]


def batch_size(tasks: int) -> int:
    """√tasks: enough batches to balance the load, each large enough to repay sending its data."""
    return max(1, math.ceil(math.sqrt(tasks)))


def all_pairs(count: int) -> list[tuple[int, int]]:
    """Every i < j, tile by tile, so that a batch touches few columns."""
    side = batch_size(batch_size(count * count // 2))
    pairs = [(i, j) for i in range(count) for j in range(i + 1, count)]
    return sorted(pairs, key=lambda pair: (pair[0] // side, pair[1] // side))


def check_running(executor: Any, progress: Any) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}: "
            "for a Dask client, pass client.get_executor()"
        )
    if progress not in (None, True, False):
        raise TypeError(f"progress must be None, True or False, not {progress!r}")


def _thread_count(workers: int | None) -> int:
    """A process of a pool gets one, since its siblings use the other cores."""
    if workers == 1 or multiprocessing.parent_process():
        return 1
    available: int = numba.get_num_threads()
    return min(workers or available, available)


def _wait_briefly(futures: set[Future[Any]]) -> tuple[set[Future[Any]], set[Future[Any]]]:
    """Those done and those not, after a short wait. A failure among them is raised."""
    done, running = wait(futures, _HEARTBEAT, "FIRST_EXCEPTION")
    for future in done:
        future.result()
    return done, running


def _run_batch(work: Work, store: Store, tasks: Sequence[Any]) -> list[Any]:
    with threads(1), Progress(len(tasks), "batch", False):
        return [work(store, task) for task in tasks]

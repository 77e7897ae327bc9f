"""How many threads the current call may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from numba.extending import overload

most_workers: ContextVar[int | None] = ContextVar("workers", default=None)


@contextmanager
def threads(workers: int | None) -> Iterator[None]:
    """Limit the kernels called within to so many threads. None leaves the limit as it is."""
    token = most_workers.set(workers or most_workers.get())
    try:
        yield
    finally:
        most_workers.reset(token)


def is_serial() -> bool:
    """Whether kernels called from here get one thread, as they always do in compiled code."""
    return most_workers.get() == 1


overload(is_serial, strict=False)(lambda: lambda: True)

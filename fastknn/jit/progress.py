"""Word of long jobs, on a terminal or in a notebook: progress bars, and one-off notices."""

import sys
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any, Self

from numba.extending import overload

_PATIENCE = 2.0  # seconds

_outermost: ContextVar[bool] = ContextVar("outermost", default=True)


def _is_watched() -> bool:
    terminal = getattr(sys.stderr, "isatty", None)  # windowed programs have no stream
    return "ipykernel" in sys.modules or bool(terminal and terminal())


@cache
def say_once(notice: str) -> None:
    if _is_watched():
        print(notice, file=sys.stderr, flush=True)


class Progress:
    """`show=None` means on a terminal or in a notebook. Bars inside another one stay hidden."""

    def __init__(self, total: int, label: str, show: bool | None = None) -> None:
        self._total, self._label, self._show = total, label, show
        self._done = 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._due = time.perf_counter() + (0 if self._show else _PATIENCE)
        if not _outermost.get():
            self._show = False
        self._token = _outermost.set(False)
        return self

    def __exit__(self, *_: object) -> None:
        _outermost.reset(self._token)
        if self._bar is not None:
            self._bar.close()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif self._show is not False and time.perf_counter() >= self._due:
            from tqdm import tqdm  # most calls end before they would need it

            self._bar = tqdm(
                desc=self._label,
                total=self._total,
                initial=self._done,
                leave=False,
                disable=not (self._show or _is_watched()),
            )


def rounds(total: int, label: str) -> Iterator[int]:
    """`range(total)`, with a bar unless compiled code runs it."""
    with Progress(total, label) as progress:
        for number in range(total):
            yield number
            progress.advance()


overload(rounds, strict=False)(lambda total, label: lambda total, label: range(total))

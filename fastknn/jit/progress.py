"""A progress bar that appears only once a job has proved long, and only if someone is watching."""

import sys
import time
from contextvars import ContextVar
from typing import Any, Self

_PATIENCE = 2.0  # seconds

_outermost: ContextVar[bool] = ContextVar("outermost", default=True)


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

            # tqdm takes None to mean "unless it is a terminal".
            disable = False if self._show or "ipykernel" in sys.modules else None
            self._bar = tqdm(
                desc=self._label,
                total=self._total,
                initial=self._done,
                leave=False,
                disable=disable,
            )

"""The columns of a file, and the choice among them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_NAMES_SHOWN = 12


class Column(NamedTuple):
    name: str
    numbers: Any  # NaN where a cell is missing or is no number
    cells: Callable[[], list[Any]]  # as they were written, with None where missing
    holds: str = ""  # what it holds, if not numbers
    fault: str = ""  # why it cannot be used as the numbers that it was meant to be


@dataclass
class Sheet:
    """Columns are chosen by their positions. `notes` tells the user what was done."""

    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    whole: Any = None  # the array, if the file was one
    labels: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        counts = Counter(column.name for column in self.columns)
        for j, column in enumerate(self.columns):
            if counts[column.name] > 1:
                self.columns[j] = column._replace(name=f"{column.name}#{j}")

    def find(self, names: Iterable[str]) -> list[int]:
        """The named columns. A name that is none of them may be a list with commas."""
        found: list[int] = []
        for name in names:
            for part in [name] if self._matches(name) else name.split(","):
                if not (matches := self._matches(part)):
                    shown = ", ".join(repr(c.name) for c in self.columns[:_NAMES_SHOWN])
                    more = ", ..." * (len(self.columns) > _NAMES_SHOWN)
                    raise ValueError(f"no column is called {part!r}: the columns are {shown}{more}")
                found += matches
        return found

    def numeric(self, unwanted: Collection[int], labels: bool) -> list[int]:
        """All wanted columns of numbers, and perhaps of declared labels; a note on each other."""
        chosen = []
        for j, column in enumerate(self.columns):
            if j in unwanted:
                continue
            if not (labels and j in self.labels) and (reason := self._reason_to_leave_out(j)):
                self.notes.append(f"left out column {column.name!r}: {reason}")
                continue
            chosen.append(j)
            if _is_counter(column.numbers):
                self.notes.append(
                    f"column {column.name!r} only counts rows or time: perhaps --exclude it"
                )
        if not chosen:
            raise ValueError("; ".join(["there is no numeric column to use", *self.notes[-3:]]))
        return chosen

    def names(self, chosen: list[int]) -> list[str]:
        return [self.columns[j].name for j in chosen]

    def data(self, chosen: list[int]) -> Any:
        """The chosen columns by name. Those that are not numbers become labels."""
        data = {}
        for j in chosen:
            name, numbers, cells, holds, fault = self.columns[j]
            if name in data:
                raise ValueError(f"column {name!r} is chosen twice")
            if j in self.labels or holds:
                numbers = np.array(
                    [None if c is None or c != c else str(c) for c in cells()], object
                )
            elif fault:
                raise ValueError(fault)
            data[name] = numbers
        return data

    def _reason_to_leave_out(self, j: int) -> str:
        name, numbers, _, holds, fault = self.columns[j]
        if j in self.labels or holds:
            return f"it holds {holds or 'labels'}"
        if _PANDAS_INDEX.fullmatch(name) or (name == "column0" and not (numbers % 1).any()):
            return "it is an unnamed index of the rows"
        is_empty = not fault and np.isnan(numbers[0]) and np.isnan(numbers).all()
        return "it is empty" if is_empty else ""

    def _matches(self, name: str) -> list[int]:
        """The column of this name, or the columns of an array; or the one that differs in case."""
        own = re.compile(rf"{re.escape(name)}\[\d+\]")
        exact = [j for j, c in enumerate(self.columns) if c.name == name]
        parts = [j for j, c in enumerate(self.columns) if own.fullmatch(c.name)]
        alike = [j for j, c in enumerate(self.columns) if _plain(c.name) == _plain(name)]
        return exact or parts or (alike if len(alike) == 1 else [])


def _is_counter(numbers: Any) -> bool:
    """Whether the values rise in steps that are equal but for rounding."""
    with np.errstate(all="ignore"):
        steps = np.diff(numbers[:10_000].astype(float))
        return len(steps) > 1 and bool(np.ptp(steps) < 0.2 * steps.min())


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()

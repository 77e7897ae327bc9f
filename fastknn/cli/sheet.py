"""The columns of a file, and the choice among them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastknn.cli.columns import Column, check_numbers

_UNNAMED = re.compile(r"column\d+")  # DuckDB's name for a column that has none
_PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_NAMES_SHOWN = 12


@dataclass
class Sheet:
    """Columns are chosen by their positions. `notes` tells the user what was done."""

    columns: list[Column]
    whole: Any = None  # the (n, d) array, if the file was one
    notes: list[str] = field(default_factory=list)
    _labels: list[int] = field(default_factory=list)

    def take_as_labels(self, names: list[str]) -> None:
        self._labels = self.find(names)

    def find(self, names: Iterable[str]) -> list[int]:
        """The named columns. A name that is none of them may be a list with commas."""
        found: list[int] = []
        for name in names:
            parts = [name] if self._matches(name) else name.split(",")
            for part in parts:
                if len(matches := self._matches(part)) != 1:
                    raise ValueError(self._not_found(part, len(matches)))
                found += matches
        return found

    def numeric(self, unwanted: Collection[int], labels: bool) -> list[int]:
        """All wanted columns of numbers, and perhaps of declared labels; a note on each other."""
        chosen = []
        for j, column in enumerate(self.columns):
            if j in unwanted:
                continue
            if not (labels and j in self._labels) and (reason := self._reason_to_leave_out(j)):
                self.notes.append(f"left out column {column.name!r}: {reason}")
            else:
                chosen.append(j)
        if not chosen:
            raise ValueError("; ".join(["there is no numeric column to use", *self.notes[-3:]]))
        return chosen

    def names(self, chosen: list[int]) -> list[str]:
        return [self.columns[j].name for j in chosen]

    def data(self, chosen: list[int], labels: bool = True) -> dict[str, Any]:
        """The chosen columns by name, with text as labels if that is allowed."""
        data = {}
        for j in chosen:
            column = self.columns[j]
            if column.name in data:
                raise ValueError(f"two of the columns chosen are called {column.name!r}")
            if j not in self._labels:
                check_numbers(column)
            is_label = j in self._labels or column.has_text()
            if is_label and not labels:
                raise ValueError(f"column {column.name!r} holds labels, but entropy needs numbers")
            data[column.name] = column.as_labels() if is_label else column.numbers
        return data

    def _reason_to_leave_out(self, j: int) -> str:
        column = self.columns[j]
        if j in self._labels:
            return "it holds labels"
        if self._is_index(j):
            return "it is an unnamed index of the rows"
        check_numbers(column)
        if column.has_text():
            return f"it holds text, such as {column.first_text()[1][:40]!r}"
        return "" if column.has_numbers() else "it is empty"

    def _is_index(self, j: int) -> bool:
        name, numbers, _ = self.columns[j]
        if j or not _UNNAMED.fullmatch(name):
            return bool(_PANDAS_INDEX.fullmatch(name))
        others_named = len(self.columns) > 1 and not _UNNAMED.fullmatch(self.columns[1].name)
        return others_named and np.array_equal(numbers, np.rint(numbers))

    def _matches(self, name: str) -> list[int]:
        exact = [j for j, column in enumerate(self.columns) if column.name == name]
        return exact or [j for j, c in enumerate(self.columns) if _plain(c.name) == _plain(name)]

    def _not_found(self, name: str, matches: int) -> str:
        names = [repr(column.name) for column in self.columns]
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        problem = "several columns are" if matches else "no column is"
        untitled = any(_UNNAMED.fullmatch(column.name) for column in self.columns[1:])
        remedy = "; if a title stands above the header, use --skip N" if untitled else ""
        return f"{problem} called {name!r}: the columns are {shown}{remedy}"


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()

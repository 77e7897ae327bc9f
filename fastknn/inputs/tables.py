"""Turn arrays, lists, Series and data frames into float64 tables that remember their names."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.inputs.capacity import check_capacity
from fastknn.inputs.containers import contents, named_columns
from fastknn.jit.compiling import Floats

# From this size on, a copy costs more than compiling the few kernels that read the sample again.
_TOO_LARGE_TO_COPY = 2**24
_NOT_NUMBERS = {"c": "complex numbers", "V": "records", "M": "dates", "m": "durations"}
_NOT_NUMBERS |= dict.fromkeys("UST", "text")


class Table(NamedTuple):
    values: Floats  # (..., n, d), in C order. It may be the user's own array: never write to it
    argument: str
    names: tuple[Any, ...] | None = None

    def describe(self, column: int) -> str:
        """How to call a column in a message."""
        if self.names is not None:
            return f"column {self.names[column]!r} of {self.argument}"
        if self.values.shape[-1] == 1:
            return self.argument
        return f"column {column} of {self.argument}"

    def frame(self, at: tuple[int, ...]) -> "Table":
        """One sample of a batch."""
        return Table(self.values[at], f"{self.argument}[{', '.join(map(str, at))}]", self.names)

    def aligned_with(self, other: "Table") -> "Table":
        """This table as a second sample of the other's columns, matched by name if they can be."""
        mine, theirs = self.values.shape[-1], other.values.shape[-1]
        if mine != theirs:
            raise ValueError(
                f"{self.argument} has {mine} columns, but {other.argument} has {theirs}"
            )
        if not self.names or not other.names or len(set(self.names) & set(other.names)) != mine:
            return self
        order = [self.names.index(name) for name in other.names]
        return Table(np.ascontiguousarray(self.values[..., order]), self.argument, other.names)


def as_table(data: Any, argument: str, *, in_place: bool = False) -> Table:
    """Rows are samples. Missing values of every kind become NaN.

    With `in_place`, a huge float32 or read-only array, such as a memory map, is not copied.
    """
    if type(data) is np.ndarray and data.dtype.kind == "f":
        return single_table(as_floats(data, argument, in_place), argument)
    if (columns := named_columns(data)) is None:
        values, name, *_ = contents(data, argument)
        return single_table(as_floats(values, argument, in_place), argument, name)
    parts = []
    for name, column in columns:
        description = f"column {name!r} of {argument}"
        parts.append(as_floats(contents(column, description).values, description))
    return joined_table(parts, argument, tuple(name for name, _ in columns))


def single_table(values: Floats, argument: str, name: Any = None) -> Table:
    """The table of one array, which has a `name` if it is a single column."""
    if values.ndim == 0:
        raise TypeError(f"{argument} must be an array of samples, not a single value")
    if values.size == 0:
        raise ValueError(f"{argument} is empty: its shape is {values.shape}")
    if values.ndim > 1:
        return Table(values, argument)
    return Table(values[:, None], argument, None if name is None else (name,))


def joined_table(columns: list[Floats], argument: str, names: tuple[Any, ...]) -> Table:
    if any(column.ndim != 1 or column.shape != columns[0].shape for column in columns):
        raise ValueError(f"the columns of {argument} must be one-dimensional and equally long")
    values = np.column_stack(columns) if columns else np.empty((0, 0))
    return single_table(values, argument)._replace(names=names)


def as_floats(array: NDArray[Any], description: str, in_place: bool = False) -> Floats:
    if array.dtype.kind in _NOT_NUMBERS:
        kind = _NOT_NUMBERS[array.dtype.kind]
        labels = ", or for labels use the default method" * (kind == "text" and description == "x")
        raise TypeError(f"{description} holds {kind}: pass real numbers{labels}")
    if array.dtype.kind == "O":
        _check_objects(array, description)
    usable = array.flags.c_contiguous and array.flags.aligned
    as_it_is = usable and array.dtype == np.float64 and array.flags.writeable
    if array.size >= _TOO_LARGE_TO_COPY and array.ndim <= 2:
        as_it_is |= usable and in_place and array.dtype in (np.float32, np.float64)
        check_capacity(description, len(array), array.size // len(array), 1.8 if as_it_is else 2.8)
    return array if as_it_is else np.array(array, np.float64, order="C")


def _check_objects(objects: NDArray[Any], description: str) -> None:
    for item in {type(item): item for item in objects.flat if item is not None}.values():
        if isinstance(item, str | bytes):
            raise TypeError(f"{description} holds text such as {item!r}: pass real numbers")
        if np.ndim(item) or not hasattr(item, "__float__"):
            raise TypeError(f"{description} holds a {type(item).__name__}: pass real numbers")

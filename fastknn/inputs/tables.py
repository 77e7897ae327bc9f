"""Turn arrays, lists, Series and data frames into float64 tables that remember their names."""

from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs.capacity import check_capacity
from fastknn.jit.compiling import Floats

# From this size on, a copy costs more than compiling the few kernels that read the sample again.
_TOO_LARGE_TO_COPY = 2**24
_NOT_NUMBERS = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "V": "records"} | {
    "M": "dates",
    "m": "durations",
}


class Table(NamedTuple):
    values: Floats  # (..., n, d), in C order. It may be the user's own array: never write to it
    argument: str
    names: tuple[Any, ...] | None = None

    def describe(self, column: int) -> str:
        """How to call a column in a message."""
        if self.names is not None:
            return f"column {self.names[column]!r} of {self.argument}"
        return (
            self.argument if self.values.shape[-1] == 1 else f"column {column} of {self.argument}"
        )

    def frame(self, at: tuple[int, ...]) -> "Table":
        """One sample of a batch."""
        return Table(self.values[at], f"{self.argument}[{', '.join(map(str, at))}]", self.names)

    def without_missing(self, values: Floats) -> "Table":
        return Table(values, f"{self.argument} (without its missing values)", self.names)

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
    if type(data) is np.ndarray or (columns := named_columns(data)) is None:
        name = getattr(data, "name", None)
        values = _as_floats(data, argument, in_place)
        if values.ndim == 0:
            raise TypeError(
                f"{argument} must be an array of samples, not a single {type(data).__name__}"
            )
        named = name not in (None, "") and values.ndim == 1
        table = Table(
            values[:, None] if values.ndim == 1 else values, argument, (name,) if named else None
        )
    else:
        parts = [
            _as_floats(part, f"column {name!r} of {argument}", False) for name, part in columns
        ]
        if any(part.ndim != 1 or part.shape != parts[0].shape for part in parts):
            raise ValueError(f"the columns of {argument} must be one-dimensional and equally long")
        values = np.column_stack(parts) if parts else np.empty((0, 0))
        table = Table(values, argument, tuple(name for name, _ in columns))
    if table.values.size == 0:
        raise ValueError(f"{argument} is empty: its shape is {table.values.shape}")
    return table


def named_columns(data: Any) -> list[tuple[Any, Any]] | None:
    """The (name, column) pairs of a pandas or polars frame or a dict; None for anything else."""
    if hasattr(data, "iter_columns"):
        return [(column.name, column) for column in data.iter_columns()]
    if isinstance(data, dict) or hasattr(data, "columns") and hasattr(data, "items"):
        return list(data.items())
    return None


def _as_floats(data: Any, description: str, in_place: bool) -> Floats:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"the rows of {description} differ in length") from error
    if array.dtype.kind in _NOT_NUMBERS:
        raise TypeError(f"{description} holds {_NOT_NUMBERS[array.dtype.kind]}: pass real numbers")
    if array.dtype.kind == "O":
        array = _unbox(data, array, description)
    if type(data) is not np.ndarray and np.ma.is_masked(data):
        array = np.where(data.mask, np.nan, array)
    usable = array.flags.c_contiguous and array.flags.aligned
    as_it_is = usable and array.dtype == np.float64 and array.flags.writeable
    if array.size >= _TOO_LARGE_TO_COPY and array.ndim <= 2:
        as_it_is |= usable and in_place and array.dtype in (np.float32, np.float64)
        check_capacity(description, len(array), array.size // len(array), 1.3 if as_it_is else 2.3)
    return array if as_it_is else np.array(array, np.float64, order="C")


def _unbox(data: Any, objects: Any, description: str) -> Floats:
    if hasattr(data, "isna"):  # pandas has missing values that float() refuses
        objects = np.where(np.asarray(data.isna()), None, objects)
    for item in objects.flat:
        if item is not None and (isinstance(item, str | bytes) or not hasattr(item, "__float__")):
            held = (
                f"text such as {item!r}"
                if isinstance(item, str | bytes)
                else f"a {type(item).__name__}"
            )
            raise TypeError(f"{description} holds {held}: pass an array of real numbers")
    return np.array(objects, np.float64)

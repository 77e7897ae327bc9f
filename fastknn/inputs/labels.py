"""Tables whose columns may hold labels: text, or the categories of a data frame."""

from typing import Any, NamedTuple

import numpy as np

from fastknn.inputs.tables import Table, as_table, named_columns
from fastknn.jit.compiling import Floats

_MOST_LABELS_PER_ROW = 0.9


class Labelled(NamedTuple):
    table: Table  # labels are numbered in order of first appearance
    is_label: list[bool]


def as_labelled_table(data: Any, argument: str) -> Labelled:
    """As `as_table`, but text and unordered categories become codes."""
    columns = None if type(data) is np.ndarray else named_columns(data)
    if columns is None and _holds_only_numbers(data):
        table = as_table(data, argument)
        return Labelled(table, [False] * table.values.shape[-1])
    if columns is not None:
        names: tuple[Any, ...] | None = tuple(name for name, _ in columns)
        parts = [part for _, part in columns]
    elif (items := _boxed(data)).ndim > 1:
        names, parts = None, list(np.moveaxis(items, -1, 0))
    else:
        name = getattr(data, "name", None)
        names, parts = None if name in (None, "") else (name,), [data]
    if not parts:
        raise ValueError(f"{argument} is empty: it has no columns")

    describe = Table(np.empty((0, len(parts))), argument, names).describe
    coded = [_code(part, describe(j)) for j, part in enumerate(parts)]
    shapes = {values.shape for values, _ in coded}
    if len(shapes) > 1 or (columns is not None and len(shapes.pop()) > 1):
        raise ValueError(f"the columns of {argument} must be one-dimensional and equally long")
    values = np.stack([values for values, _ in coded], axis=-1)
    return Labelled(Table(values, argument, names), [is_label for _, is_label in coded])


def check_alignment(variables: dict[str, Any]) -> None:
    """Rows are paired by position, which is wrong if pandas would pair them otherwise."""
    indexed = [(name, v.index) for name, v in variables.items() if hasattr(v, "reindex")]
    for name, index in indexed[1:]:
        first_name, first = indexed[0]
        if not index.equals(first) and _are_out_of_step(first, index):
            raise ValueError(
                f"{first_name} and {name} have the same index in different orders, or with "
                "different gaps: align them with reindex, or pair them by position with to_numpy"
            )


def _are_out_of_step(first: Any, second: Any) -> bool:
    """A constant shift between shared labels is a lag, which is meant."""
    if not first.is_unique:
        return second.isin(first).all() and first.isin(second).all()
    places = first.get_indexer(second)
    shared = np.flatnonzero(places >= 0)
    return len(np.unique(places[shared] - shared)) > 1


def _holds_only_numbers(data: Any) -> bool:
    try:
        return not _is_categorical(data) and np.asarray(data).dtype.kind not in "OUST"
    except ValueError:  # ragged, which `as_table` reports
        return True


def _boxed(data: Any) -> Any:
    """As objects, so that a list which mixes text and numbers keeps its numbers."""
    items = np.array(data, object)
    if hasattr(data, "isna"):
        items[np.asarray(data.isna())] = None
    elif np.ma.is_masked(data):
        items[data.mask] = None
    return items


def _code(column: Any, description: str) -> tuple[Floats, bool]:
    """The numbers in a column, or codes for its labels."""
    if _is_categorical(column) and column.dtype.ordered:
        codes = np.asarray(getattr(column, "cat", column).codes)
        return np.where(codes < 0, np.nan, codes), False
    items = None if _holds_only_numbers(column) else _boxed(column)
    if items is None or not (
        _is_categorical(column) or any(isinstance(item, str | bytes) for item in items.flat)
    ):
        return as_table(column, description).values.reshape(np.shape(column)), False
    if not items.ndim or not items.size:
        raise TypeError(f"{description} must be an array of samples, not {column!r}")

    numbers: dict[Any, int] = {}
    codes = np.array(
        [
            np.nan if item is None or item != item else numbers.setdefault(item, len(numbers))
            for item in items.flat
        ],
        np.float64,
    )
    texts = [label for label in numbers if isinstance(label, str | bytes)]
    if texts and any(isinstance(label, float | np.floating) for label in numbers):
        raise TypeError(
            f"{description} mixes numbers with text such as {texts[0]!r}: "
            "if that marks a missing value, replace it by NaN"
        )
    if len(numbers) > _MOST_LABELS_PER_ROW * np.count_nonzero(codes == codes):
        raise TypeError(
            f"{description} holds text or categories that hardly repeat, such as "
            f"{next(iter(numbers))!r}: convert it to numbers, or leave it out"
        )
    return codes.reshape(items.shape), True


def _is_categorical(column: Any) -> bool:
    return hasattr(getattr(column, "dtype", None), "categories") and hasattr(
        column.dtype, "ordered"
    )

"""Tables whose columns may hold labels: text, or the categories of a data frame."""

from itertools import repeat
from typing import Any

import numpy as np

from fastknn.inputs.containers import Contents, contents, named_columns
from fastknn.inputs.tables import Table, as_floats, joined_table, single_table
from fastknn.jit.compiling import Floats

_MOST_LABELS_PER_ROW = 0.9
_TEXT = "OSTU"  # the kinds of NumPy array that can hold text

Codes = dict[Any, int]


def as_labelled_table(
    data: Any, argument: str, *, known: Codes | None = None
) -> tuple[Table, list[bool]]:
    """As `as_table`, but text and unordered categories become codes; and which columns do.

    Codes follow the order of first appearance. Samples that share the `known` codes, which this
    adds to, number their labels alike.
    """
    if type(data) is np.ndarray and data.dtype.kind == "f":
        table = single_table(as_floats(data, argument), argument)
        return table, [False] * table.values.shape[-1]
    if (columns := named_columns(data)) is not None:
        coded = []
        for name, column in columns:
            description = f"column {name!r} of {argument}"
            coded.append(_code(contents(column, description), description, known))
        table = joined_table([c for c, _ in coded], argument, tuple(name for name, _ in columns))
        return table, [is_label for _, is_label in coded]

    found = contents(data, argument)
    if found.values.dtype.kind in _TEXT and found.values.ndim > 1 and found.values.size:
        describe = Table(found.values, argument).describe
        parts = np.moveaxis(found.values, -1, 0)
        coded = [_code(Contents(part), describe(j), known) for j, part in enumerate(parts)]
        table = Table(np.stack([codes for codes, _ in coded], axis=-1), argument)
        return table, [is_label for _, is_label in coded]
    description = argument if found.name is None else f"column {found.name!r} of {argument}"
    values, is_label = _code(found, description, known)
    table = single_table(values, argument, found.name)
    return table, [is_label] * table.values.shape[-1]


def _code(column: Contents, description: str, known: Codes | None) -> tuple[Floats, bool]:
    """The numbers in a column, or codes for its labels; and which of the two."""
    values = column.values
    if not column.is_categorical and values.dtype.kind not in _TEXT:
        return as_floats(values, description), False
    items = values.ravel().tolist()
    has_text = any(issubclass(kind, str | bytes) for kind in set(map(type, items)))
    if not column.is_categorical and not has_text:
        return as_floats(values if items else values.astype(float), description), False

    labels = column.levels or [x for x in dict.fromkeys(items) if x is not None and x == x]
    numbers = {} if known is None else known
    for label in labels:
        numbers.setdefault(label, len(numbers))
    codes = np.fromiter(map(numbers.get, items, repeat(np.nan)), np.float64, len(items))
    if column.levels is None and values.ndim:
        _check_labels(labels, np.count_nonzero(codes == codes), description)
    return codes.reshape(values.shape), column.levels is None or known is not None


def _check_labels(labels: list[Any], rows: Any, description: str) -> None:
    texts = [label for label in labels if isinstance(label, str | bytes)]
    if texts and any(isinstance(label, float | np.floating) for label in labels):
        raise TypeError(
            f"{description} mixes numbers with text such as {texts[0]!r}: "
            "if that marks a missing value, replace it by NaN"
        )
    if len(labels) > _MOST_LABELS_PER_ROW * rows:
        raise TypeError(
            f"{description} holds text or categories that hardly repeat, such as "
            f"{labels[0]!r}: convert it to numbers, or leave it out"
        )

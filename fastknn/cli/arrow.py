"""Arrow's columns as a sheet's. Its own `to_numpy` would import pandas, which takes a while."""

from typing import Any

import numpy as np
from pyarrow import ArrowException, parquet, types

from fastknn.cli.sheet import Column, Sheet
from fastknn.jit.compiling import Floats

_NUMERIC = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null


def read_parquet(file: str) -> Sheet:
    with open(file, "rb") as source:
        try:
            table = parquet.ParquetFile(source).read()
        except ArrowException as error:
            raise ValueError(f"cannot read {file}: {error}") from None
    return Sheet(list(map(_column, table.schema, table.columns)))


def _column(field: Any, cells: Any) -> Column:
    # Such as the periods of pandas, which are stored as integers.
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if not extension and any(is_kind(field.type) for is_kind in _NUMERIC):
        return Column(field.name, numbers_among(cells, cells.is_valid()), cells.to_pylist)
    holds = extension or str(field.type)
    return Column(field.name, np.full(len(cells), np.nan), cells.to_pylist, holds)


def numbers_among(cells: Any, are_numbers: Any) -> Floats:
    """The marked cells as floats, and NaN for the others."""
    numbers = np.full(len(cells), np.nan)
    known = cells.filter(are_numbers).cast("float64", safe=False)
    numbers[as_mask(are_numbers)] = np.from_dlpack(known.combine_chunks()) if len(known) else []
    return numbers


def as_mask(flags: Any) -> Any:
    return np.from_dlpack(flags.cast("uint8").combine_chunks()).view(bool) if len(flags) else []
